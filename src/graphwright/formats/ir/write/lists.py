"""Lists and optionals that simplification could not turn into tensors."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Op, Tensor
from graphwright.ops import lists
from graphwright.rewrite import Replacement


@writes(lists.MakeList, lists.ListLength, lists.ListItem, lists.ListInsert, lists.ListErase)
@writes(
    lists.SplitToList, lists.ConcatList, lists.MakeOptional, lists.HasValue, lists.OptionalValue
)
def refuse(b: LayerBuilder, op: Op, *inputs: Tensor | None) -> Replacement:
    raise Unsupported("IR has no lists or optionals, and this one cannot be turned into tensors")
