"""The rewrite driver: a worklist that applies rules, merges equal nodes and removes dead ones."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

from graphwright.errors import GraphwrightError
from graphwright.graph import ABSENT, Effect, Fact, Graph, Node, Op, Tensor
from graphwright.graph.propagation import refresh
from graphwright.ops.composite import as_tensors
from graphwright.ops.opaque import Opaque
from graphwright.rewrite.observers import OBSERVERS
from graphwright.rewrite.rules import Rewriter, Rule

Trace = Counter[str]  # how often each rule fired

_REWRITES_PER_NODE = 50
_SPARE_REWRITES = 20_000


def rewrite(
    graph: Graph,
    rules: Sequence[Rule],
    *,
    only: Iterable[Node] | None = None,
    builder: Callable[[Graph], Rewriter] = Rewriter,
) -> Trace:
    """Apply the rules, in bodies too, until none fires. At each node the first match wins.

    `only` limits the worklist to those nodes, and to the nodes that their rewrites affect.
    """
    index = _RuleIndex(rules, builder)
    _Worklist(graph, index, only).run()
    return index.trace


class _RuleIndex(dict[type[Op], list[Rule]]):
    def __init__(self, rules: Sequence[Rule], builder: Callable[[Graph], Rewriter]) -> None:
        self._rules = rules
        self.builder = builder
        self.trace: Trace = Counter()

    def __missing__(self, kind: type[Op]) -> list[Rule]:
        self[kind] = [rule for rule in self._rules if rule.is_for(kind)]
        return self[kind]


class _Worklist:
    def __init__(self, graph: Graph, rules: _RuleIndex, only: Iterable[Node] | None = None) -> None:
        graph.prune()
        self._graph, self._rules = graph, rules
        self._builder = rules.builder(graph)
        self._queue = deque(graph.ordered() if only is None else only)
        self._queued = set(self._queue)
        self._stale: set[Node] = set()
        self._seen: dict[Hashable, Node] = {}
        self._rewritten_bodies: dict[Graph, list[Fact]] = {}
        self._budget = _SPARE_REWRITES + _REWRITES_PER_NODE * len(graph.nodes)
        self._recent: deque[str] = deque(maxlen=100)

    def run(self) -> None:
        while self._queue:
            node = self._queue.popleft()
            self._queued.discard(node)
            if node.graph is self._graph:
                try:
                    self._visit(node)
                except GraphwrightError as error:
                    raise error.within(node) from error.__cause__

    def _visit(self, node: Node) -> None:
        if node in self._stale:
            self._infer_again(node)
        if node.op.bodies:
            self._rewrite_bodies(node)
        elif self._merge_duplicate(node):
            return
        b = self._builder
        b.root, b.origin = node, node.origin
        op, inputs, arguments = node.op, node.inputs, node.arguments
        for rule in self._rules[type(op)]:
            outputs = rule.function(b, op, *arguments)
            if outputs is not None:
                self._count(rule)
                for observer in OBSERVERS:
                    observer.rule_fired(rule.name, node, op, inputs, as_tensors(outputs))
                self._commit(node, as_tensors(outputs))
                return
            if b.created:
                self._graph.prune(b.created)
                b.created.clear()

    def _infer_again(self, node: Node) -> None:
        self._stale.discard(node)
        for tensor in refresh(self._graph, node, keep_known=True):
            self._stale.update(tensor.consumers)
            self._push(tensor.consumers)

    def _rewrite_bodies(self, node: Node) -> None:
        for body in node.op.bodies:
            facts = [tensor.fact for tensor in body.inputs]
            if not body.failure and self._rewritten_bodies.get(body) != facts:
                self._rewritten_bodies[body] = facts
                _Worklist(body, self._rules).run()
        self._infer_again(node)

    def _merge_duplicate(self, node: Node) -> bool:
        op = node.op
        if op.effect is not Effect.PURE:
            return False
        key = op, (frozenset if op.commutative else tuple)(node.inputs)
        duplicate = self._seen.get(key)
        if duplicate is None or duplicate is node or duplicate.graph is None:
            self._seen[key] = node
            return False
        self._commit(node, duplicate.outputs)
        return True

    def _commit(self, node: Node, outputs: Sequence[Tensor]) -> None:
        b, graph = self._builder, self._graph
        if outputs is node.outputs:  # changed in place
            if not isinstance(node.op, Opaque):
                self._stale.add(node)
                self._push([node, *(user for tensor in outputs for user in tensor.consumers)])
        else:
            for old, new in zip(node.outputs, outputs, strict=True):
                if new is not old and new is not ABSENT:
                    self._replace(old, new)
        self._remove_unused([node, *b.created, *(tensor.producer for tensor in b.released)])
        # New nodes go first, so that every node is visited after its producers are rewritten.
        fresh = [new for new in b.created if new.graph is graph]
        self._queue.extendleft(reversed(fresh))
        self._queued.update(fresh)
        b.created.clear()
        b.released.clear()

    def _replace(self, old: Tensor, new: Tensor) -> None:
        fact = old.fact.sharpened_by(new.fact)
        for tensor in (old, new):
            if tensor.fact != fact:
                self._stale.update(tensor.consumers)
                self._push(tensor.consumers)
        new.fact = fact
        self._push(old.consumers)
        self._graph.replace(old, new)

    def _remove_unused(self, candidates: list[Node]) -> None:
        while candidates:
            node = candidates.pop()
            if node.graph is self._graph and node.is_unused:
                self._graph.remove(node)
                for tensor in node.inputs:
                    candidates.append(tensor.producer)
                    if len(tensor.consumers) == 1:  # many rules require a single consumer
                        self._push(tensor.consumers)

    def _push(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in self._queued:
                self._queued.add(node)
                self._queue.append(node)

    def _count(self, rule: Rule) -> None:
        self._rules.trace[rule.name] += 1
        self._recent.append(rule.name)
        self._budget -= 1
        if self._budget < 0:
            names = ", ".join(sorted(set(self._recent)))
            raise GraphwrightError(
                f"these rules keep undoing each other's work: {names}",
                "Leave one out with --skip.",
            )
