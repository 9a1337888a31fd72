"""Choosing between a format's native runtime and the evaluator."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from graphwright.errors import UsageError
from graphwright.formats import format_named
from graphwright.formats.runtime import DEFAULT_SETTINGS, Native, Refusal, Runtime, Settings
from graphwright.graph import DType, Model
from graphwright.verification.runtimes.fallback import Evaluator

Choice: TypeAlias = Literal["auto", "native", "numpy"]


def open_runtime(
    model: Model,
    notes: list[str],
    choice: Choice = "auto",
    settings: Settings = DEFAULT_SETTINGS,
) -> Runtime:
    """Open the model's native runtime. Fall back on the evaluator, unless native was required."""
    is_asked_for = choice == "native" or settings != DEFAULT_SETTINGS
    if choice == "numpy":
        if is_asked_for:
            raise UsageError("the evaluator takes no --device and no --precision")
        return Evaluator(model)
    try:
        kind, source = _usable_runtime(model)
    except UsageError as obstacle:
        if is_asked_for:
            raise
        name = model.source or "the model in memory"
        notes.append(f"{obstacle.cause}, so the evaluator ran {name}. {obstacle.hint}".strip())
        return Evaluator(model)
    return kind(model, source, settings)


def _usable_runtime(model: Model) -> tuple[type[Native], Any]:
    kind = native_runtime(model)
    if kind is None:
        raise UsageError(f"graphwright knows no runtime for {model.format} models")
    source = kind.source_of(model)
    if not kind.is_installed():
        raise UsageError(f"{kind.package} is not installed", kind.install_hint())
    if narrow := [t for t in (*model.graph.inputs, *model.graph.outputs) if _is_narrow(t.dtype)]:
        raise UsageError(f"{kind.package} cannot pass {narrow[0].dtype} to or from NumPy")
    return kind, source


def open_reference(model: Model, notes: list[str], choice: Choice = "auto") -> Runtime:
    """Open the source's runtime. Fall back on the evaluator if that cannot load the model."""
    try:
        return open_runtime(model, notes, choice)
    except Refusal as refusal:
        if choice == "native":
            raise refusal.within(model.source) from refusal.__cause__
        notes.append(f"the evaluator ran the source, as {refusal}")
        return Evaluator(model)


def native_runtime(model: Model) -> type[Native] | None:
    runtime = format_named(model.format).runtime if model.format else None
    return runtime.load() if runtime else None


def _is_narrow(dtype: DType) -> bool:
    return dtype.is_real and not dtype.is_native
