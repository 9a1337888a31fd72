"""Building If and Loop bodies: the implementation of `Builder.branch` and `Builder.loop`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Shape, Tensor
from graphwright.ops.builder import Branch, Builder, LoopBody, Size
from graphwright.ops.control import If, Loop, iteration_fact
from graphwright.ops.support.fact_join import Widening, symbols_in


class BodyBuilder(Builder):
    def __init__(self, outer: Builder) -> None:
        super().__init__(outer=outer)
        # Input and output facts of each nested loop's carried values, from earlier attempts.
        self.seen: dict[Hashable, tuple[list[Fact], list[Fact]]] = (
            outer.seen if isinstance(outer, BodyBuilder) else {}
        )

    def close(self, outputs: Sequence[Tensor]) -> None:
        """Set the body's outputs, and remove unused nodes and captures."""
        for tensor in outputs:
            self.output("", tensor)
        self.graph.prune()
        for outside, inside in list(self.captures.items()):
            if not inside.consumers:
                del self.captures[outside]
                self.graph.inputs.remove(inside)
                self.graph.remove(inside.producer)


def build_branch(
    b: Builder, condition: Tensor, then: Branch, otherwise: Branch
) -> Sequence[Tensor]:
    if condition.fact.ints:
        return (then if condition.fact.ints[0] else otherwise)(b)
    bodies, failures = [], []
    for build in (then, otherwise):
        body = BodyBuilder(b)
        try:
            body.close(build(body))
            bodies.append(body)
        except InvalidModel as error:
            failures.append(error)
    if not bodies:
        raise failures[0]
    if failures:
        return b.inline(bodies[0].graph, list(bodies[0].captures))
    first, second = bodies
    if len(first.graph.results) != len(second.graph.results):
        raise InvalidModel("its branches have different numbers of outputs")
    captures = list(first.captures | second.captures)
    for body in bodies:
        body.graph.inputs = [body.local(tensor) for tensor in captures]
    return b.node(If(first.graph, second.graph), condition, *captures).outputs


def build_loop(
    b: Builder,
    limit: Size | None,
    condition: Tensor | None,
    carried: Sequence[Tensor],
    step: LoopBody,
) -> Sequence[Tensor]:
    most = None if limit is None else b.cast(b.scalar(b.alike(limit)[0]), DType.i64)
    counter = iteration_fact(b.graph.symbols, most.fact if most else None)
    state = Widening(b.graph.symbols, [tensor.fact for tensor in carried])
    body, key = BodyBuilder(b), (b.origin, len(carried))
    if key in body.seen:
        inputs, results = body.seen[key]
        # The entry may be from an enclosing loop that is still being built, so reuse no symbols.
        state.resume(inputs, results, set(symbols_in(inputs)))
    while True:
        going, nexts, rows = step(body, *[body.input("", f) for f in (counter, *state.facts)])
        results = [tensor.fact for tensor in nexts]
        if state.admits(results):
            break
        seen, body = body.seen, BodyBuilder(b)
        body.seen = seen
    body.seen[key] = state.facts, results
    body.close([body.scalar(going) if going else body.constant(True), *nexts, *rows])
    first = b.scalar(condition) if condition else b.constant(True)
    return b.node(Loop(body.graph, len(carried)), most, first, *carried, *body.captures).outputs


def row_sizes(b: Builder, shape: Shape, inputs: Sequence[Tensor]) -> list[Size | None]:
    """A body's dims as sizes in the outer graph, or None for a dim that no loop input has."""
    tensors = [x for x in inputs if not x.fact.items]
    places = {dim: (x, axis) for x in tensors for axis, dim in enumerate(x.shape or ())}
    return [d if isinstance(d, int) else b.size(*places[d]) if d in places else None for d in shape]


def no_rows(b: Builder, row: Fact, inputs: Sequence[Tensor]) -> Tensor:
    """The empty scan output of a loop that runs zero times. Unknown dims become 0."""
    return b.full([0, *(size or 0 for size in row_sizes(b, row.shape or (), inputs))], 0, row.dtype)
