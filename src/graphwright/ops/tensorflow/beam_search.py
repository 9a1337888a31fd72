"""CTC beam search, as a Loop over time steps that is vectorised over the batch and the beams.

N is the batch size, W the beam width and C the number of classes. The last class is the blank.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.ctc import NEVER, is_possible, log_probabilities, log_sum, packed, sizes_of
from graphwright.ops.elementwise import Abs
from graphwright.ops.indexing import GatherElements
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.slicing import Gather
from graphwright.ops.sorting import TopK

_WIDTH_LIMIT = 1 << 10  # each step compares every beam with the top candidates of all others


class _Beams(NamedTuple):
    """The loop state, sorted best beam first. An unused slot has `total` NEVER."""

    total: Tensor  # [N, W], log-probability of all alignments of the beam's labels
    on_blank: Tensor  # the same, for alignments that end in a blank
    on_label: Tensor  # the same, for alignments that end in a label
    labels: Tensor  # [N, W, T + 1]: a blank, then the labels, then -1
    length: Tensor  # [N, W]
    begins: Tensor  # [N, W, W], 1 where beam j is a prefix of beam i, else 0


class CTCBeamSearch(Composite):
    """TensorFlow's CTCBeamSearchDecoder, from logits [T, N, C] and sequence lengths.

    outputs: for each path its labels [N, T] and their lengths, then log-probabilities [N, paths]
    """

    width: int
    paths: int = 1
    merge_repeated: bool = False  # collapse repeated labels in the decoded paths

    def infer(self, ctx: Inference, x: Fact, lengths: Fact) -> list[Fact]:
        if not 1 <= self.paths <= self.width:
            raise InvalidModel(f"a beam of width {self.width} cannot give {self.paths} paths")
        if self.width > _WIDTH_LIMIT:
            raise Unsupported(f"the beam's width is {self.width}; the limit is {_WIDTH_LIMIT}")
        steps, batch, _ = sizes_of(ctx, x, lengths)
        path = [Fact(DType.i64, [batch, steps]), Fact(DType.i64, [batch])]
        return [*path * self.paths, Fact(x.dtype, [batch, self.paths])]

    def decompose(self, b: Builder, x: Tensor, lengths: Tensor) -> Sequence[Tensor]:
        steps, width = b.size(x, 0), self.width
        blank, grid = b.sub(b.size(x, 2), 1), b.vector([b.sizes(x, 1, 2), width])
        scores = log_probabilities(b, x, lengths, blank)
        columns = b.range(0, b.add(steps, 1))
        only_first = b.expand(b.constant([0] + [NEVER] * (width - 1), x.dtype), grid)
        start = _Beams(
            total=only_first,
            on_blank=only_first,
            on_label=b.full(grid, NEVER, x.dtype),
            labels=b.expand(b.select(b.equal(columns, 0), blank, -1), [grid, 1]),
            length=b.full(grid, 0, DType.i64),
            begins=b.full([grid, width], 1, x.dtype),
        )

        def step(
            b: Builder, time: Tensor, *beams: Tensor
        ) -> tuple[None, Sequence[Tensor], Sequence[Tensor]]:
            return None, _Step(b, _Beams(*beams), b.gather(scores, time), width).best(columns), []

        end = _Beams(*b.loop(steps, None, start, step))
        outputs: list[Tensor] = []
        for path in range(self.paths):
            labels = b.slice(b.gather(end.labels, path, 1), 1, 1, None)
            if self.merge_repeated:
                outputs += packed(b, labels, b.less(-1, labels), merge_repeated=True)
            else:
                outputs += labels, b.gather(end.length, path, 1)
        return [*outputs, b.slice(end.total, 1, 0, self.paths)]


class _Step:
    """The candidates of one time step: each beam unchanged, and each beam extended by one label.

    Masks are floats of 0 and 1, so that a MatMul can propagate them between beams.
    """

    def __init__(self, b: Builder, beams: _Beams, scores: Tensor, width: int) -> None:
        self.b, self.beams, self.width, self.dtype = b, beams, width, scores.dtype
        self.slots = b.constant(np.arange(width), self.dtype)
        self.class_count = b.size(scores, 1)
        self.classes, blank = b.range(0, self.class_count), b.sub(self.class_count, 1)
        length = b.unsqueeze(beams.length, 2)
        self.last = b(GatherElements(2), beams.labels, length)

        # A beam's parent is the beam with the same labels except for the last.
        used = self._mask(is_possible(b, beams.total))
        is_next = self._mask(b.equal(b.sub(length, 1), b.unsqueeze(beams.length, 1)))
        both_used = b.mul(b.unsqueeze(used, 2), b.unsqueeze(used, 1))
        self.parents = b.mul(b.mul(beams.begins, is_next), both_used)
        self.has_parent = b.less(0, self._sum(self.parents))
        self.parent = self._sum(b.mul(self.parents, self.slots))

        # A repeated label extends a beam only after a blank.
        repeats = b.equal(self.last, self.classes)
        before = b.select(repeats, b.unsqueeze(beams.on_blank, 2), b.unsqueeze(beams.total, 2))
        longer = b.add(before, b.unsqueeze(scores, 1))

        # An extension that equals an existing beam merges into it, and is not a new candidate.
        inherited = b(GatherElements(2), self._of_parent(longer), self.last)
        inherited = b.select(self.has_parent, b.squeeze(inherited, 2), NEVER)
        held = b.add(beams.on_label, b(GatherElements(1), scores, b.squeeze(self.last, 2)))
        self.on_label = log_sum(b, held, inherited)
        self.on_blank = b.add(beams.total, b.slice(scores, 1, -1, None))
        self.total = log_sum(b, self.on_label, self.on_blank)
        known = b.matmul(b.transpose(self.parents, [0, 2, 1]), self._mask(repeats))
        barred = b.add(known, self._mask(b.equal(self.classes, blank)))
        self.longer = b.select(b.less(0, barred), NEVER, longer)

    def best(self, columns: Tensor) -> _Beams:
        b, beams, width = self.b, self.beams, self.width
        longer = b.select(b.less(0, self._growing()), self.longer, NEVER)
        candidates = b.concat([self.total, b.reshape(longer, [0, -1], special_zero=True)], 1)
        total, chosen = b.node(TopK(1), candidates, b.constant([width])).outputs
        stays, cell = b.less(chosen, width), b.maximum(b.sub(chosen, width), 0)
        extended = b.div(cell, self.class_count)
        source = b.select(stays, chosen, extended)

        def taken(x: Tensor, axis: int = 1) -> Tensor:
            return b(Gather(axis, batch_dims=1), x, source)

        added = b.sub(cell, b.mul(extended, self.class_count))
        last = b.select(stays, taken(b.squeeze(self.last, 2)), added)
        length = b.add(taken(beams.length), b.select(stays, b.constant(0), 1))
        is_last = b.equal(columns, b.unsqueeze(length, 2))
        labels = b.select(is_last, b.unsqueeze(last, 2), taken(beams.labels))
        agrees = b.equal(b(Gather(2, batch_dims=1), labels, length), b.unsqueeze(last, 1))
        return _Beams(
            total=total,
            on_blank=b.select(stays, taken(self.on_blank), NEVER),
            on_label=b.select(stays, taken(self.on_label), total),
            labels=labels,
            length=length,
            begins=b.select(agrees, taken(taken(beams.begins), 2), 0),
        )

    def _growing(self) -> Tensor:
        """A mask [N, W, 1] of the beams that may be extended, matching TensorFlow's pruning order.

        TensorFlow visits candidates beam by beam and label by label. A beam that is evicted before
        its parent's extensions reach it is not extended, so its candidates evict no others. This
        affects only later beams, so iterating reaches a fixed point.
        """
        b, width = self.b, self.width
        total, parent = b.unsqueeze(self.total, 2), b.unsqueeze(self.parent, 2)
        places = b.sub(width, self._sum(self._mask(b.less(total, b.unsqueeze(self.total, 1)))))
        enough = b.vector(b.minimum(self.class_count, width))
        strongest = b.unsqueeze(b.node(TopK(2), self.longer, enough).outputs[0], 1)
        cousins = self._sum(self._mask(b.less(b.unsqueeze(total, 3), strongest)))
        is_better = self._mask(b.less(total, self._of_parent(self.longer)))
        siblings = self._sum(b.select(b.less(self.classes, self.last), is_better, 0))
        rivals = b.select(b.less(self.slots, parent), cousins, 0)
        places = b.unsqueeze(b.sub(places, siblings), 2)
        earlier_parents = b.select(b.less(parent, b.unsqueeze(self.slots, 1)), self.parents, 0)

        def count_again(
            b: Builder, _: Tensor, growing: Tensor
        ) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
            is_in = b.less(b.matmul(rivals, growing), places)
            settled = b.select(is_in, 1, b.sub(1, b.matmul(earlier_parents, growing)))
            changes = b.reduce(ReduceSum, b(Abs(), b.sub(settled, growing)), [0, 1, 2])
            return b.less(0, changes), [settled], []

        return b.loop(width, None, [b.full(b.shape_of(total), 1, self.dtype)], count_again)[0]

    def _of_parent(self, x: Tensor) -> Tensor:
        return self.b(Gather(1, batch_dims=1), x, self.b.cast(self.parent, DType.i64))

    def _mask(self, condition: Tensor) -> Tensor:
        return self.b.cast(condition, self.dtype)

    def _sum(self, x: Tensor) -> Tensor:
        return self.b.reduce(ReduceSum, x, [-1])
