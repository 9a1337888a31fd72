"""Rebuilding a graph node by node, with a symbolic batch in place of the fixed one."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.dims import Dim
from graphwright.errors import GraphwrightError, Unsupported
from graphwright.graph import Effect, Graph, Node, Op, Parameter, Result, Tensor
from graphwright.graph.structure import Origin
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.control import If, Loop
from graphwright.ops.resize import Resize
from graphwright.ops.shape import Expand, Reshaping, ShapeOf, Squeeze, Unsqueeze
from graphwright.ops.slicing import Slice
from graphwright.ops.support.axes import resolve_axes, with_dim
from graphwright.passes.rebatch.choices import Chooser, Values
from graphwright.passes.rebatch.each_row import on_each_row, spans_the_batch
from graphwright.passes.rebatch.lanes import cutting, listed_inputs
from graphwright.passes.rebatch.placement import (
    MIXES_ROWS,
    READS_LIST,
    Batched,
    Mover,
    Place,
    place_on,
    places_at,
)
from graphwright.passes.sizes import Sizes


class Follower:
    """Propagates the batch through a graph. `found` maps each source tensor to its new form.

    `unproven` collects the source nodes that are only assumed to keep the rows apart.
    """

    def __init__(self, sizes: Sizes, batch: Dim, baked: int) -> None:
        self._sizes, self._b, self._batch, self._baked = sizes, sizes.b, batch, baked
        self._chooser = Chooser(baked)
        self.mover = Mover(sizes, batch, baked, self._assume)
        self.found: dict[Tensor, Batched] = {}
        self.unproven: dict[Node, None] = {}
        self._at: list[Node] = []  # the node being rebuilt, after those that it is part of

    def follow(
        self, graph: Graph, inputs: Sequence[Batched], origin: Origin | None = None
    ) -> list[Batched]:
        self.found.update(zip(graph.inputs, inputs, strict=True))
        for value in inputs:
            self._sizes.offer(value.tensor.producer)
        for node in graph.ordered():
            if isinstance(node.op, Parameter | Result):
                continue
            self._b.origin = node.origin or origin
            self._at.append(node)
            try:
                outputs = self._node(node, [*map(self.found.get, node.inputs)])
            except GraphwrightError as error:
                raise error.within(node) from error.__cause__
            self._at.pop()
            self.found.update(zip(node.outputs, outputs, strict=True))
            for value in outputs:
                self._sizes.offer(value.tensor.producer)
        return [self.found[tensor] for tensor in graph.outputs]

    def _assume(self) -> None:
        self.unproven.update(dict.fromkeys(self._at[:1]))

    def _node(self, node: Node, values: Values) -> Sequence[Batched]:
        op, given = node.op, [value for value in values if value]
        if op.effect is not Effect.PURE:
            raise Unsupported("it is random, stateful or unknown, so its rows cannot be checked")
        if any(value.is_list for value in given):
            raise Unsupported(READS_LIST)
        if not any(value.place for value in given):
            op = op.with_bodies([body.copy() for body in op.bodies])
            inputs = (value.tensor if value else None for value in values)
            return [*map(Batched, self._b.node(op, *inputs).outputs)]
        if listed_inputs(op):
            return self._listed(node, given)
        match op:
            case ShapeOf():
                return [Batched(self.mover.vector(node.inputs[0].dims))]
            case Reshaping() | Expand() if any(value.place for value in given[1:]):
                raise Unsupported("rows of the batch could have different shapes")
            case Reshaping():
                return [self._reshaped(given[0], node.output)]
            case Expand():
                return [self._expanded(given[0], node.output)]
            case If():
                return self._branch(op, *given)
            case Loop():
                return self._loop(op, values[0], *given[bool(values[0]) :])
            case Slice() | Resize() if not any(value.place for value in given[1:]):
                op, values = self._without_whole_axes(node, op, given)
        return self._kept_apart(node, op, values) or self._row_by_row(node, op, values)

    def _kept_apart(self, node: Node, op: Op, values: Values) -> list[Batched]:
        choice = self._chooser.choose(node, op, values)
        if choice is None:
            return []
        if not choice.is_proven:
            self._assume()
        pairs = zip(values, choice.inputs, strict=True)
        inputs = (self.mover.moved(value, place) if value else None for value, place in pairs)
        is_guess = all(value.is_guess for value in values if value and value.place)
        outputs = zip(self._b.node(op, *inputs).outputs, choice.outputs, strict=True)
        return [Batched(tensor, place, is_guess) for tensor, place in outputs]

    def _listed(self, node: Node, values: Sequence[Batched]) -> list[Batched]:
        if self._at != [node]:
            raise Unsupported(MIXES_ROWS)  # a body or a decomposition would pass the list on
        inputs = []
        for index, (x, value) in enumerate(zip(node.inputs, values, strict=True)):
            # What is shared may still be repeated for each row of the source.
            is_per_row = value.place or index in listed_inputs(node.op) or x.dims[0] != 1
            if is_per_row and x.dims[0] != self._baked:
                raise Unsupported(MIXES_ROWS)
            inputs.append(
                self.mover.moved(value, place_on(x.dims, 0, 1, self._baked) if is_per_row else None)
            )
        return [Batched(y, is_list=True) for y in self._b.node(node.op, *inputs).outputs]

    def _reshaped(self, value: Batched, source: Tensor) -> Batched:
        assert value.place is not None
        places = places_at(source.dims, value.place.offset, self._baked)
        if not places:
            return self._from_rows(self.mover.rows_first(value), source)
        own = [place for place in places if place.row[place.axis] == 1]
        likeliest = _axis_after(source, value.place.axis)
        place = next((p for p in own if p.axis == likeliest), places[0])
        tensor = self.mover.reshaped(value.tensor, place.shape(self._batch))
        is_guess = len(own or places) > 1 or (value.is_guess and not own)
        return Batched(tensor, place, is_guess and self._baked == 1)

    def _expanded(self, value: Batched, source: Tensor) -> Batched:
        assert value.place is not None
        axis = value.place.axis + source.rank - len(value.place.row)
        place = place_on(source.dims, axis, value.place.outer, self._baked)
        if place is None:
            raise Unsupported(MIXES_ROWS)
        if place.row[axis] != value.place.row[value.place.axis]:  # it repeats each row
            return Batched(self.mover.merged(self.mover.rows_first(value), place), place, True)
        tensor = self._b.expand(value.tensor, self.mover.vector(place.shape(self._batch)))
        return Batched(tensor, place, value.is_guess)

    def _without_whole_axes(
        self, node: Node, op: Slice | Resize, values: Sequence[Batched]
    ) -> tuple[Op, Values]:
        """Drop the axes that a Slice or Resize leaves unchanged: they may hard-code the batch."""
        x, y = node.inputs[0], node.output
        if isinstance(op, Slice):
            kept = cutting(op, y.fact, x.fact)
            op = op.replace(steps=tuple(op.steps[i] for i in kept))
        elif len(values) == 2:
            kept = op.changing(x.fact, node.inputs[1].fact) or [len(op.axes) - 1]
        else:
            return op, values
        vectors = (v.replace(tensor=self._b.gather(v.tensor, kept)) for v in values[1:])
        return op.replace(axes=tuple(op.axes[i] for i in kept)), [values[0], *vectors]

    def _row_by_row(self, node: Node, op: Op, values: Values) -> Sequence[Batched]:
        """The fallback: give the batch an axis of its own, or decompose a composite."""
        given = [value for value in values if value]
        if spans_the_batch(op, given[0]):
            raise Unsupported(MIXES_ROWS)
        if self._baked == 1 and (rows := on_each_row(self._b, self.mover, node, op, values)):
            return [*map(self._from_rows, rows, node.outputs)]
        if isinstance(node.op, Composite):
            facts = [x.fact if x else None for x in node.arguments]
            parts = node.op.expansion(self._b.graph.symbols, facts)
            return self.follow(parts, [self.found[x] for x in node.arguments if x], node.origin)
        raise Unsupported(MIXES_ROWS)

    def _from_rows(self, rows: Tensor, source: Tensor) -> Batched:
        if self._baked > 1 or not source.rank:
            raise Unsupported(MIXES_ROWS)
        place = Place(source.dims, 0)
        rows = self.mover.reshaped(rows, (self._batch, *source.dims))
        return Batched(self.mover.merged(rows, place), place, True)

    def _inner(self, body: Builder) -> Follower:
        inner = Follower(Sizes(body, self._sizes), self._batch, self._baked)
        inner.unproven, inner._at = self.unproven, self._at
        return inner

    def _branch(self, op: If, condition: Batched, *captures: Batched) -> list[Batched]:
        if condition.place:
            raise Unsupported("rows of the batch could take different branches")
        places: list[Place | None] = [None] * len(op.then.results)

        def arm(graph: Graph, body: Builder) -> list[Tensor]:
            inner = self._inner(body)
            values = inner.follow(graph, captures)
            places[:] = [place or value.place for place, value in zip(places, values, strict=True)]
            return [*map(inner.mover.moved, values, map(_with_own_row, values, places))]

        for graph in op.bodies:  # a dry run, to find which outputs are batched
            arm(graph, Builder(outer=self._b))
        outputs = self._b.branch(
            condition.tensor, lambda body: arm(op.then, body), lambda body: arm(op.otherwise, body)
        )
        return [
            Batched(y, place and _with_sizes_of(y, place), self._baked == 1)
            for y, place in zip(outputs, places, strict=True)
        ]

    def _loop(
        self, op: Loop, limit: Batched | None, going: Batched, *rest: Batched
    ) -> list[Batched]:
        count = op.carried
        places = [None, *(value.place for value in rest[:count]), *[None] * len(op.rows)]

        def step(
            body: Builder, iteration: Tensor, *carried: Tensor
        ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
            iteration.fact = op.body.inputs[0].fact  # the source's sizes may be formulas of it
            state = (
                Batched(*pair, self._baked == 1) for pair in zip(carried, places[1:], strict=False)
            )
            inputs = [Batched(iteration), *state, *rest[count:]]
            again, *results = self._inner(body)._follow_to(op.body, inputs, places)
            return again, results[:count], results[count:]

        while True:  # iterate to a fixed point on which carried values are batched
            before = places.copy()
            if going.place or places[0] or (limit and limit.place):
                raise Unsupported("rows of the batch could have different trip counts")
            first = [*map(self.mover.moved, rest[:count], places[1:])]
            trial = Builder(outer=self._b)
            step(trial, trial.input("", op.body.inputs[0].fact), *first)
            if places == before:
                break
        outputs = self._b.loop(limit.tensor if limit else None, going.tensor, first, step)
        stacked = [
            place and Place((y.dims[0], *place.row), place.axis + 1, place.outer)
            for y, place in zip(outputs[count:], places[1 + count :], strict=True)
        ]
        pairs = zip(outputs, [*places[1 : 1 + count], *stacked], strict=True)
        return [Batched(*pair, self._baked == 1) for pair in pairs]

    def _follow_to(
        self, body: Graph, inputs: Sequence[Batched], places: list[Place | None]
    ) -> list[Tensor]:
        """Rebuild a body with its outputs' batch at `places`, filling in any None entries."""
        outputs = self.follow(body, inputs)
        places[:] = [place or value.place for place, value in zip(places, outputs, strict=True)]
        return [*map(self.mover.moved, outputs, places)]


def _with_own_row(value: Batched, place: Place | None) -> Place | None:
    """The place that all branches agree on, for one whose other sizes may be its own."""
    row = value.place.row if value.place else value.tensor.shape
    if place is None or row is None or row == place.row:
        return place
    if len(row) != len(place.row) or row[place.axis] != place.row[place.axis]:
        raise Unsupported("the branches give results of different shapes")
    return place.replace(row=row)


def _with_sizes_of(x: Tensor, place: Place) -> Place:
    if x.shape is None:
        return place
    return place.replace(row=with_dim(x.shape, place.axis, place.row[place.axis]))


def _axis_after(reshaped: Tensor, axis: int) -> int:
    """Where an axis of the operand goes, if the op says so. Otherwise it is taken to stay."""
    match reshaped.op:
        case Unsqueeze(axes):
            added = resolve_axes(axes, reshaped.rank)
            return [other for other in range(reshaped.rank) if other not in added][axis]
        case Squeeze(axes):
            removed = resolve_axes(axes, reshaped.rank + len(axes))
            return axis - sum(other < axis for other in removed)
    return axis
