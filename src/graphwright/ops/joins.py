"""Facts that are true whichever way control flowed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphwright import dims
from graphwright.dims import Dim, SymbolTable
from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact


def join(a: Fact, b: Fact, merge: Callable[[Dim, Dim], Dim]) -> Fact:
    """A fact that is true of both. `merge` gives the dim that stands for two different ones."""
    if a == b:
        return a
    if DType.dynamic in (a.dtype, b.dtype):
        return Fact(b.dtype if a.dtype is DType.dynamic else a.dtype, None)
    if a.dtype is not b.dtype:
        raise InvalidModel(
            f"one value has the type {a.dtype} on one path, and {b.dtype} on another"
        )
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Fact(a.dtype, None)
    return Fact(
        a.dtype, [x if x == y else merge(x, y) for x, y in zip(a.shape, b.shape, strict=True)]
    )


def either(symbols: SymbolTable, a: Fact, b: Fact) -> Fact:
    """What an If yields."""
    return join(
        a,
        b,
        lambda x, y: symbols.fresh(
            "n", max(0, dims.lowest(dims.minimum(x, y))), dims.maximum(x, y)
        ),
    )


class Widening:
    """The facts of loop-carried values, weakened until an iteration keeps them true."""

    def __init__(self, symbols: SymbolTable, initial: Sequence[Fact]) -> None:
        self.facts = [fact.without_values() for fact in initial]
        self._symbols = symbols
        self._varying: set[Dim] = set()

    def admits(self, results: Sequence[Fact]) -> bool:
        """Are the facts true of the results too? If not, they are weakened so that they are."""
        before = self.facts
        pairs = zip(before, results, strict=True)
        self.facts = [join(fact, result.without_values(), self._vary) for fact, result in pairs]
        return self.facts == before

    def _vary(self, carried: Dim, result: Dim) -> Dim:
        if carried not in self._varying:
            carried = self._symbols.fresh("n")
            self._varying.add(carried)
        return carried
