"""ReverseSequence."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.indexing import ReverseSequence
from graphwright.rewrite import Replacement


@workaround(
    ReverseSequence,
    fault="Rounds ReverseSequence's values to f32",
    remedy="A gather",
    when="The values are not floats",
)
def integer_reverse_sequence(
    b: Patcher, op: ReverseSequence, x: Tensor, lengths: Tensor
) -> Replacement:
    return None if x.dtype.is_float else op.decompose(b, x, lengths)
