"""What a rule is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import TypeAlias

from graphwright.graph import Graph, Node, Op, Tensor
from graphwright.ops.builder import Builder

Replacement: TypeAlias = Tensor | Sequence[Tensor] | None

_OPS = "graphwright.ops."


class Rewriter(Builder):
    """The builder that a rule is given. What a rule builds and does not return is removed."""

    root: Node  # the node that the rule was asked about

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.released: list[Tensor] = []

    def become(self, op: Op, *inputs: Tensor | None) -> Sequence[Tensor]:
        """Change the root in place, to compute the same outputs another way. Return the result."""
        self.released += self.root.inputs
        self.root.op = op
        self.root.rewire(self.operands(inputs))
        return self.root.outputs


class Rule:
    """`function(b, op, *inputs)` returns tensors that equal the node's outputs, or None.

    The driver moves consumers and names to them. So a rule must be right for every input that the
    model accepts: it fires on proof only.

    A root is an op class, or the name of one of ours whose module need not be imported yet. A
    fusion names the op that it `makes`, and is left out for a target that lacks that op. `--skip`
    takes the name of a rule's `group` as well as its own.
    """

    def __init__(
        self,
        roots: tuple[type[Op] | str, ...],
        function: Callable[..., Replacement],
        makes: type[Op] | None = None,
        group: str | None = None,
    ) -> None:
        self.roots = roots
        self.makes = makes
        self.function = function
        self.name = function.__name__.strip("_").replace("_", "-")
        self.group = group or self.name

    def is_for(self, kind: type[Op]) -> bool:
        return not _lineage(kind).isdisjoint(self.roots)

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


@cache
def _lineage(kind: type[Op]) -> frozenset[type | str]:
    """An op's class and its bases, and the names of those that are ours."""
    ours = (base.__name__ for base in kind.__mro__ if base.__module__.startswith(_OPS))
    return frozenset([*kind.__mro__, *ours])


def rule(
    *roots: type[Op] | str, makes: type[Op] | None = None
) -> Callable[[Callable[..., Replacement]], Rule]:
    """Make a rule, which is tried on each node whose op is one of `roots` or a subclass."""
    return lambda function: Rule(roots, function, makes)


def deferred_rules(module: str, group: str, **roots: str) -> list[Rule]:
    """The named rules of a module, which is imported only when a node has one of their roots."""

    def deferred(name: str, root: str) -> Rule:
        def function(*arguments: object) -> Replacement:
            loaded: Rule = getattr(import_module(module), name)
            return loaded.function(*arguments)

        function.__name__, function.__module__ = name, module
        return Rule((root,), function, group=group)

    return [deferred(name, root) for name, root in roots.items()]
