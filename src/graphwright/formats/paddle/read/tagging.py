"""Decoding the best sequence of tags under a conditional random field."""

from __future__ import annotations

from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.indexing import GatherElements
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.sorting import ArgMax
from graphwright.ops.support.vectors import largest, leading

Trip = tuple[None, list[Tensor], list[Tensor]]


@reads("viterbi_decode", "Input Transition Length -> Scores Path")
def viterbi_decode(
    b: Builder, node: PaddleNode, x: Tensor, transitions: Tensor, lengths: Tensor
) -> list[Tensor]:
    """`x` is [batch, time, tags]. The paths are padded with 0 to the longest of the lengths."""
    lengths = b.cast(lengths, DType.i64)
    longest, column = b.scalar(largest(b, lengths, 1)), b.unsqueeze(lengths, 1)
    tags, first = b.range(0, b.size(x, 2)), b.gather(x, 0, 1)
    if has_ends := node.flag("include_bos_eos_tag", True):  # the last two rows score them
        first = b.add(first, b.gather(transitions, -1))

    def forward(b: Builder, time: Tensor, scores: Tensor) -> Trip:
        """Also gives each tag's best predecessor, which outside a sequence is the tag itself."""
        moves = b.add(b.unsqueeze(scores, 2), transitions)
        is_inside = b.less(b.select(b.equal(time, 0), longest, time), column)
        later = b.add(b.reduce(ReduceMax, moves, [1]), b.gather(x, time, 1))
        pointers = b.select(is_inside, b(ArgMax(1), moves), tags)
        return None, [b.select(is_inside, later, scores)], [pointers]

    scores, pointers = b.loop(longest, None, [first], forward)
    if has_ends:
        scores = b.add(scores, b.select(b.less(0, column), b.gather(transitions, -2), 0))

    def backward(b: Builder, trip: Tensor, tag: Tensor) -> Trip:
        earlier = b(GatherElements(1), b.gather(pointers, b.sub(b.sub(longest, 1), trip)), tag)
        return None, [earlier], [b.squeeze(tag, 1)]

    _, backwards = b.loop(longest, None, [b(ArgMax(1, True), scores)], backward)
    paths = b.transpose(b.slice(backwards, 0, None, None, -1), (1, 0))
    return [b.reduce(ReduceMax, scores, [1]), b.select(leading(b, lengths, longest), paths, 0)]
