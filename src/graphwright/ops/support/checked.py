"""Evaluation that fails wherever inference requires something, as the runtimes do."""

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
    """Its own `infer` requires more than its decomposition does."""

    def evaluate(self, *inputs: Any, **_: Any) -> Any:
        check_inputs(self, *inputs)
        return super().evaluate(*inputs)
