"""Finding the facts of one node's outputs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from math import inf, isinf, prod

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Expr, Relation, Requirement, SymbolTable
from graphwright.errors import InvalidModel, RankUnknown, Unsupported
from graphwright.graph.dtypes import DType
from graphwright.graph.facts import VALUE_LIMIT, Element, Fact, Shape, format_shape
from graphwright.graph.op import Effect, Op

RANK_LIMIT = 32
_COMPLEXITY_LIMIT = 64  # a larger formula becomes a fresh symbol
_UNKNOWN_VALUE_LIMIT = 8  # an integer tensor up to this size gets a symbol for each unknown element


class Inference:
    """What an op's `infer` can ask for and require. `what` names a thing in an error."""

    __slots__ = ("requirements", "symbols")

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.requirements: list[Requirement] = []

    def fresh(self, at_least: Dim = 0, at_most: Dim | None = None) -> Dim:
        """A size that depends on data."""
        return self.symbols.fresh("n", at_least, inf if at_most is None else at_most)

    def fresh_shape(self, rank: int) -> Shape:
        return tuple(self.fresh() for _ in range(rank))

    def require(self, left: Dim, relation: Relation, right: Dim, what: str) -> None:
        """Only for what makes the op fail: the whole model is simplified on the strength of it."""
        requirement = Requirement(left, relation, right)
        holds = requirement.holds()
        if holds is False:
            raise InvalidModel(f"{what}: it is not true that {requirement}")
        if holds is None:
            self.requirements.append(requirement)

    def same(self, a: Dim, b: Dim, what: str) -> Dim:
        """Require two dims to be equal, and return the simpler."""
        if a == b:
            return a
        if dims.differ(a, b):
            raise InvalidModel(f"{what} must be equal, but are {a} and {b}")
        self.require(a, "==", b, what)
        return min(a, b, key=_awkwardness)

    def same_shape(self, a: Shape, b: Shape, what: str) -> Shape:
        if len(a) != len(b):
            raise InvalidModel(f"{what} must be equal: {format_shape(a)} and {format_shape(b)}")
        return tuple(self.same(x, y, what) for x, y in zip(a, b, strict=True))

    def same_type(self, *facts: Fact) -> DType:
        dtype = facts[0].dtype
        for fact in facts:
            if dtype is not fact.dtype and fact.dtype is not DType.dynamic:
                if dtype is not DType.dynamic:
                    raise InvalidModel(f"the inputs' types must be equal: {dtype} and {fact.dtype}")
                dtype = fact.dtype
        return dtype

    def ranked(self, fact: Fact, rank: int, what: str) -> Shape:
        """The shape of an input that must have this rank."""
        if fact.shape is None:
            return self.fresh_shape(rank)
        if len(fact.shape) != rank:
            raise InvalidModel(f"{what} must have rank {rank}, but is {fact}")
        return fact.shape

    def broadcast(self, *shapes: Shape) -> Shape:
        """NumPy's broadcasting. It requires no equality, since either side may be 1."""
        result = shapes[0]
        for shape in shapes[1:]:
            if shape == result or not shape:
                continue
            merged = []
            for a, b in zip_longest(reversed(result), reversed(shape), fillvalue=1):
                if a == b or b == 1 or a == 1:
                    merged.append(b if a == 1 else a)
                elif dims.differ(a, 1) and dims.differ(b, 1):
                    what = f"to broadcast {format_shape(result)} with {format_shape(shape)}, sizes"
                    merged.append(self.same(a, b, what))
                else:
                    merged.append(dims.broadcast(a, b))
            result = tuple(reversed(merged))
        return result

    def entries(self, vector: Fact, length: int | None = None) -> Shape:
        """The elements of an integer vector. One that is unknown is a symbol of either sign."""
        if vector.entries is not None:
            if length not in (None, len(vector.entries)):
                raise InvalidModel(f"expected {length} values, but got {vector}")
            return vector.entries
        count = vector.size if length is None else length
        if not isinstance(count, int):
            raise RankUnknown
        if count > VALUE_LIMIT * VALUE_LIMIT:
            raise Unsupported(f"{vector} is too long to be a list of sizes")
        return tuple(self.symbols.fresh("v", -inf, inf) for _ in range(count))

    def size_from(self, entry: Dim, what: str) -> Dim:
        """An element of a tensor as a size, which it can only be if it is not negative."""
        if dims.lowest(entry) >= 0:
            return entry
        self.require(entry, ">=", 0, what)
        derived = any(symbol.derived for symbol in dims.symbols_of(entry))
        return dims.maximum(entry, 0) if derived else entry


def infer(ctx: Inference, op: Op, inputs: Sequence[Fact | None]) -> Sequence[Fact]:
    """The op's own inference, then what is common to all ops: values and limits."""
    try:
        result = op.infer(ctx, *inputs)
    except RankUnknown:
        return [Fact(dtype, None) for dtype in op.output_types(*inputs)]
    facts = (result,) if isinstance(result, Fact) else result
    for fact in inputs:
        if fact is not None and fact.values is None:
            break
    else:
        if inputs and facts and facts[0].values is None:
            facts = _with_values(op, inputs, facts)
    return [completed(ctx.symbols, fact) for fact in facts]


def completed(symbols: SymbolTable, fact: Fact) -> Fact:
    """The fact with symbols for its unknown integers, and for formulas that grew too large."""
    shape, values, dtype = fact.shape, fact.values, fact.dtype
    if shape is None:
        return fact
    if len(shape) > RANK_LIMIT:
        raise Unsupported(f"a tensor has rank {len(shape)}; the limit is {RANK_LIMIT}")
    if Expr in map(type, shape):
        for dim in shape:
            if isinstance(dim, Expr) and dim.complexity > _COMPLEXITY_LIMIT:
                return Fact(dtype, [_capped(symbols, dim) for dim in shape], None, fact.items)
        return fact
    if not dtype.is_integral:
        return fact
    if values is not None:
        if all(type(value) is int for value in values):
            return fact
        return Fact(dtype, shape, tuple(_entry(symbols, value, dtype) for value in values))
    size = fact.size
    if isinstance(size, int) and size <= _UNKNOWN_VALUE_LIMIT:
        return Fact(dtype, shape, tuple(_entry(symbols, None, dtype) for _ in range(size)))
    return fact


def _with_values(op: Op, inputs: Sequence[Fact | None], facts: Sequence[Fact]) -> Sequence[Fact]:
    shapes = [fact.static_shape for fact in facts]
    if (
        op.bodies
        or op.effect is not Effect.PURE
        or not all(fact.dtype.is_real for fact in facts)
        or any(shape is None or prod(shape) > VALUE_LIMIT for shape in shapes)
        or op.decompresses(*inputs)
    ):
        return facts
    if all(fact is None or fact.is_concrete for fact in inputs):
        try:
            with np.errstate(all="ignore"):
                result = op.evaluate(*[None if fact is None else fact.array for fact in inputs])
        except Unsupported:
            return facts
        except (IndexError, ValueError) as error:
            raise InvalidModel(f"it fails on its constant inputs: {error}") from error
        return [Fact.of(np.asarray(a)) for a in (result if type(result) is tuple else (result,))]
    result = op.infer_values(*inputs)
    if result is None:
        return facts
    known = []
    for fact, array in zip(facts, result if type(result) is tuple else (result,), strict=True):
        values = tuple(np.asarray(array, object).ravel().tolist())
        if fact.dtype.is_integral:  # what has wrapped around is not known
            values = tuple(v if v is not None and _fits(v, fact.dtype) else None for v in values)
        elif None in values:
            known.append(fact)
            continue
        known.append(Fact(fact.dtype, fact.shape, values))
    return known


def _fits(value: Dim, dtype: DType) -> bool:
    """A formula of unbounded sizes is taken to fit a signed type of 32 bits or more."""
    (low, high), least, most = dtype.limits, dims.lowest(value), dims.highest(value)
    wide = dtype.bits >= 32
    return (least >= low or (wide and isinf(least) and low < 0)) and (
        most <= high or (wide and isinf(most))
    )


def _entry(symbols: SymbolTable, value: Element | None, dtype: DType) -> Element:
    if value is None:
        return symbols.fresh("v", *dtype.limits)
    if isinstance(value, Expr):
        return _capped(symbols, value, floor=-inf)
    return int(value)  # type: ignore[arg-type]


def _capped(symbols: SymbolTable, dim: Dim, floor: float = 0) -> Dim:
    if isinstance(dim, Expr) and dim.complexity > _COMPLEXITY_LIMIT:
        return symbols.fresh("n", max(floor, dims.lowest(dim)), dims.highest(dim))
    return dim


def _awkwardness(dim: Dim) -> tuple[bool, int]:
    if isinstance(dim, Expr):
        return any(symbol.derived for symbol in dim.symbols), dim.complexity
    return False, 0
