"""Lists and optionals that simplification could not turn into tensors."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.control import ListOp
from graphwright.rewrite import Replacement


@writes(*ListOp.__subclasses__())
def refuse(b: LayerBuilder, op: ListOp, *inputs: Tensor | None) -> Replacement:
    raise Unsupported("IR has no lists or optionals, and this one cannot be turned into tensors")
