"""The public functions `load`, `optimize`, `save` and `convert`."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from graphwright.errors import GraphwrightError
from graphwright.formats import format_named
from graphwright.formats.detection import read_model
from graphwright.formats.exporting.target import Target
from graphwright.formats.importing.request import Request
from graphwright.formats.io.atomic_write import Progress
from graphwright.graph import DType, Fact, Model
from graphwright.graph.checks import check_names, check_wiring
from graphwright.passes.fold_budget import one_fold_budget
from graphwright.passes.static_dims import may_fold_static_dims
from graphwright.pipeline import stages
from graphwright.pipeline.options import TRACING_KEYWORDS, ConvertOptions, LoadOptions, as_tuple
from graphwright.pipeline.plugins import load_installed
from graphwright.record import Record

if TYPE_CHECKING:
    from torch.export import ExportedProgram
    from torch.nn import Module


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "PathLike | bytes | Serializable | Module | ExportedProgram"

_COMPLEX = DType.c64, DType.c128
STATIC_DIMS_NOTE = "the inputs' static dims are folded in; --reshapeable lets OpenVINO change them"


class Conversion(Record):
    """The summary that `convert` returns.

    - `inputs`, `outputs`: the type and shape of each, by name.
    - `variables`: the type and shape of each state variable, by name.
    - `ops_before`, `ops_optimized`: counts of graphwright's ops, before and after optimising.
    - `ops_after`: counts of the IR layers or ONNX nodes that were written.
    - `weights`: how many weights `weights=` stored in each form, such as "int8".
    - `rules_fired`: how often each rewrite rule fired.
    - `files`: the paths that were written, the graph file first.
    - `needs`: the oldest OpenVINO release, or the ONNX opset, that can read the files.
    - `notes`: warnings and other remarks for the user.
    """

    inputs: dict[str, Fact]
    outputs: dict[str, Fact]
    ops_before: Counter[str]
    ops_after: Counter[str]
    rules_fired: Counter[str]
    files: tuple[Path, ...]
    needs: str
    notes: tuple[str, ...] = ()
    ops_optimized: Counter[str] = Counter()  # noqa: RUF012
    variables: dict[str, Fact] = {}  # noqa: RUF012
    weights: Counter[str] = Counter()  # noqa: RUF012


def load(source: Source, **changes: Any) -> Model:
    """Load a model of any format, which is detected from the content.

    `source` is a path, an `hf://` address, bytes, or an object with `SerializeToString`. Weights
    stay in their files until they are needed.

    It may also be torch's `ExportedProgram`, or a `torch.nn.Module` with `example_inputs` (a
    tensor, a tuple of arguments or a dict of keywords) and `torch.export`'s `dynamic_shapes`.

    The other keywords mean the same as the options of `graphwright convert`: `inputs`, `outputs`,
    `batch`, `batch_axis`, `reshapeable`, `mean`, `scale`, `reverse_channels`, `layout`, `state` and
    `kv_cache`, and the source format's own, such as TensorFlow's `signature`.
    """
    options = LoadOptions.from_keywords(changes)
    return load_with(exported(source, changes), options)


def optimize(model: Model, target: str | None = None, *, skip: Sequence[str] = ()) -> Model:
    """Return an optimised copy of a model, which computes the same results.

    `target` is the format that the model will be saved in, "ir" or "onnx". It enables fusions into
    the ops of that format. With None, only the rules that suit every format run. `skip` names
    rewrite rules to disable.
    """
    with _errors_naming(model.source), one_fold_budget(model.graph):
        check_wiring(model.graph)
        optimised = model.copy()
        chosen = None if target is None else ConvertOptions().target(format_named(target))
        chosen = chosen and chosen.for_model(model).replace(may_get_weights=True)
        stages.optimise(optimised, chosen, as_tuple(skip))
    return optimised


def save(
    model: Model,
    path: PathLike,
    *,
    fp16: bool = False,
    opset: int | None = None,
    external_data: bool = False,
    weights: str | None = None,
    group_size: int | None = None,
) -> None:
    """Write a model without optimising it, as IR if `path` ends in .xml, or as ONNX for .onnx.

    With `fp16`, IR stores its weights as f16, and ONNX computes in f16. `opset` and
    `external_data` are for ONNX. `weights`, "int8" or "int4", quantises the matrices of products
    and embeddings; in int4, `group_size` weights share a scale. The model is not changed. What
    `convert` would list as notes is reported with `warnings.warn`.
    """
    options = ConvertOptions(fp16=fp16, opset=opset, external_data=external_data)
    options = options.replace(weights=weights, group_size=group_size)
    target = options.target_for(Path(path)).for_model(model)
    with _errors_naming(model.source), one_fold_budget(model.graph):
        check_wiring(model.graph)
        check_names(model.graph)
        legal = model.copy()
        stages.compress(legal, target)
        stages.finish(legal, target, Path(path))
    for note in legal.notes:
        warnings.warn(note, stacklevel=2)


def convert(
    source: Source,
    path: PathLike,
    *,
    fp16: bool = False,
    opset: int | None = None,
    external_data: bool = False,
    mapping: bool = False,
    optimize: bool = True,
    skip: Sequence[str] = (),
    progress: Progress | None = None,
    weights: str | None = None,
    group_size: int | None = None,
    **changes: Any,
) -> Conversion:
    """Load a model, optimise it, and save it as IR (`path` ends in .xml) or ONNX (.onnx).

    It takes the keywords of `load` and `save`, and `skip` as `optimize` does. `optimize=False`
    converts without optimising. `mapping` also writes IR's .mapping file. `progress` is called with
    the number of bytes written so far, and the total.
    """
    loading = LoadOptions.from_keywords(changes)
    options = ConvertOptions(loading, optimize, skip, fp16, opset, external_data, mapping)
    options = options.replace(weights=weights, group_size=group_size)
    return convert_with(exported(source, changes), Path(path), options, progress)


def exported(source: Source, keywords: Mapping[str, Any] = {}) -> Source:
    """A source that `read` takes. Only one of torch's objects has to change."""
    examples, shapes = map(keywords.get, TRACING_KEYWORDS)
    if isinstance(source, str | os.PathLike) and examples is None and shapes is None:
        return source
    from graphwright.formats.pytorch.in_memory import saved

    return saved(source, examples, shapes)


def convert_with(
    source: Source,
    path: Path,
    options: ConvertOptions,
    progress: Progress | None = None,
    target: Target | None = None,
) -> Conversion:
    """Convert with parsed options. `target` overrides the one chosen by the path and options."""
    target = target or options.target_for(path)
    model = load_with(source, options.load.for_optimising.for_target(target))
    target, skip = target.for_model(model), as_tuple(options.skip)
    ops_before = model.op_counts()
    with _errors_naming(model.source), one_fold_budget(model.graph):
        is_static = target.is_reshapeable and not options.load.request.reshapeable
        if is_static and may_fold_static_dims(model.graph):
            model.notes.append(STATIC_DIMS_NOTE)
        fired = stages.optimise(model, target, skip) if options.optimize else Counter()
        ops_optimized = model.op_counts()
        weights = stages.compress(model, target)
        finished = stages.finish(model, target, path, skip, progress, optimises=options.optimize)
    graph = model.graph  # optimising may have replaced it
    outputs = zip(graph.output_names, graph.outputs, strict=True)
    return Conversion(
        inputs={parameter.name: parameter.declared for parameter in graph.parameters},
        outputs={name: tensor.fact for name, tensor in outputs},
        ops_before=ops_before,
        ops_optimized=ops_optimized,
        ops_after=model.op_counts(),
        rules_fired=fired + finished.fired,
        files=finished.written.files,
        needs=finished.written.needs,
        notes=tuple(model.notes),
        variables=finished.variables,
        weights=weights,
    )


def load_with(source: Source, options: LoadOptions) -> Model:
    with _errors_naming(_name_of(source)):
        model = stages.load(partial(read, source), options)
    model.name = options.name or model.name
    return model


def read(source: Source, request: Request) -> Model:
    """Import the subgraph that `request` selects, without applying the other load options."""
    load_installed()
    with _errors_naming(_name_of(source)):
        model = read_model(_content_of(source), request)
        if any(x.dtype in _COMPLEX for node in model.graph.walk() for x in node.outputs):
            from graphwright.passes.complex import split_complex

            split_complex(model)
    model.source = _name_of(source)
    model.given = source if hasattr(source, "program") else None  # a protobuf need not stay alive
    return model


def _name_of(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else ""


def _content_of(source: Source) -> Path | bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source)
    return source if isinstance(source, bytes) else source.SerializeToString()


@contextmanager
def _errors_naming(source: str) -> Iterator[None]:
    try:
        yield
    except GraphwrightError as error:
        raise (error.within(source) if source else error) from error.__cause__
