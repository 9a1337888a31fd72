"""Choosing the batch axis of each of an op's inputs, so that rows stay independent.

Each candidate is inferred with a symbolic batch. It is valid if the op puts no equality constraint
on the batch, each output has the source's shape with one axis scaled by it, and the proof agrees.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple

from graphwright import dims
from graphwright.dims import Dim, SymbolTable
from graphwright.errors import GraphwrightError
from graphwright.graph import Fact, Inference, Node, Op
from graphwright.graph.inference import infer
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.support.axes import with_dim
from graphwright.passes.rebatch.placement import Batched, Place, place_on, places_at
from graphwright.passes.rebatch.proof import Proof

Places = Sequence[Place | None]
Values = Sequence[Batched | None]

_TRIES = 600  # candidates tried for each place of the first batched input


class Choice(NamedTuple):
    """The batch's required place in each input of an op, and its resulting place in each output."""

    inputs: Places
    outputs: list[Place]
    is_proven: bool


class Chooser:
    def __init__(self, baked: int) -> None:
        self._baked = baked
        self._scratch = SymbolTable()
        self._batch = self._scratch.unnamed("rows", low=2)  # at least 2, so it cannot broadcast

    def choose(self, node: Node, op: Op, values: Values) -> Choice | None:
        port, lead = next((i, v) for i, v in enumerate(values) if v and v.place)
        for place in self._own_places(lead):
            for places in islice(self._candidates(node, values, port, place), _TRIES):
                if choice := self._judged(node, op, values, places, place.outer):
                    return choice
        return None

    def _own_places(self, value: Batched) -> list[Place]:
        assert value.place is not None
        place = value.place
        if not value.is_guess:
            return [place]
        anywhere = (Place(place.row, axis) for axis in range(len(place.row)))
        return list(dict.fromkeys([place, *places_at(place.row, place.offset, 1), *anywhere]))

    def _candidates(self, node: Node, values: Values, port: int, lead: Place) -> Iterator[Places]:
        """Candidate places for all inputs: unchanged first, then aligned with `lead`, then any."""
        present = [value.place if value else None for value in values]
        present[port] = lead
        yield present
        options = [
            [] if i == port or v is None else self._options(node.inputs[i].fact, v, lead)
            for i, v in enumerate(values)
        ]
        from_end = lead.axis - len(lead.row)
        aligned = [[p for p in found if p.axis - len(p.row) == from_end] for found in options]
        yield [found[0] if found else old for found, old in zip(aligned, present, strict=True)]
        movable = [index for index, found in enumerate(options) if found]
        for count in range(1, len(movable) + 1):
            for ports in combinations(movable, count):
                for picked in product(*(options[index] for index in ports)):
                    changes = dict(zip(ports, picked, strict=True))
                    yield [changes.get(index, old) for index, old in enumerate(present)]

    def _options(self, source: Fact, value: Batched, lead: Place) -> list[Place]:
        """The places at which another input's rows align with those of `lead`."""
        size, own = lead.row[lead.axis], value.place
        if source.shape is None:
            return []
        if own is None:
            found = (place_on(source.dims, a, lead.outer, self._baked) for a in range(source.rank))
            return [place for place in found if place and place.row[place.axis] == size]
        row = (1,) * (len(lead.row) - len(own.row)) + own.row
        beside = (place.axis for place in places_at(row, own.offset, 1) if row[place.axis] == 1)
        axes = range(len(row)) if value.is_guess else {own.axis + len(row) - len(own.row), *beside}
        lined_up = [axis for axis in axes if row[axis] in (size, 1)]
        return [Place(with_dim(row, axis, size), axis, lead.outer) for axis in lined_up]

    def _judged(
        self, node: Node, op: Op, values: Values, places: Places, outer: Dim
    ) -> Choice | None:
        facts = [value.tensor.fact if value else None for value in values]
        for index, (fact, place) in enumerate(zip(facts, places, strict=True)):
            if fact and place:
                facts[index] = fact.with_shape(place.shape(self._batch))
        if len({(p.row[p.axis], p.outer) for p in places if p}) > 1:
            return None
        if isinstance(op, ScatterElements) and not _cover_the_data(node, places[0]):
            return None
        ctx = Inference(self._scratch)
        try:
            results = infer(ctx, op, facts)
        except GraphwrightError:
            return None
        (symbol,) = dims.symbols_of(self._batch)
        tied = (r for r in ctx.requirements if symbol in dims.symbols_of(r.left, r.right))
        if any(requirement.relation != ">=" for requirement in tied):
            return None
        outputs = []
        for source, result in zip(node.outputs, results, strict=True):
            shape = source.shape or ()
            options = (place_on(shape, axis, outer, self._baked) for axis in range(len(shape)))
            place = next((p for p in options if p and p.shape(self._batch) == result.shape), None)
            if place is None:
                return None
            outputs.append(place)
        proof = Proof(self._scratch, self._batch)
        try:
            found = proof.of_op(op, places, facts, results)
        except GraphwrightError:
            return None
        return Choice(places, outputs, not proof.assumed) if found == outputs else None


def _cover_the_data(scatter: Node, place: Place | None) -> bool:
    """Indices may be smaller than the data. They do not broadcast, so they cannot be widened."""
    data, indices, _ = scatter.inputs
    return place is not None and data.dims[place.axis] == indices.dims[place.axis]
