"""Connectionist temporal classification (CTC): the loss, and greedy decoding.

Scores are [T, N, C], or [N, T, C] if `time_axis` is 1, with a length for each sequence. Labels are
padded rows, with a count for each. A negative `blank` index counts from the last class.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from graphwright.dims import Dim
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.cumulative import CumSum
from graphwright.ops.elementwise import And, Exp, Log, NotEqual, Or
from graphwright.ops.indexing import GatherElements, ScatterElements
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.softmax import LogSoftmax
from graphwright.ops.sorting import ArgMax
from graphwright.ops.support.vectors import largest, leading

NEVER = -1e30  # stands for log(0), since -inf would produce NaN


def sizes_of(ctx: Inference, x: Fact, lengths: Fact, time_axis: int = 0) -> tuple[Dim, Dim, Dim]:
    """The time steps T, batch size N and class count C of the scores."""
    shape = ctx.ranked(x, 3, "the scores")
    (rows,) = ctx.ranked(lengths, 1, "the sequence lengths")
    batch = ctx.same(shape[1 - time_axis], rows, "the batch size and the number of lengths")
    return shape[time_axis], batch, shape[2]


class CTCGreedy(Composite):
    """Greedy decoding, without blanks: i64 labels [N, T] padded with -1, and their counts."""

    merge_repeated: bool = True
    blank: int = -1
    time_axis: int = 0

    def infer(self, ctx: Inference, x: Fact, lengths: Fact) -> list[Fact]:
        steps, batch, classes = sizes_of(ctx, x, lengths, self.time_axis)
        ctx.require(classes, ">=", max(self.blank + 1, -self.blank), "the blank must be a class")
        return [Fact(DType.i64, [batch, steps]), Fact(DType.i64, [batch])]

    def decompose(self, b: Builder, x: Tensor, lengths: Tensor) -> Sequence[Tensor]:
        best = b.move_axis(b(ArgMax(2), x), self.time_axis, 1)
        is_label = b(NotEqual(), best, blank_class(b, x, self.blank))
        keep = b(And(), leading(b, lengths, b.size(best, 1)), is_label)
        return packed(b, best, keep, merge_repeated=self.merge_repeated)


class CTCLoss(Composite):
    """The negative log-likelihood of each sequence's labels, or inf if no alignment exists.

    inputs: logits, lengths, labels [N, T] and label counts
    """

    collapse_labels: bool = False  # merge repeated labels in the targets
    merge_repeated: bool = True  # merge repeated labels in an alignment
    blank: int = -1
    time_axis: int = 0
    may_be_empty: bool = False  # a sequence may have no labels, but needs at least one step

    def infer(self, ctx: Inference, x: Fact, lengths: Fact, *_: Fact) -> Fact:
        return Fact(x.dtype, [sizes_of(ctx, x, lengths, self.time_axis)[1]])

    def decompose(self, b: Builder, x: Tensor, *inputs: Tensor) -> Tensor:
        likelihood = Lattice(b, self, x, *inputs).likelihood
        return b.select(is_possible(b, likelihood), b.sub(0, likelihood), inf)


class Lattice:
    """The CTC forward-backward lattice. Its states are the labels, with blanks around each.

    An extra time step that can emit only a blank makes every path end in the last state.
    """

    def __init__(
        self,
        b: Builder,
        op: CTCLoss,
        x: Tensor,
        lengths: Tensor,
        labels: Tensor,
        counts: Tensor,
    ) -> None:
        labels, counts = b.cast(labels, DType.i64), b.cast(counts, DType.i64)
        blank = blank_class(b, x, op.blank)
        if op.collapse_labels:
            given = leading(b, counts, b.size(labels, 1))
            labels, counts = packed(b, labels, given, merge_repeated=True)
        self.b, self.op, self.blank = b, op, blank
        self.last = b.unsqueeze(b.mul(counts, 2), 1)
        self.numbers = b.range(0, b.scalar(b.add(b.mul(largest(b, counts, 0), 2), 1)))
        halves = b.div(self.numbers, 2)
        is_label = b(And(), b.less(b.mul(halves, 2), self.numbers), b.less(self.numbers, self.last))
        self.states = b.select(is_label, b.gather(b.pad(labels, [0, 0], [0, 1]), halves, 1), blank)
        logits = b.pad(b.move_axis(x, op.time_axis, 0), [0, 0, 0], [1, 0, 0])
        self.scores = log_probabilities(b, logits, lengths, blank)
        self.classes = b.expand(self.states, [b.sizes(logits, 0, 1), 1, 1])
        self.emissions = b(GatherElements(2), self.scores, self.classes)
        first = b.expand(b.equal(self.numbers, 0), b.shape_of(self.states))
        final, self.arrivals = self._forward(self.states, self.emissions, first)
        self.likelihood = b.squeeze(b(GatherElements(1), final, self.last), 1)

    def departures(self) -> Tensor:
        """The backward variables (log beta): the log-probability of the path after each state."""

        def flipped(x: Tensor, *axes: int) -> Tensor:
            for axis in axes:
                x = self.b.slice(x, axis, None, None, -1)
            return x

        first = flipped(self.b.equal(self.numbers, self.last), 1)
        _, arrivals = self._forward(flipped(self.states, 1), flipped(self.emissions, 0, 2), first)
        return flipped(arrivals, 0, 2)

    def _forward(self, states: Tensor, emissions: Tensor, first: Tensor) -> Sequence[Tensor]:
        """The forward recursion: final log alphas, and each step's log alphas before emission."""
        b, merges = self.b, self.op.merge_repeated
        is_blank = b.equal(states, self.blank)
        repeats = b.equal(states, shifted(b, states, 2, -1))
        cannot_skip = b(Or(), is_blank, repeats) if merges else is_blank

        def step(
            b: Builder, time: Tensor, now: Tensor
        ) -> tuple[None, Sequence[Tensor], Sequence[Tensor]]:
            stay = now if merges else b.select(is_blank, now, NEVER)
            skip = b.select(cannot_skip, NEVER, shifted(b, now, 2, NEVER))
            arrival = log_sum(b, log_sum(b, stay, shifted(b, now, 1, NEVER)), skip)
            return None, [b.add(arrival, b.gather(emissions, time))], [arrival]

        start = b.select(first, b.constant(0, emissions.dtype), NEVER)
        return b.loop(b.size(emissions, 0), None, [start], step)


def blank_class(b: Builder, x: Tensor, blank: int) -> Tensor:
    return b.add(b.size(x, 2), blank) if blank < 0 else b.constant(blank, DType.i64)


def is_running(b: Builder, lengths: Tensor, steps: Tensor) -> Tensor:
    """A [T, N, 1] mask of the time steps that are within each sequence's length."""
    times = b.range(0, b.cast(steps, lengths.dtype))
    return b.less(b.unsqueeze(times, 1, 2), b.unsqueeze(lengths, 1))


def log_probabilities(b: Builder, logits: Tensor, lengths: Tensor, blank: Tensor) -> Tensor:
    """LogSoftmax of [T, N, C] logits. Steps past a sequence's length emit only the blank."""
    is_blank = b.equal(b.range(0, b.size(logits, 2)), blank)
    only_blank = b.select(is_blank, b.constant(0, logits.dtype), NEVER)
    scores = b(LogSoftmax(2), b.maximum(logits, NEVER))
    return b.select(is_running(b, lengths, b.size(logits, 0)), scores, only_blank)


def log_sum(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    high = b.maximum(x, y)
    return b.add(high, b(Log(), b.add(b(Exp(), b.sub(b.minimum(x, y), high)), 1)))


def is_possible(b: Builder, log_probability: Tensor) -> Tensor:
    return b.less(NEVER / 2, log_probability)


def shifted(b: Builder, rows: Tensor, distance: int, fill: float) -> Tensor:
    """Shifts each row right by `distance`, padding with `fill`."""
    return b.slice(b.pad(rows, [0, distance], [0, 0], fill), 1, 0, -distance)


def packed(b: Builder, rows: Tensor, keep: Tensor, *, merge_repeated: bool) -> Sequence[Tensor]:
    """Moves the labels to `keep` to the front of each row, padded with -1. Also returns counts."""
    if merge_repeated:
        keep = b(And(), keep, b(NotEqual(), rows, shifted(b, rows, 1, -1)))
    marks = b.cast(keep, DType.i64)
    places = b.mul(b(CumSum(1), marks), marks)  # dropped labels go to column 0, which is sliced off
    padding = b.full(b.add(b.shape_of(rows), b.vector([0, 1])), -1, rows.dtype)
    labels = b.slice(b(ScatterElements(1), padding, places, rows), 1, 1, None)
    return labels, b.reduce(ReduceSum, marks, [1])
