"""TensorFlow-specific parts of CTC: the greedy decoder's cost, the loss gradient, sparse labels."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.ctc import CTCLoss, Lattice, blank_class, is_possible, is_running, sizes_of
from graphwright.ops.elementwise import Exp
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.reductions import ReduceMax, ReduceSum
from graphwright.ops.sorting import Unique


class CTCGreedyCost(Composite):
    """The greedy decoder's cost [N, 1]: minus the sum of each step's top score in [T, N, C]."""

    def infer(self, ctx: Inference, x: Fact, lengths: Fact) -> Fact:
        return Fact(x.dtype, [sizes_of(ctx, x, lengths)[1], 1])

    def decompose(self, b: Builder, x: Tensor, lengths: Tensor) -> Tensor:
        best = b.reduce(ReduceMax, x, [2], keep_dims=True)
        costs = b.select(is_running(b, lengths, b.size(x, 0)), b.sub(0, best), 0)
        return b.reduce(ReduceSum, costs, [0])


class CTCGradient(Composite):
    """The gradient [T, N, C] of a CTC loss with respect to its logits. Takes the loss's inputs."""

    loss: CTCLoss

    def infer(self, ctx: Inference, x: Fact, lengths: Fact, *_: Fact) -> Fact:
        return Fact(x.dtype, sizes_of(ctx, x, lengths, self.loss.time_axis))

    def decompose(self, b: Builder, x: Tensor, lengths: Tensor, *inputs: Tensor) -> Tensor:
        lattice = Lattice(b, self.loss, x, lengths, *inputs)
        likelihood = b.unsqueeze(lattice.likelihood, 1)
        through = b.add(b.add(lattice.arrivals, lattice.emissions), lattice.departures())
        shares = b.select(is_possible(b, likelihood), b(Exp(), b.sub(through, likelihood)), 0)
        chances = b(Exp(), lattice.scores)
        gradient = b(ScatterElements(2, "add"), chances, lattice.classes, b.sub(0, shares))
        running = is_running(b, lengths, b.size(gradient, 0))
        return b.slice(b.select(running, gradient, 0), 0, 0, -1)


class SparseAsRows(Composite):
    """Converts sparse labels to the dense rows that CTCLoss takes.

    Every row must have an entry, and column indices only give the order. A row's labels end at the
    first value that is the last class or above.

    inputs:  logits [T, N, C], sequence lengths, label indices and label values
    outputs: labels [N, T], the label count per row, and the entry count per row
    """

    def infer(
        self, ctx: Inference, x: Fact, lengths: Fact, places: Fact, values: Fact
    ) -> list[Fact]:
        steps, batch, _ = sizes_of(ctx, x, lengths)
        count, _ = ctx.ranked(places, 2, "the label indices")
        (entries,) = ctx.ranked(values, 1, "the label values")
        ctx.same(count, entries, "the first dims of the label indices and values")
        ctx.require(count, ">=", 1, "each row needs a label")
        return [Fact(values.dtype, [batch, steps]), *[Fact(lengths.dtype, [batch])] * 2]

    def decompose(
        self, b: Builder, x: Tensor, lengths: Tensor, places: Tensor, values: Tensor
    ) -> Sequence[Tensor]:
        rows, steps = b.gather(places, 0, 1), b.size(x, 0)
        _, starts, _, given = b.node(Unique(), rows).outputs
        given = b.cast(given, lengths.dtype)
        is_label = b.less(values, b.cast(blank_class(b, x, -1), values.dtype))
        surplus = b.select(is_label, b.constant(0, given.dtype), -1)
        counts = b(ScatterElements(0, "add"), given, rows, surplus)
        windows = b.add(b.unsqueeze(starts, 1), b.range(0, steps))
        return b.gather(b.pad(values, [0], [steps]), windows), counts, given
