"""Checking an op's inference constraints during evaluation, so bad inputs fail as in runtimes."""

from __future__ import annotations

from typing import Any

from graphwright.dims import SymbolTable
from graphwright.errors import InvalidModel
from graphwright.graph import Array, Fact, Inference, Op
from graphwright.ops.composite import Composite


def check_inputs(op: Op, *inputs: Array | None) -> None:
    try:
        op.infer(Inference(SymbolTable()), *(None if x is None else Fact.of(x) for x in inputs))
    except InvalidModel as error:
        raise ValueError(str(error)) from error


class CheckedComposite(Composite):
    """A composite whose `infer` has stricter constraints than its decomposition."""

    def evaluate(self, *inputs: Any, **_: Any) -> Any:
        check_inputs(self, *inputs)
        return super().evaluate(*inputs)

    @property
    def runs_expansion(self) -> bool:
        return type(self).evaluate is CheckedComposite.evaluate
