"""The symbols of one model, each with a name of its own that Python can evaluate."""

from __future__ import annotations

import re
from collections import Counter
from keyword import iskeyword
from math import inf

from graphwright.dims.bounds import highest, lowest
from graphwright.dims.expr import Bound, Dim, Expr, Symbol


class SymbolTable:
    def __init__(self) -> None:
        self._by_label: dict[str, Symbol] = {}
        self._taken = {"min", "max"}
        self._suffixes: Counter[str] = Counter()
        self.positive: set[Dim] = set()  # sums that valid inputs keep above 0, as no bound can say

    def is_positive(self, dim: Dim) -> bool:
        return lowest(dim) > 0 or dim in self.positive

    def named(self, label: str, low: Bound = 0, high: Bound = inf) -> Dim:
        """The input size that the source calls `label`. One label is one symbol."""
        if label not in self._by_label:
            self._by_label[label] = Symbol(self._identifier(label), low, high, label=label)
        return self._by_label[label].dim

    def find(self, label: str) -> Symbol | None:
        return self._by_label.get(label)

    def unnamed(self, hint: str, low: Bound = 0, high: Bound = inf) -> Dim:
        """An input size that is tied to no other."""
        return Symbol(self._identifier(hint), low, high).dim

    def fresh(self, hint: str, low: Dim | Bound = 0, high: Dim | Bound = inf) -> Dim:
        """A number that depends on data."""
        return Symbol(
            self._numbered(hint),
            lowest(low) if isinstance(low, Expr) else low,
            highest(high) if isinstance(high, Expr) else high,
            derived=True,
            at_most=high if isinstance(high, Expr) else None,
        ).dim

    def _identifier(self, text: str) -> str:
        name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")
        if not name.isidentifier() or iskeyword(name):
            name = f"dim_{name}".rstrip("_")
        if name in self._taken:
            return self._numbered(f"{name}_")
        self._taken.add(name)
        return name

    def _numbered(self, stem: str) -> str:
        while True:
            self._suffixes[stem] += 1
            name = f"{stem}{self._suffixes[stem]}"
            if name not in self._taken:
                self._taken.add(name)
                return name
