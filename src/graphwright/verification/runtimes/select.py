"""Choosing what runs a model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias

from graphwright.errors import UsageError
from graphwright.formats.importing.request import Request
from graphwright.formats.ir.runtime import OpenVino
from graphwright.formats.onnx.runtime import OnnxRuntime
from graphwright.formats.runtime import DEFAULT_SETTINGS, Native, Refusal, Runtime, Settings
from graphwright.formats.tensorflow.recognition import is_tensorflow
from graphwright.graph import DType, Model
from graphwright.verification.runtimes.fallback import Evaluator

Choice: TypeAlias = Literal["auto", "native", "numpy"]

WHOLE = Request()


def graph_choice(request: Request) -> Request:
    """The part of a request that picks one model from a TensorFlow file."""
    return Request(tags=request.tags, signature=request.signature, checkpoint=request.checkpoint)


def open_runtime(
    model: Model,
    notes: list[str],
    choice: Choice = "auto",
    settings: Settings = DEFAULT_SETTINGS,
    request: Request = WHOLE,
) -> Runtime:
    """The runtime of the model's file. The evaluator stands in, unless that one was asked for."""
    is_asked_for = choice == "native" or settings != DEFAULT_SETTINGS
    if choice == "numpy":
        if is_asked_for:
            raise UsageError("the evaluator takes no --device and no --precision")
        return Evaluator(model)
    kind, opener = _native(model, request)
    narrow = [t for t in (*model.graph.inputs, *model.graph.outputs) if _is_narrow(t.dtype)]
    if not kind.is_installed():
        obstacle = UsageError(f"{kind.package} is not installed", kind.install_hint())
    elif narrow:
        obstacle = UsageError(f"{kind.package} does not exchange {narrow[0].dtype} with NumPy")
    else:
        return opener(model, Path(model.source), settings)
    if is_asked_for:
        raise obstacle
    notes.append(f"{obstacle.cause}, so the evaluator ran {model.source}. {obstacle.hint}".strip())
    return Evaluator(model)


def open_reference(
    model: Model, notes: list[str], choice: Choice = "auto", request: Request = WHOLE
) -> Runtime:
    """A source that its own runtime cannot load still has a meaning."""
    try:
        return open_runtime(model, notes, choice, request=request)
    except Refusal as refusal:
        if choice == "native":
            raise refusal.within(model.source) from refusal.__cause__
        notes.append(f"the evaluator ran the source, as {refusal}")
        return Evaluator(model)


def _native(
    model: Model, request: Request
) -> tuple[type[Native], Callable[[Model, Path, Settings], Runtime]]:
    if "ONNX" in model.format_data:
        return OnnxRuntime, OnnxRuntime
    if is_tensorflow(Path(model.source)):
        from graphwright.formats.tensorflow.runtime import TensorFlow

        return TensorFlow, partial(TensorFlow, request=request)
    return OpenVino, OpenVino


def _is_narrow(dtype: DType) -> bool:
    return dtype.is_real and not dtype.is_native
