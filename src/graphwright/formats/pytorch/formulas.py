"""Parsing sympy's text for a size, such as `Add(Symbol('s0', integer=True), Integer(1))`."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce
from math import prod
from operator import mul

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel

_SYMBOL = r"Symbol\('(?P<symbol>\w+)'[\w=, ]*\)"
_TOKEN = re.compile(
    rf"{_SYMBOL}|Integer\((?P<integer>-?\d{{1,19}})\)|(?P<function>\w+)\(|(?P<close>\))|, *"
    r"|(?P<other>[^(),]+)"
)
_LONGEST = 10_000  # characters
_MOST_TERMS = 64  # of a product or a power, once it is expanded


def symbol_name(text: str) -> str | None:
    """The name of the symbol, if the formula is nothing more."""
    match = re.fullmatch(_SYMBOL, text)
    return match["symbol"] if match else None


def parse_formula(text: str, symbol: Callable[[str], Dim]) -> Dim | None:
    """The formula over the dims that `symbol` gives. None if it is not integer arithmetic."""
    if len(text) > _LONGEST:
        return None
    calls: list[tuple[str, list[Dim | None]]] = [("", [])]
    for token in _TOKEN.finditer(text):
        match token.lastgroup:
            case "function":
                calls.append((token["function"], []))
            case "close" if len(calls) > 1:
                value = _applied(*calls.pop())
                calls[-1][1].append(value)
            case "symbol":
                calls[-1][1].append(symbol(token["symbol"]))
            case "integer":
                calls[-1][1].append(int(token["integer"]))
            case "close" | "other":
                calls[-1][1].append(None)
    match calls:
        case [("", [value])]:
            return value
    raise InvalidModel(f"the size {text[:80]!r} is not a formula")


def _applied(function: str, arguments: list[Dim | None]) -> Dim | None:
    known = [argument for argument in arguments if argument is not None]
    if len(known) < len(arguments):
        return None
    match function, known:
        case "Add", _:
            return dims.total(known)
        case "Mul", _:
            return _product(known)
        case "Pow" | "PowByNatural", [base, int(exponent)] if 0 <= exponent <= 8:
            return _product([base] * exponent)
        case "Max", [_, *_]:
            return reduce(dims.maximum, known)
        case "Min", [_, *_]:
            return reduce(dims.minimum, known)
        case "FloorDiv" | "CleanDiv", [top, bottom] if bottom != 0:
            return dims.floordiv(top, bottom)
        case "CeilDiv", [top, bottom] if bottom != 0:
            return dims.ceildiv(top, bottom)
        case "Mod" | "PythonMod", [top, bottom] if bottom != 0:
            return dims.mod(top, bottom)
        case "Identity", [value]:
            return value
    return None


def _product(factors: list[Dim]) -> Dim | None:
    """None if the product would grow too large, as nested powers would make it."""
    if prod(1 + len(str(factor)) // 8 for factor in factors) > _MOST_TERMS:
        return None
    product: Dim = reduce(mul, factors, 1)
    return product
