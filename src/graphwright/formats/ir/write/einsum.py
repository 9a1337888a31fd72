"""Einsum."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import einsum as ops
from graphwright.rewrite import Replacement


@writes(ops.Einsum)
def einsum(b: LayerBuilder, op: ops.Einsum, *inputs: Tensor) -> Replacement:
    terms, output = op.terms()
    if terms == [output]:
        return inputs[0]
    equation = f"{','.join(terms)}->{output}".replace(".", "...")
    return b.layer("Einsum", 7, *inputs, equation=equation)
