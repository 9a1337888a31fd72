"""Rebuilding shape computations, so that each distinct size is computed only once.

Inference knows every element of a shape tensor as a formula. The exporter's nodes are replaced with
nodes built from that formula, which read each dim from the earliest tensor that has it.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from itertools import groupby

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.dims.expr import Call, from_atom, from_terms
from graphwright.graph import Constant, Effect, Graph, Node, Op, Tensor
from graphwright.ops import elementwise
from graphwright.ops.builder import Builder
from graphwright.rewrite.observers import observed

_READ_COST = 2  # a ShapeOf and a Gather
_FUNCTIONS: dict[str, Op] = {
    "min": elementwise.Minimum(),
    "max": elementwise.Maximum(),
    "floordiv": elementwise.FloorDivide(),
    "mod": elementwise.FloorMod(),
}


@observed("share-sizes")
def share_sizes(graph: Graph) -> int:
    """Rebuild the graph's shape tensors, and return how many were replaced."""
    order = graph.ordered()
    count = sum(share_sizes(body) for node in order for body in node.op.bodies if not body.failure)
    sizes = Sizes(Builder(graph))
    derivable: set[Node] = set()
    for node in order:
        if _is_size_arithmetic(node) and all(map(sizes.can_build, node.outputs)):
            derivable.add(node)
        else:
            sizes.offer(node)

    # Each shape tensor is built only from tensors that precede it, so no cycle can arise.
    sizes, rebuilt = Sizes(Builder(graph)), {}
    for node in order:
        if node not in derivable:
            sizes.offer(node)
            continue
        sizes.b.origin = node.origin
        for tensor in node.outputs:
            if not tensor.consumers.keys() <= derivable:
                rebuilt[tensor] = sizes.build(tensor)
    if _cost(sizes.b.created) > _cost(derivable):
        rebuilt.clear()
    for old, new in rebuilt.items():
        graph.replace(old, new)
    graph.prune([*derivable, *sizes.b.created])
    return count + len(rebuilt)


def _is_size_arithmetic(node: Node) -> bool:
    for tensor in node.outputs:
        if tensor.fact.values is None or not tensor.dtype.is_integer or tensor.rank > 1:
            return False
    return bool(node.inputs and node.outputs) and node.op.effect is Effect.PURE


def _cost(nodes: Iterable[Node]) -> int:
    return sum(not isinstance(node.op, Constant) for node in nodes)


class Sizes:
    """Builds nodes that compute dim formulas, from the shapes of the tensors given to `offer`."""

    def __init__(self, b: Builder, outer: Sizes | None = None) -> None:
        self.b = b
        self._sources: dict[Dim, Tensor] = dict(outer._sources) if outer else {}
        self._shapes: dict[Tensor, Tensor] = {}
        self._built: dict[object, Tensor] = {}  # keyed by formula, or a tuple for a vector

    def offer(self, node: Node) -> None:
        for tensor in node.outputs:
            if not tensor.fact.items:
                for dim in tensor.shape or ():
                    if type(dim) is not int and dim not in self._sources:
                        self._sources[dim] = tensor

    def can_build(self, tensor: Tensor) -> bool:
        return all(map(self.can_compute, tensor.fact.entries or ()))

    def build(self, tensor: Tensor) -> Tensor:
        if tensor.fact.is_concrete:
            return self.b.constant(tensor.fact.array)
        entries = tensor.fact.entries or ()
        key = (entries if tensor.rank else entries[0]), tensor.dtype
        if key not in self._built:
            wide = self.vector(entries) if tensor.rank else self._one(entries[0], rank=0)
            self._built[key] = self.b.cast(wide, tensor.dtype)
        return self._built[key]

    def can_compute(self, dim: Dim) -> bool:
        return isinstance(dim, int) or dim in self._sources or self._has_arithmetic(dim)

    def _has_arithmetic(self, dim: Expr) -> bool:
        if dim.atom is None:
            atoms = (from_atom(atom) for monomial, _ in dim.terms for atom in monomial)
            return all(map(self.can_compute, atoms))
        call = dim.atom
        computable = isinstance(call, Call) and call.function in _FUNCTIONS
        return computable and all(map(self.can_compute, getattr(call, "args", ())))

    def vector(self, entries: tuple[Dim, ...]) -> Tensor:
        if len(entries) == 1:
            return self._one(entries[0], rank=1)
        if entries not in self._built:
            parts: list[Tensor | int] = []
            for source, run in groupby(entries, self._source_to_read):
                sizes = tuple(run)
                if source and len(sizes) > 1 and not all((s,) in self._built for s in sizes):
                    parts.append(self._read(source, sizes))
                else:
                    parts += [s if isinstance(s, int) else self._one(s, rank=1) for s in sizes]
            self._built[entries] = self.b.vector(parts)
        return self._built[entries]

    def _one(self, dim: Dim, rank: int) -> Tensor:
        key = (dim,) * rank or dim
        if key not in self._built:
            if isinstance(dim, int):
                self._built[key] = self.b.constant(key)
            elif source := self._source_to_read(dim):
                self._built[key] = self._read(source, key)
            else:
                self._built[key] = self._computed(dim, rank)
        return self._built[key]

    def _source_to_read(self, dim: Dim) -> Tensor | None:
        if isinstance(dim, int) or dim not in self._sources:
            return None
        cheap = dim.complexity <= 2 * _READ_COST and self._has_arithmetic(dim)
        return None if cheap and not self._may_divide_by_zero(dim) else self._sources[dim]

    def _may_divide_by_zero(self, dim: Expr) -> bool:
        match dim.atom:
            case Call(function="floordiv" | "mod", args=[_, divisor]):
                return not self.b.graph.symbols.is_positive(divisor)
        return False

    def _read(self, source: Tensor, wanted: Dim | tuple[Dim, ...]) -> Tensor:
        if source not in self._shapes:
            self._shapes[source] = self._built[source.dims] = self.b.shape_of(source)
        if wanted not in self._built:
            index = source.dims.index
            axes = [*map(index, wanted)] if isinstance(wanted, tuple) else index(wanted)
            self._built[wanted] = self.b.gather(self._shapes[source], axes)
        return self._built[wanted]

    def _computed(self, dim: Expr, rank: int) -> Tensor:
        b = self.b
        if isinstance(call := dim.atom, Call):
            op = _FUNCTIONS[call.function]
            if call.function == "floordiv" and min(map(dims.lowest, call.args)) >= 0:
                op = elementwise.Divide()  # equal for operands >= 0, and every target has it
            return reduce(lambda x, y: b(op, x, y), (self._one(arg, rank) for arg in call.args))
        (monomial, factor), *others = sorted(dim.terms, key=lambda term: term[1] > 0)
        term = from_terms({monomial: factor})
        if not others:
            last = factor if factor != 1 else from_atom(monomial[-1])
            return b.mul(self._one(dims.floordiv(dim, last), rank), self._one(last, rank))
        rest = self._one(dim - term, rank)
        if factor < 0:
            return b.sub(rest, self._one(-term, rank))
        return b.add(rest, self._one(term, rank))
