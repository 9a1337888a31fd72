"""The algebra of symbolic sizes. It does not depend on graphs.

A `Dim` is a plain `int` or an interned `Expr`. So `a == b` means "the same formula", which proves
equality, while `a != b` proves nothing. To compare values, use `equal`, `at_most` and the like,
which return True, False or None for "unknown".
"""

from graphwright.dims.algebra import (
    broadcast,
    ceildiv,
    exact_quotient,
    floordiv,
    maximum,
    minimum,
    mod,
    nonzero_or,
    substitute,
)
from graphwright.dims.bounds import (
    at_least,
    at_most,
    differ,
    equal,
    highest,
    less,
    lowest,
)
from graphwright.dims.expr import Dim, Expr, Symbol, symbols_of, total
from graphwright.dims.requirements import Relation, Requirement
from graphwright.dims.symbols import SymbolTable

__all__ = [
    "Dim",
    "Expr",
    "Relation",
    "Requirement",
    "Symbol",
    "SymbolTable",
    "at_least",
    "at_most",
    "broadcast",
    "ceildiv",
    "differ",
    "equal",
    "exact_quotient",
    "floordiv",
    "highest",
    "less",
    "lowest",
    "maximum",
    "minimum",
    "mod",
    "nonzero_or",
    "substitute",
    "symbols_of",
    "total",
]
