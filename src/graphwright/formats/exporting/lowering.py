"""Lowering: replacing each of our ops with ops of the target format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from graphwright.errors import Unsupported
from graphwright.formats.exporting.marks import is_sealed
from graphwright.formats.registry import Registry
from graphwright.graph import Constant, DType, Graph, Node, Op, Parameter, Result, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.opaque import UNKNOWN_OP, Opaque
from graphwright.passes.folding import fold_constants
from graphwright.rewrite import Replacement, Rewriter, rewrite, rule

W = TypeVar("W", bound=Rewriter)
Lowerer: TypeAlias = Callable[..., Replacement]
"""An op's writer, called like a rule: `(b, op, *inputs)`. Core ops it builds are lowered too.

It returns None to have a composite decomposed, and raises Unsupported to reject the node.
"""
Patch: TypeAlias = Callable[[Rewriter, Replacement], Replacement]
"""Applies workarounds to what a writer built, and returns the outputs to use."""


class Lowerers(Registry[type[Op], Lowerer]):
    """A format's table of writers, by op class."""

    def __init__(self, package: str) -> None:
        super().__init__(package, lambda kind: f"{kind.dialect}.{kind.__name__}".lstrip("."))

    def register(self, *kinds: type[Op]) -> Callable[[Lowerer], Lowerer]:
        def add(function: Lowerer) -> Lowerer:
            for kind in kinds:
                self.add(kind, function)
            return function

        return add


def lower(
    graph: Graph,
    format_name: str,
    find: Callable[[type[Op]], Lowerer | None],
    builder: Callable[[Graph], W],
    patch: Patch | None = None,
) -> None:
    """Lower the graph in place. Raises one error that lists every unsupported op."""
    refused: dict[Node, str] = {}

    @rule(Op)
    def to_format(b: W, op: Op, *inputs: Tensor | None) -> Replacement:
        if isinstance(op, Constant | Parameter | Result | Opaque):
            return None
        lowerer = find(type(op))
        try:
            outputs = lowerer(b, op, *inputs) if lowerer else None
            if outputs is None and isinstance(op, Composite):  # built or sealed since legalising
                outputs = op.decompose(b, *inputs)
        except Unsupported as error:
            refused[b.root] = error.one_line
            return None
        return patch(b, outputs) if patch and outputs is not None else outputs

    rewrite(graph, [_fold_unsealed, to_format], builder=builder)
    left = [
        (node, refused.get(node) or getattr(node.op, "reason", "") or "the format has no such op")
        for node in graph.walk()
        if not isinstance(node.op, Constant | Parameter | Result)
        and not (isinstance(node.op, Opaque) and node.op.format == format_name)
    ]
    if left:
        raise _refusal(format_name, left)


@rule(Op)
def _fold_unsealed(b: Rewriter, op: Op, *inputs: Tensor | None) -> Replacement:
    return None if is_sealed(b.root) else fold_constants.function(b, op, *inputs)


def _refusal(format_name: str, left: list[tuple[Node, str]]) -> Unsupported:
    # A consumer of an untyped tensor may have failed only because its producer is unknown.
    def is_secondary(node: Node) -> bool:
        untyped = any(t is not None and t.dtype is DType.dynamic for t in node.arguments)
        return untyped and getattr(node.op, "reason", "") != UNKNOWN_OP

    causes = [(node, reason) for node, reason in left if not is_secondary(node)] or left
    keys = [(node.origin.kind if node.origin else node.op.kind, reason) for node, reason in causes]
    first = {key: node for key, (node, _) in reversed(list(zip(keys, causes, strict=True)))}
    lines = []
    for key, count in Counter(keys).items():
        origin = first[key].origin
        place = f" at {origin.name!r}" if origin else ""
        more = f" and {count - 1} more" if count > 1 else ""
        lines.append(f"  {key[0]}{place}{more}: {key[1]}")
    return Unsupported(
        "\n".join([f"these ops cannot be written as {format_name}:", *lines]),
        "Cut them away with --input or --output, or add them with --extension.",
    )
