"""A model's symbol table. Each symbol gets a unique name that is a valid Python identifier."""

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
        self.positive: set[Dim] = set()  # formulas known to be > 0, which bounds cannot express

    def is_positive(self, dim: Dim) -> bool:
        return lowest(dim) > 0 or dim in self.positive

    def named(self, label: str, low: Bound = 0, high: Bound = inf) -> Dim:
        """The input dim that the source names `label`. Equal labels share one symbol."""
        if label not in self._by_label:
            self._by_label[label] = Symbol(self._identifier(label), low, high, label=label)
        return self._by_label[label].dim

    def find(self, label: str) -> Symbol | None:
        return self._by_label.get(label)

    def unnamed(self, hint: str, low: Bound = 0, high: Bound = inf) -> Dim:
        """A new input dim that is independent of all others."""
        return Symbol(self._identifier(hint), low, high).dim

    def fresh(self, hint: str, low: Dim | Bound = 0, high: Dim | Bound = inf) -> Dim:
        """A new derived symbol, for a data-dependent value."""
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
