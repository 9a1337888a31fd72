"""State variables. Opset 6 pairs ReadValue and Assign by variable id, not by their edges."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.state import Assign, ReadValue
from graphwright.rewrite import Replacement


@writes(ReadValue)
def read_value(b: LayerBuilder, op: ReadValue, *first: Tensor) -> Replacement:
    shape = "..." if op.shape is None else ["?" if size is None else size for size in op.shape]
    return b.layer(
        "ReadValue",
        6,
        *first,
        variable_id=op.variable,
        variable_type=op.dtype,
        variable_shape=shape,
    )


@writes(Assign)
def assign(b: LayerBuilder, op: Assign, value: Tensor) -> Replacement:
    return b.layer("Assign", 6, value, variable_id=op.variable)
