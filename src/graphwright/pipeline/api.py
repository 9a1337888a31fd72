"""The public functions."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol, TypeAlias, Unpack

from graphwright.errors import GraphwrightError, UsageError
from graphwright.formats.detection import read_model
from graphwright.formats.exporting.target import Target
from graphwright.formats.importing.request import Request
from graphwright.formats.io.atomic_write import Progress
from graphwright.graph import Fact, Model
from graphwright.graph.checks import check_names, check_wiring
from graphwright.pipeline import stages
from graphwright.pipeline.plugins import load_installed
from graphwright.pipeline.surgery import Changes, Surgery, as_tuple
from graphwright.record import Record


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | bytes | Serializable

_FOLDED = "the inputs' static dims are folded in; --reshapeable lets OpenVINO change them"


class Conversion(Record):
    """What `convert` did."""

    inputs: dict[str, Fact]
    outputs: dict[str, Fact]
    ops_before: Counter[str]
    ops_after: Counter[str]
    rules_fired: Counter[str]
    files: tuple[Path, ...]
    needs: str  # the oldest runtime, or the opset, that can read the files
    notes: tuple[str, ...] = ()  # what the user may not expect


def load(source: Source, **changes: Unpack[Changes]) -> Model:
    """Read a model of any format. The keywords cut it, reshape it and add preprocessing."""
    return _operate(source, Surgery.of(changes))


def optimize(model: Model, target: str | None = None, *, skip: Sequence[str] = ()) -> Model:
    """A simpler model with the same results. With no target, only what suits every one is done."""
    with _about(model.source):
        check_wiring(model.graph)
        optimised = model.copy()
        settled = None if target is None else _target(target).for_model(model)
        stages.optimise(optimised, settled, as_tuple(skip))
    return optimised


def save(
    model: Model,
    path: PathLike,
    *,
    fp16: bool = False,
    opset: int | None = None,
    external_data: bool = False,
) -> None:
    """Write a model as it is, in the format that the suffix names: .xml or .onnx."""
    target = _target(_format_of(Path(path)), fp16, opset, external_data).for_model(model)
    with _about(model.source):
        check_wiring(model.graph)
        check_names(model.graph)
        legal = model.copy()
        stages.make_legal(legal, target)
        target.write(legal, Path(path))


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
    **changes: Unpack[Changes],
) -> Conversion:
    """Load, optimize and save."""
    target = _target(_format_of(Path(path)), fp16, opset, external_data, mapping)
    return run(source, Path(path), Surgery.of(changes), target, progress, optimize, as_tuple(skip))


def run(
    source: Source,
    path: Path,
    surgery: Surgery,
    target: Target,
    progress: Progress | None = None,
    optimize: bool = True,
    skip: Sequence[str] = (),
) -> Conversion:
    model = _operate(source, surgery)
    target = target.for_model(model)
    graph, before = model.graph, model.op_counts()
    is_static = any(type(dim) is int for p in graph.parameters for dim in p.declared.shape or ())
    if is_static and target.format == "IR" and not surgery.request.reshapeable:
        model.notes.append(_FOLDED)
    with _about(model.source):
        fired = stages.optimise(model, target, skip) if optimize else Counter()
        fired += stages.make_legal(model, target, skip, tidy=optimize)
        written = target.write(model, path, progress)
    outputs = zip(graph.output_names, graph.outputs, strict=True)
    return Conversion(
        inputs={parameter.name: parameter.declared for parameter in graph.parameters},
        outputs={name: tensor.fact for name, tensor in outputs},
        ops_before=before,
        ops_after=model.op_counts(),
        rules_fired=fired,
        files=written.files,
        needs=written.needs,
        notes=tuple(model.notes),
    )


def read(source: Source, request: Request) -> Model:
    load_installed()
    if isinstance(source, str | os.PathLike):
        with _about(os.fspath(source)):
            model = read_model(Path(source), request)
        model.source = os.fspath(source)
        return model
    return read_model(source if isinstance(source, bytes) else source.SerializeToString(), request)


def _operate(source: Source, surgery: Surgery) -> Model:
    with _about(os.fspath(source) if isinstance(source, str | os.PathLike) else ""):
        return surgery.perform(partial(read, source))


def _format_of(path: Path) -> str:
    formats = {".xml": "ir", ".onnx": "onnx"}
    if path.suffix.lower() not in formats:
        raise UsageError(f"the output {str(path)!r} must end in .xml (for IR) or .onnx")
    return formats[path.suffix.lower()]


def _target(
    name: str,
    fp16: bool = False,
    opset: int | None = None,
    external_data: bool = False,
    mapping: bool = False,
) -> Target:
    if name == "ir":
        if opset is not None or external_data:
            raise UsageError("an opset and external data are options of ONNX, but the output is IR")
        if mapping:
            from graphwright.formats.ir.mapping import MappedIrTarget

            return MappedIrTarget(fp16=fp16)
        from graphwright.formats.ir.writer import IrTarget

        return IrTarget(fp16=fp16)
    if name == "onnx":
        if mapping:
            raise UsageError("a mapping file is for IR; in ONNX, the tensors keep their names")
        from graphwright.formats.onnx.writer import OnnxTarget

        return OnnxTarget(opset, fp16, external_data)
    raise UsageError(f"the target is {name!r}, but must be 'ir' or 'onnx'")


@contextmanager
def _about(source: str) -> Iterator[None]:
    try:
        yield
    except GraphwrightError as error:
        raise (error.within(source) if source else error) from error.__cause__
