"""Fallbacks for when a format's native runtime is unavailable or cannot load the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from graphwright.errors import UsageError
from graphwright.evaluation import evaluate
from graphwright.evaluation.stateful import StatefulEvaluator
from graphwright.formats.runtime import Caller, Refusal, Runtime, Values
from graphwright.graph import Model


class Evaluator(Runtime):
    label = "graphwright's evaluator"

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        with _refusing():
            return evaluate(self.model, inputs, names)

    def start(self, names: Sequence[str]) -> Caller:
        evaluator = StatefulEvaluator(self.model)

        def call(inputs: Mapping[str, Any]) -> Values:
            with _refusing():
                return evaluator.run(inputs, names)

        return call


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise Refusal(str(error)) from error


class Unloaded(Runtime):
    """A placeholder for a runtime that failed to load the model. Running it raises that error."""

    label = "a runtime that cannot load it"

    def __init__(self, model: Model, refusal: Refusal) -> None:
        super().__init__(model)
        self._refusal = refusal

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        raise self._refusal
