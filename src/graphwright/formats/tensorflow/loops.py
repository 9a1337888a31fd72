"""Importing a While as a Loop with as few loop-carried values as possible.

Loop invariants are captured, and counters are computed from the iteration number. A bound on a
counter becomes the trip count. A list that only gets one item per iteration becomes a scan output.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.tensorflow.handles import content_of, handle, opened
from graphwright.formats.tensorflow.library import Library
from graphwright.formats.tensorflow.lists import Items, NeverWritten
from graphwright.formats.tensorflow.loop_state import Carrier, RetryInference, tensors_in
from graphwright.formats.tensorflow.node import TfNode
from graphwright.formats.tensorflow.operations import LOOPS, STACKED, Body, constant_of, is_random
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And, NotEqual
from graphwright.ops.reductions import ReduceProd

_WRITES = {  # input positions of the list, the index and the item
    "TensorListSetItem": (0, 1, 2),
    "TensorArrayWriteV3": (3, 1, 2),
    "TensorListPushBack": (0, None, 1),
}
_BOUNDS = {  # input position of the counter, and whether the bound is inclusive
    "Less": (0, False),
    "LessEqual": (0, True),
    "Greater": (1, False),
    "GreaterEqual": (1, True),
}


def truth(b: Builder, x: Tensor) -> Tensor:
    """Convert to bool as TensorFlow does: a scalar is true if nonzero, others if not empty."""
    if x.shape is None and x.dtype is DType.boolean:
        return x
    if x.rank:
        x = b.reduce(ReduceProd, b.shape_of(x), [0])
    return x if x.dtype is DType.boolean else b.apply(NotEqual(), x, 0)


class WhileLoop:
    """Builds the Loop for one While. Loop variables are identified by position."""

    def __init__(self, b: Builder, node: TfNode, initial: Sequence[Tensor]) -> None:
        self._context, self._initial = node.context, initial
        self._test, self._body = node.context.library.bodies(node.operation)
        test, body, everything = self._test, self._body, range(len(initial))
        if {len(test.inputs), len(body.inputs), len(body.outputs)} != {len(initial)}:
            raise InvalidModel("its condition and body do not match its number of loop variables")
        self._invariants = {i for i in everything if _is_invariant(node.context.library, body, i)}
        self._counters = {i for i in everything if self._is_counter(i)}
        self._wanted = {i for i in everything if node.wants(i)}
        self._stacked = node.operation.payload.get(STACKED, ())
        self._terms, self._limit = self._split_test(b)

        live = self._wanted | test.needs(self._terms)
        while more := body.needs([body.outputs[i] for i in live]) - live:
            live |= more
        self._varying = sorted(live - self._invariants - self._counters)
        self._scanned = {i: item for i in self._varying if (item := self._scanned_item(b, i))}
        self._carrier = Carrier(initial)

    def build(self, b: Builder) -> list[Tensor | None]:
        while True:
            try:
                return self._attempt(b)
            except RetryInference:
                continue
            except NeverWritten:  # the loop cannot iterate until an outer loop writes the list
                return list(self._initial)

    def _attempt(self, b: Builder) -> list[Tensor | None]:
        carried = [i for i in self._varying if i not in self._scanned]
        state = self._carrier.pack(b, [self._initial[i] for i in carried])
        first = self._condition(b, dict(enumerate(self._initial)))
        counts_trips = first is not None and not self._wanted.isdisjoint(self._counters)

        def step(
            body: Builder, iteration: Tensor, *state: Tensor
        ) -> tuple[Tensor | None, list[Tensor], list[Tensor]]:
            values = self._known_after(body, iteration)
            values.update(zip(carried, self._carrier.unpack(body, state), strict=True))
            names = [*(self._body.outputs[i] for i in carried), *self._scanned.values()]
            results = self._context.convert_body(body, self._body, values, names)
            nexts, rows = results[: len(carried)], results[len(carried) :]
            self._check_rows(rows)
            trips = body.add(iteration, 1)
            values = self._known_after(body, trips) | dict(zip(carried, nexts, strict=True))
            packed = self._carrier.pack(body, nexts)
            return self._condition(body, values), packed + [trips] * counts_trips, rows

        state += [b.constant(0, DType.i64)] * counts_trips
        outputs = b.loop(self._limit, first, state, step)
        trips = outputs[len(state) - 1] if counts_trips else self._limit
        finals = self._known_after(b, trips) if trips else dict(enumerate(self._initial))
        finals.update(zip(carried, self._carrier.unpack(b, outputs), strict=True))
        for position, rows in zip(self._scanned, outputs[len(state) :], strict=True):
            items = opened(self._initial[position], Items)
            length = b.maximum(items.length(b), b.size(rows, 0))
            finals[position] = handle(b, items.holding(rows).resized(b, length))
        return [finals[i] if i in self._wanted else None for i in range(len(self._initial))]

    def _known_after(self, b: Builder, trips: Tensor) -> dict[int, Tensor]:
        """The values of the invariants and counters after `trips` iterations."""
        values = {i: self._initial[i] for i in self._invariants}
        for position in self._counters:
            start = self._initial[position]
            steps = b.cast(trips, start.dtype)
            values[position] = steps if start.fact.ints == (0,) else b.add(steps, start)
        return values

    def _condition(self, b: Builder, values: Mapping[int, Tensor]) -> Tensor | None:
        terms = [
            truth(b, x) for x in self._context.convert_body(b, self._test, values, self._terms)
        ]
        return reduce(lambda x, y: b(And(), x, y), terms) if terms else None

    def _is_counter(self, position: int) -> bool:
        body, start = self._body, self._initial[position]
        step = body.definition(body.outputs[position])
        if step is None or step.kind not in ("Add", "AddV2") or len(step.inputs) != 2:
            return False
        return (start.dtype in (DType.i32, DType.i64) and start.shape == ()) and any(
            body.position(counter) == position and constant_of(body.definition(one)) == 1
            for counter, one in (step.inputs, step.inputs[::-1])
        )

    def _split_test(self, b: Builder) -> tuple[list[str], Tensor | None]:
        """Split the condition into terms to evaluate, and a trip count that replaces the rest."""
        terms, limits = [], []
        for term in _conjuncts(self._test, self._test.outputs[0]):
            if limit := self._trips_allowed(b, term):
                limits.append(limit)
            else:
                terms.append(term)
        distinct = {limit.fact.entries or limit: limit for limit in limits}.values()
        return terms, b.maximum(reduce(b.minimum, distinct), 0) if limits else None

    def _trips_allowed(self, b: Builder, term: str) -> Tensor | None:
        test = self._test
        comparison = test.definition(term)
        if comparison is None or comparison.kind not in _BOUNDS or len(comparison.inputs) != 2:
            return None
        side, is_inclusive = _BOUNDS[comparison.kind]
        counter, bound = test.position(comparison.inputs[side]), comparison.inputs[1 - side]
        if counter not in self._counters or not test.needs([bound]) <= self._invariants:
            return None
        library, steps = self._context.library, test.region([bound])
        if test.effects or any(is_random(op.kind) or library.bodies(op) for op in steps):
            return None
        (stop,) = self._context.convert_body(b, test, dict(enumerate(self._initial)), [bound])
        if stop.shape != ():
            return None
        span = b.sub(b.cast(stop, DType.i64), b.cast(self._initial[counter], DType.i64))
        return b.add(span, 1) if is_inclusive else span

    def _scanned_item(self, b: Builder, position: int) -> str | None:
        """The item that each iteration adds to a blank list, if the list can be a scan output."""
        body, items = self._body, content_of(self._initial[position], Items)
        write = body.definition(body.outputs[position])
        if items is None or items.rows or write is None or write.kind not in _WRITES:
            return None
        target, index, item = (None if i is None else write.inputs[i] for i in _WRITES[write.kind])
        if index is None:
            start: Tensor | None = items.length(b)
        else:
            counter = body.position(index)
            start = self._initial[counter] if counter in self._counters else None
        if not (start and start.fact.ints == (0,) and target and item):
            return None
        others = [item, *(body.outputs[i] for i in self._varying if i != position)]
        is_read = position in body.needs(others) | self._test.needs(self._terms)
        return item if body.position(target) == position and not is_read else None

    def _check_rows(self, rows: Sequence[Tensor]) -> None:
        """A scan output needs a constant item shape. If it may vary, retry with a carried list."""
        facts = [tensor.fact for tensor in tensors_in(self._initial)]
        outside = dims.symbols_of(*(d for f in facts for d in (f.shape or ()) + (f.entries or ())))
        for position, row in zip(list(self._scanned), rows, strict=True):
            is_constant = all(s in outside or not s.derived for s in dims.symbols_of(*row.dims))
            is_declared = opened(self._initial[position], Items).has_one_shape
            if not (is_constant or is_declared or position in self._stacked):
                del self._scanned[position]
                self._carrier = Carrier(self._initial)
                raise RetryInference


def _is_invariant(library: Library, body: Body, position: int) -> bool:
    """Whether the body returns a loop variable unchanged, possibly through inner loops."""
    name = body.outputs[position]
    for _ in body.operations:
        inner = body.definition(name)
        if inner is None or inner.kind not in LOOPS:
            break
        place = inner.outputs.index(body.source(name))
        if not _is_invariant(library, library.bodies(inner)[1], place):
            break
        name = inner.inputs[place]
    return body.position(name) == position


def _conjuncts(test: Body, name: str) -> Iterator[str]:
    both = test.definition(name)
    if both is None or both.kind != "LogicalAnd":
        yield name
    else:
        for term in both.inputs:
            yield from _conjuncts(test, term)
