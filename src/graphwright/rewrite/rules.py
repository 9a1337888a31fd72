"""Rewrite rules, and the builder that they use."""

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
    """The builder passed to a rule. Nodes that the rule builds but does not use are removed."""

    root: Node  # the node that the rule is being tried on

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.released: list[Tensor] = []

    def become(self, op: Op, *inputs: Tensor | None) -> Sequence[Tensor]:
        """Replace the root's op and inputs in place, and return its outputs, which stay equal."""
        self.released += self.root.inputs
        self.root.op = op
        self.root.rewire(self.operands(inputs))
        return self.root.outputs


class Rule:
    """A rewrite: `function(b, op, *inputs)` returns tensors equal to the node's outputs, or None.

    The driver moves the old outputs' consumers and names to those tensors. A rule must be correct
    for every input that the model accepts, so it fires only when its conditions are proven.

    Each root is an op class, or the class name of a built-in op, which avoids importing its module.
    A fusion names the op that it `makes`, and is disabled for a target that lacks that op. `--skip`
    accepts a rule's `group` as well as its name.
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
        return not _with_names(kind.counts_as).isdisjoint(self.roots)

    def __repr__(self) -> str:
        return f"<rule {self.name}>"


@cache
def _with_names(kinds: frozenset[type]) -> frozenset[type | str]:
    """The classes, plus the names of those that are built-in ops."""
    return kinds | {kind.__name__ for kind in kinds if kind.__module__.startswith(_OPS)}


def rule(
    *roots: type[Op] | str, makes: type[Op] | None = None
) -> Callable[[Callable[..., Replacement]], Rule]:
    """Make a rule, which is tried on each node whose op is one of `roots`, or conforms to one."""
    return lambda function: Rule(roots, function, makes)


def deferred_rules(module: str, group: str, **roots: str) -> list[Rule]:
    """Lazy rules: `module` is imported only when a node matches the root op of one of them."""

    def deferred(name: str, root: str) -> Rule:
        def function(*arguments: object) -> Replacement:
            loaded: Rule = getattr(import_module(module), name)
            return loaded.function(*arguments)

        function.__name__, function.__module__ = name, module
        return Rule((root,), function, group=group)

    return [deferred(name, root) for name, root in roots.items()]
