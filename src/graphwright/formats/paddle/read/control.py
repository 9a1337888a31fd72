"""Branches and loops. `wiring.py` has made explicit all that they read and write."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from graphwright.dims import Dim
from graphwright.formats.paddle.node import OPERATORS, PaddleNode, reads
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import Opaque
from graphwright.ops.support.bodies import BodyBuilder


def _truth(b: Builder, condition: Tensor) -> Tensor:
    return b.cast(b.scalar(condition), DType.boolean)


def _result_facts(
    b: Builder, node: PaddleNode, index: int, inputs: Sequence[Tensor] = ()
) -> list[Fact]:
    """What a body gives, from a trial. It is tried once, however often an outer loop is built."""
    body = node.bodies[index]
    if not body.trial:
        inner = BodyBuilder(b)
        given = [inner.input("", x.fact.without_values()) for x in inputs]
        body.trial.extend(y.fact for y in node.body(inner, index, given))
    return body.trial


def _refitted(b: Builder, filler: Tensor, real: Fact) -> Tensor:
    """A filler with the type and rank of the real value, which the file may not declare."""
    if real.shape is None or not real.dtype.is_real:
        return filler
    return b.full([dim if isinstance(dim, int) else 0 for dim in real.shape], 0, real.dtype)


def _of_types(
    b: Builder, node: PaddleNode, results: Sequence[Tensor], others: Sequence[Tensor]
) -> list[Tensor]:
    """A Python name such as `_` may change its type, which is an error only if it is read."""

    def typed(y: Tensor, other: Tensor) -> Tensor:
        if y.dtype is other.dtype or DType.dynamic in (y.dtype, other.dtype):
            return y
        reason = f"a value has the type {other.dtype} on one path, and {y.dtype} on another"
        facts = (Fact(other.dtype, other.shape),)
        return b(Opaque("Paddle", node.op_type, outputs=facts, reason=reason), y)

    return list(map(typed, results, others))


@OPERATORS.reads("if")
def if_(b: Builder, node: PaddleNode, condition: Tensor) -> Sequence[Tensor]:
    first: list[Tensor] = []

    def side(index: int, inner: Builder) -> list[Tensor]:
        results = node.body(inner, index)
        for place in () if condition.fact.ints else node.bodies[index].fillers:
            real = _result_facts(b, node, 1 - index)[place]
            results[place] = _refitted(inner, results[place], real)
        if index == 0:
            first[:] = results
        return _of_types(inner, node, results, first or results)

    return b.branch(_truth(b, condition), partial(side, 0), partial(side, 1))


@OPERATORS.reads("while")
def while_(b: Builder, node: PaddleNode, condition: Tensor, *given: Tensor) -> Sequence[Tensor]:
    """An array that is written at a counter's position must be known to grow, to become a tensor.

    So the body is built on the guess that each array's length keeps its distance from a counter.
    If the body's results bear that out, it holds by induction. If not, the next guess is tried.
    """
    (body,), first = node.bodies, list(given)
    for place in body.fillers:
        first[place] = _refitted(b, first[place], _result_facts(b, node, 0, given)[1 + place])

    def step(b: Builder, trip: Tensor, *state: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        counts: dict[int, Dim] = {}
        relied_on = []
        for array, (counter, distance) in guesses.items():
            items, index = state[array], state[counter]
            if items.fact.static_shape is not None or not items.shape or index.fact.size != 1:
                continue
            count = counts.setdefault(counter, items.dims[0] - distance)
            index.fact = Fact(index.dtype, index.shape, (count,))
            items.fact = Fact(DType.list, [count + distance], None, items.fact.items)
            relied_on.append((array, counter, distance))
        going, *results = node.body(b, 0, state)
        for array, counter, distance in relied_on:
            later = _count(results[counter])
            if later is None or results[array].shape != (later + distance,):
                body.refuted.add((array, counter))
        return _truth(b, going), _of_types(b, node, results, state), []

    while True:
        guesses = {a: (c, gap) for a, c, gap in _distances(first) if (a, c) not in body.refuted}
        outputs = b.loop(None, _truth(b, condition), first, step)
        if body.refuted.isdisjoint((array, counter) for array, (counter, _) in guesses.items()):
            return outputs


def _count(x: Tensor) -> Dim | None:
    entries = x.fact.entries if x.dtype.is_integer else None
    return entries[0] if entries and len(entries) == 1 else None


def _distances(values: Sequence[Tensor]) -> Iterator[tuple[int, int, int]]:
    """The places of each array and integer whose difference is known, and that difference."""
    arrays = [place for place, x in enumerate(values) if x.dtype is DType.list and x.shape]
    for array, (counter, x) in product(arrays, enumerate(values)):
        if (count := _count(x)) is not None and isinstance(
            gap := values[array].dims[0] - count, int
        ):
            yield array, counter, gap


@reads("select_input", "*X Mask")
def select_input(b: Builder, node: PaddleNode, choices: list[Tensor], mask: Tensor) -> Tensor:
    def either(place: int, other: Tensor) -> Tensor:
        is_chosen = b.equal(b.cast(b.scalar(mask), DType.i32), place)
        return b.branch(is_chosen, lambda _: [choices[place]], lambda _: [other])[0]

    chosen = choices[0]
    for place in range(1, len(choices)):
        chosen = either(place, chosen)
    return chosen
