"""Reading a checkpoint: trace one step in torch, import that program, and bind its weights."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from graphwright.errors import Unsupported
from graphwright.formats.checkpoint import worker
from graphwright.formats.checkpoint.companions import companions_of
from graphwright.formats.checkpoint.folder import Folder
from graphwright.formats.checkpoint.layouts import weight_of
from graphwright.formats.checkpoint.stacks import read_stacks_in_place
from graphwright.formats.checkpoint.step import TracedStep
from graphwright.formats.checkpoint.unrolling import unrolled
from graphwright.formats.format import EXPLICIT_STATE, Lazy
from graphwright.formats.importing.request import Request
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.weight_paths import FETCH
from graphwright.formats.pytorch.archive import Archive
from graphwright.formats.pytorch.parse import parse_program
from graphwright.formats.pytorch.program import Argument, Formula, Program, Ref
from graphwright.formats.pytorch.reader import import_program
from graphwright.graph import Model, Weight

_CHECK: Lazy[Callable[..., None]] = Lazy(f"{__package__}.tracing", "check")
_TRACE: Lazy[Callable[..., TracedStep]] = Lazy(f"{__package__}.tracing", "trace")
_DIMS = {  # of each input, by axis
    "input_ids": {0: "batch", 1: "sequence"},
    "attention_mask": {0: "batch", 1: "total"},
    "position_ids": {0: "batch", 1: "sequence"},
    "past_key_values": {0: "batch", 2: "past"},
}


def read_checkpoint(file: ModelFile, request: Request) -> Model:
    folder = Folder(file)
    folder.check_config()
    if FETCH.get():  # a refusal should not cost the download of the weights
        worker.call(_CHECK, folder.path)
    tensors = folder.tensors()
    shapes = {name: (weight.shape, weight.dtype.is_float) for name, weight in tensors.items()}
    is_explicit = EXPLICIT_STATE.name in request.options or bool(request.outputs)
    wants_kv_cache = request.has_variables and not is_explicit
    with ThreadPoolExecutor(1) as pool:
        companions = pool.submit(companions_of, folder) if wants_kv_cache else None
        step = worker.call(_TRACE, folder.path, shapes)
        archive = _BoundArchive(step, tensors)
        program = parse_program(archive.program())
        program = _with_named_dims(program.replace(body=unrolled(program.body)), step.longest)
        model = import_program(program, archive, request)
    read_stacks_in_place(model.graph)
    model.notes += [*folder.notes, *step.notes]
    model.wants_kv_cache = wants_kv_cache
    if companions:
        model.companions, notes = companions.result()
        model.notes += notes
    return model


class _BoundArchive(Archive):
    """The traced program's archive, with the checkpoint's weights in place of their stand-ins."""

    def __init__(self, step: TracedStep, tensors: Mapping[str, Weight]) -> None:
        super().__init__(ModelFile(step.archive))
        self._layouts, self._tensors = step.layouts, tensors

    def weight(self, name: str) -> Weight:
        if name not in self._layouts:
            return super().weight(name)
        try:
            return weight_of(self._layouts[name], self._tensors)
        except Unsupported as error:
            raise error.within(f"the weight {name!r}") from None


def _with_named_dims(program: Program, longest: int | None) -> Program:
    """Give the inputs' dims their usual names, in place of torch's `s0`, `s1` and `s0 + s1`."""
    names = iter(program.input_names)

    def named(given: Argument) -> Ref:
        assert isinstance(given, Ref)
        labels, sizes = _DIMS[next(names).partition(".")[0]], list(given.meta.sizes)
        for axis, size in enumerate(sizes):
            if isinstance(size, Formula):
                sizes[axis] = size.replace(text=f"Symbol('{labels[axis]}')")
        return given.replace(meta=given.meta.replace(sizes=tuple(sizes)))

    pairs = zip(program.inputs, program.body.inputs, strict=True)
    inputs = tuple(named(given) if port.role == "user" else given for port, given in pairs)
    ranges = dict.fromkeys(("sequence", "past", "total"), (None, longest))
    return program.replace(body=program.body.replace(inputs=inputs), ranges=ranges)
