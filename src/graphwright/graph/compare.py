"""Structural comparison of two models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from graphwright.graph.facts import Fact
from graphwright.graph.model import Model
from graphwright.graph.op import Constant, Effect, Op, Parameter, Result
from graphwright.graph.structure import ABSENT, Graph, Node, Tensor
from graphwright.record import Record

# Fields of an opaque op that are not compared. The last is the store behind its tensor attributes.
_IGNORED_FIELDS = {"reason", "outputs", "graphs", "attributes.tensors"}


def first_difference(first: Model, second: Model, *, names: bool = False) -> str | None:
    """The earliest place where two models differ in ops, attributes, weights or wiring, or None.

    Inputs and outputs must agree in name. With `names`, inner tensors must too.
    """
    return next(_Comparison(first.graph, second.graph, names).differences(), None)


def differences(first: Model, second: Model) -> list[str]:
    """Every difference between two models, in the first model's topological order.

    Inner tensor names are not compared. They only help to pair nodes beyond a structural
    difference.
    """
    if first_difference(first, second) is None:
        return []
    ours, theirs = first.tensors(), second.tensors()
    same_name = [(t.producer, theirs[name].producer) for name, t in ours.items() if name in theirs]
    return list(_Comparison(first.graph, second.graph, names=False).differences(same_name))


class _Comparison:
    """Pairs nodes backwards from the outputs, and stops at a pair whose op kinds differ."""

    def __init__(self, left: Graph, right: Graph, names: bool) -> None:
        self._left, self._right, self._names = left, right, names

    def differences(self, likely_pairs: Iterable[tuple[Node, Node]] = ()) -> Iterator[str]:
        left, right = self._left, self._right
        pending: list[tuple[Node, Node]] = []
        for what, ours, theirs in (
            ("state writes", _state_writes(left), _state_writes(right)),
            ("outputs", left.results, right.results),
            ("inputs", [t.producer for t in left.inputs], [t.producer for t in right.inputs]),
        ):
            if len(ours) == len(theirs):
                pending += zip(ours, theirs, strict=True)
            else:
                yield f"the first has {len(ours)} {what}, and the second {len(theirs)}"
        partners, reverse = dict(pending), {theirs: ours for ours, theirs in pending}

        def pair_if_new(ours: Node, theirs: Node) -> None:
            if ours not in partners and theirs not in reverse:
                partners[ours], reverse[theirs] = theirs, ours
                pending.append((ours, theirs))

        for likely in likely_pairs:
            pair_if_new(*likely)
        found: dict[Node, str] = {}
        while pending:
            ours_now, theirs_now = pending.pop()
            cause = next(self._node_differences(ours_now, theirs_now), None)
            if cause:
                found[ours_now] = cause
            if ours_now.op.qualified_kind != theirs_now.op.qualified_kind:
                continue
            for port, (a, b) in enumerate(zip(ours_now.inputs, theirs_now.inputs, strict=False)):
                if _are_equal_constants(a, b) or a is b is ABSENT:
                    continue
                if ABSENT not in (a, b) and a.index == b.index:
                    pair_if_new(a.producer, b.producer)
                if partners.get(a.producer) is not b.producer or a.index != b.index:
                    found.setdefault(ours_now, _contrast(f"input {port}", _label(a), _label(b)))
        yield from (f"{_place(node)}: {found[node]}" for node in left.ordered() if node in found)

    def _node_differences(self, left: Node, right: Node) -> Iterator[str]:
        if type(left.op) is not type(right.op) or left.op.qualified_kind != right.op.qualified_kind:
            yield _contrast("op", left.op.qualified_kind, right.op.qualified_kind)
        yield from self._attribute_differences(left.op, right.op)
        if len(left.inputs) != len(right.inputs):
            yield _contrast("number of inputs", len(left.inputs), len(right.inputs))
        for ours, theirs in zip(left.op.bodies, right.op.bodies, strict=True):
            for cause in _Comparison(ours, theirs, self._names).differences():
                yield f"in its body, {cause}"
        for a, b in zip(left.outputs, right.outputs, strict=False):
            if self._names and set(a.names) != set(b.names):
                yield _contrast("set of names", sorted(a.names), sorted(b.names))

    def _attribute_differences(self, left: Op, right: Op) -> Iterator[str]:
        if isinstance(left, Constant) and isinstance(right, Constant):
            a, b = left.weight, right.weight
            if a != b:
                same_kind = (a.dtype, a.shape) == (b.dtype, b.shape)
                yield f"the values of its {a} differ" if same_kind else _contrast("value", a, b)
            return
        ours, theirs = dict(attributes(left)), dict(attributes(right))
        for name in ours | theirs:
            if ours.get(name) != theirs.get(name):
                yield _contrast(name, *(one_line(side.get(name)) for side in (ours, theirs)))


def attributes(op: Record | Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """An op's attributes, excluding bodies. Nested attributes are flattened to dotted names."""
    pairs = zip(op.fields, op.field_values(), strict=True) if isinstance(op, Record) else op.items()
    for key, value in pairs:
        name = prefix + key
        if isinstance(value, Record | Mapping):
            yield from attributes(value, f"{name}.")
        elif isinstance(value, Fact):
            yield name, outline(value)
        elif not isinstance(value, Graph) and name not in _IGNORED_FIELDS:
            yield name, value


def one_line(value: object) -> str:
    return " ".join(line.strip() for line in repr(value).splitlines())


def _state_writes(graph: Graph) -> list[Node]:
    inner = (node for node in graph.ordered() if not isinstance(node.op, Parameter | Result))
    return [node for node in inner if node.op.effect is Effect.STATEFUL]


def _are_equal_constants(a: Tensor, b: Tensor) -> bool:
    """Compare by value, so that it does not matter whether equal constants share a node."""
    return a.weight is not None and a.weight == b.weight


def outline(fact: Fact) -> str:
    """A fact's type and shape with "?" for dynamic dims, since two models never share symbols."""
    sizes = ["..."] if fact.shape is None else [d if type(d) is int else "?" for d in fact.shape]
    return f"{fact.dtype}[{', '.join(map(str, sizes))}]"


def _contrast(what: str, first: object, second: object) -> str:
    return f"its {what} is {first} in the first, but {second} in the second"


def _label(tensor: Tensor) -> str:
    if tensor is ABSENT:
        return "absent"
    return repr(tensor.names[0]) if tensor.names else f"output {tensor.index} of {tensor.producer}"


def _place(node: Node) -> str:
    if isinstance(node.op, Parameter | Result) and node.op.name:
        return f"the {'input' if node.outputs else 'output'} {node.op.name!r}"
    names = [name for tensor in node.outputs for name in tensor.names]
    return f"{node}, which makes {names[0]!r}" if names else str(node)
