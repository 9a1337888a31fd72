"""Changing the batch size of a model whose constants hard-code it.

In this package a "row" is one sample of the batch, and `baked` is the hard-coded batch size.
"""

from __future__ import annotations

from collections.abc import Mapping

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import GraphwrightError, Unsupported
from graphwright.graph import Fact, Graph, Model, Parameter
from graphwright.graph.inference import completed
from graphwright.graph.propagation import propagate
from graphwright.ops.builder import Builder
from graphwright.ops.support.axes import with_dim
from graphwright.passes import simplify
from graphwright.passes.rebatch.check import Trial
from graphwright.passes.rebatch.follow import Follower
from graphwright.passes.rebatch.placement import Batched, Place
from graphwright.passes.simplify.reshapes import drop_reduction_of_one
from graphwright.passes.sizes import Sizes, share_sizes
from graphwright.rewrite import rewrite

_HINT = "To set the inputs' shapes with no repair and no check, give them with --input."


class Repair:
    """Rebuilds a model with a symbolic batch, and checks it numerically against the source.

    `axes` gives the batch axis of each batched input, which has size `baked` in the source.
    """

    def __init__(self, source: Model, axes: Mapping[str, int], baked: int) -> None:
        self._source, self._axes, self._baked = source.copy(), axes, baked
        graph = self._source.graph
        share_sizes(graph)
        # Keep reductions over a batch of 1: they are no-ops, but show that the model mixes rows.
        rewrite(graph, [rule for rule in simplify.RULES if rule is not drop_reduction_of_one])
        self._batch = graph.symbols.unnamed("rows")
        self._b = Builder(Graph(graph.symbols))
        self._follower = Follower(Sizes(self._b), self._batch, baked)
        try:
            self._outputs = self._build()
            self._trial = Trial(self._source, axes, baked)
            self._check()
        except GraphwrightError as error:
            error.hint = _HINT
            raise error.within("cannot change the batch") from error.__cause__

    def agrees_with(self, other: Model) -> bool:
        """Does `other`, which has a dynamic batch, also match the source on every row?"""
        theirs = (
            v.replace(tensor=y) for v, y in zip(self._outputs, other.graph.outputs, strict=True)
        )
        pairs = list(zip(self._source.graph.outputs, theirs, strict=True))
        try:
            return self._trial.first_wrong(other.graph, pairs) is None
        except GraphwrightError:
            return False

    def model(self, batch: Dim) -> Model:
        """The repaired model, with `batch` (a number or a symbol) substituted. Call it once."""
        graph, values = self._b.graph, dict.fromkeys(dims.symbols_of(self._batch), batch)

        def settled(fact: Fact) -> Fact:
            shape = fact.shape and [dims.substitute(dim, values) for dim in fact.shape]
            return Fact(fact.dtype, shape, fact.values, fact.items)

        for tensor, parameter in zip(graph.inputs, graph.parameters, strict=True):
            tensor.producer.op = Parameter(parameter.name, settled(parameter.declared))
            tensor.fact = completed(graph.symbols, settled(tensor.fact))
        propagate(graph, graph.nodes, keep_known=False)
        self._source.graph = graph
        return self._source

    def _build(self) -> list[Batched]:
        b, graph, inputs = self._b, self._source.graph, []
        for old, parameter in zip(graph.inputs, graph.parameters, strict=True):
            axis, declared, fact = self._axes.get(parameter.name), parameter.declared, old.fact
            place = None if axis is None else Place(with_dim(fact.dims, axis, 1), axis)
            if place is not None:
                declared = declared.with_shape(with_dim(declared.dims, place.axis, self._batch))
                fact = fact.with_shape(place.shape(self._batch))
            new = b.input(parameter.name, declared)
            new.fact = fact
            inputs.append(Batched(new, place))
        outputs = [*map(self._rows_outermost, self._follower.follow(graph, inputs))]
        interface = {*graph.output_names, *(parameter.name for parameter in graph.parameters)}
        for old, value in self._follower.found.items():
            value.tensor.names += [name for name in old.names if name not in interface]
        b.origin = None
        for name, value in zip(graph.output_names, outputs, strict=True):
            b.output(name, value.tensor)
        return outputs

    def _rows_outermost(self, value: Batched) -> Batched:
        """Move an output's batch to axis 0 if its place was a guess, to keep rows contiguous."""
        old = value.place
        if old is None or not value.is_guess or old.offset == 1 or old.row[old.axis] == 1:
            return value
        place = Place(old.row, 0)
        return Batched(self._follower.mover.moved(value, place), place)

    def _check(self) -> None:
        source, graph = self._source.graph, self._b.graph
        wrong = self._trial.first_wrong(
            graph, list(zip(source.outputs, self._outputs, strict=True))
        )
        if wrong is not None:
            found = self._follower.found.items()
            pairs = [(old, new) for old, new in found if new.place and old.producer.graph is source]
            wrong = self._trial.first_wrong(graph, pairs) or wrong
            cause = "a batch of several rows differs here from those rows run one by one"
            raise Unsupported(cause).within(wrong.producer)
        graph.prune()
