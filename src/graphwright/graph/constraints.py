"""Solving the source nodes' shape constraints to refine the facts of the model's inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from graphwright import dims
from graphwright.dims import Dim, Symbol
from graphwright.graph.facts import Fact
from graphwright.graph.model import Model
from graphwright.graph.propagation import propagate
from graphwright.graph.structure import Node

_BASE_BUDGET = 500
_ROUND_LIMIT = 8


class ConstraintSolver:
    """Applies top-level nodes' constraints to the inputs. All those nodes run, so this is sound.

    For example, a MatMul may prove two input dims equal, and a Reshape that a dim is never 0.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._pending: dict[Symbol, Dim] = {}  # substitutions that are not yet applied
        self._users: defaultdict[Symbol, set[Symbol]] = defaultdict(set)  # of each, in those
        self._found_positive = False  # a dim was proved positive since the last propagation
        self._work = 0

    def absorb(self, nodes: Iterable[Node]) -> None:
        """Collect new nodes' constraints. Propagation walks the graph, so it may be deferred."""
        self._note(nodes)
        while self._is_pending and self._work <= _BASE_BUDGET + 2 * len(self._model.graph.nodes):
            self._apply()

    def settle(self) -> None:
        for _ in range(_ROUND_LIMIT):
            if self._is_pending:
                self._apply()

    @property
    def _is_pending(self) -> bool:
        return bool(self._pending) or self._found_positive

    def _note(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            for requirement in node.requirements:
                self._model.requirements.setdefault(requirement, node.origin)
                try:
                    substitutions = requirement.given(self._pending).consequences()
                except ZeroDivisionError:
                    continue
                if not substitutions and (requirement.relation, requirement.right) == (">=", 1):
                    self._note_positive(requirement.left)
                for symbol, dim in substitutions.items():
                    self._add_substitution(symbol, dim)

    def _add_substitution(self, symbol: Symbol, dim: Dim) -> None:
        """Record it, and apply it to the pending substitutions that use the symbol."""
        self._pending[symbol] = dim
        changed = self._users.pop(symbol, set())
        for user in changed:
            self._pending[user] = dims.substitute(self._pending[user], {symbol: dim})
        for used in dims.symbols_of(dim):
            self._users[used] |= {symbol, *changed}

    def _note_positive(self, dim: Dim) -> None:
        symbols, used = self._model.graph.symbols, dims.symbols_of(dim)
        if len(used) > 1 and not any(s.derived for s in used) and not symbols.is_positive(dim):
            symbols.positive.add(dim)
            self._found_positive = True

    def _apply(self) -> None:
        graph, pending, self._pending = self._model.graph, self._pending, {}
        self._users.clear()
        stale = list(graph.nodes) if self._found_positive else []
        self._found_positive = False
        for tensor in graph.inputs:
            fact = tensor.fact
            shape = fact.shape and tuple(dims.substitute(dim, pending) for dim in fact.shape)
            if shape != fact.shape:
                tensor.fact = Fact(fact.dtype, shape, None, fact.items)
                stale += tensor.consumers
        self._work += len(graph.nodes)
        self._note(propagate(graph, stale, keep_known=True))
