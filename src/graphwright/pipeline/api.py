"""The public functions."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TypeAlias

from graphwright.errors import GraphwrightError, UsageError
from graphwright.formats.detect import read_model
from graphwright.formats.output import Progress
from graphwright.formats.request import InputSpec, Request
from graphwright.formats.target import Target
from graphwright.graph import Fact, Model
from graphwright.pipeline import stages
from graphwright.record import Record


class Serializable(Protocol):
    def SerializeToString(self) -> bytes: ...


PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | bytes | Serializable


class Conversion(Record):
    """What `convert` did."""

    inputs: dict[str, Fact]
    outputs: dict[str, Fact]
    ops_before: Counter[str]
    ops_after: Counter[str]
    rules_fired: Counter[str]
    files: tuple[Path, ...]
    needs: str  # the oldest runtime, or the opset, that can read the files


def load(source: Source, *, inputs: Sequence[str] = (), outputs: Sequence[str] = ()) -> Model:
    """Read a model of any format. `inputs` and `outputs` cut it at the tensors they name."""
    return read(source, Request(tuple(map(InputSpec, inputs)), tuple(outputs)))


def optimize(model: Model, target: str | None = None) -> Model:
    """A simpler model with the same results. With no target, only what suits every one is done."""
    optimised = model.copy()
    with _about(model.source):
        stages.optimise(optimised, None if target is None else _target(target).for_model(model))
    return optimised


def save(model: Model, path: PathLike, *, fp16: bool = False, opset: int | None = None) -> None:
    """Write a model as it is, in the format that the suffix names: .xml or .onnx."""
    target, legal = (
        _target(_format_of(Path(path)), fp16=fp16, opset=opset).for_model(model),
        model.copy(),
    )
    with _about(model.source):
        stages.make_legal(legal, target)
        target.write(legal, Path(path))


def convert(
    source: Source,
    path: PathLike,
    *,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    fp16: bool = False,
    opset: int | None = None,
    progress: Progress | None = None,
) -> Conversion:
    """Load, optimize and save."""
    target = _target(_format_of(Path(path)), fp16=fp16, opset=opset)
    model = load(source, inputs=inputs, outputs=outputs)
    target = target.for_model(model)
    graph, before = model.graph, model.op_counts()
    with _about(model.source):
        fired = stages.optimise(model, target) + stages.make_legal(model, target)
        written = target.write(model, Path(path), progress)
    return Conversion(
        inputs={parameter.name: parameter.declared for parameter in graph.parameters},
        outputs={
            n: tensor.fact for n, tensor in zip(graph.output_names, graph.outputs, strict=True)
        },
        ops_before=before,
        ops_after=model.op_counts(),
        rules_fired=fired,
        files=written.files,
        needs=written.needs,
    )


def read(source: Source, request: Request) -> Model:
    if isinstance(source, str | os.PathLike):
        with _about(os.fspath(source)):
            model = read_model(Path(source), request)
        model.source = os.fspath(source)
        return model
    return read_model(source if isinstance(source, bytes) else source.SerializeToString(), request)


def _format_of(path: Path) -> str:
    formats = {".xml": "ir", ".onnx": "onnx"}
    if path.suffix.lower() not in formats:
        raise UsageError(f"the output {str(path)!r} must end in .xml (for IR) or .onnx")
    return formats[path.suffix.lower()]


def _target(name: str, *, fp16: bool = False, opset: int | None = None) -> Target:
    if name == "ir":
        from graphwright.formats.ir.writer import IrTarget

        return IrTarget(fp16=fp16)
    if name == "onnx":
        from graphwright.formats.onnx.writer import OnnxTarget

        return OnnxTarget(opset, fp16)
    raise UsageError(f"the target is {name!r}, but must be 'ir' or 'onnx'")


@contextmanager
def _about(source: str) -> Iterator[None]:
    try:
        yield
    except GraphwrightError as error:
        raise (error.within(source) if source else error) from error.__cause__
