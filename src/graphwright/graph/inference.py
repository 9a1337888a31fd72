"""Type, shape and value inference for one node."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from math import inf, isinf, prod

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Expr, Relation, Requirement, SymbolTable
from graphwright.errors import InvalidModel, RankUnknown, Unsupported
from graphwright.graph.dtypes import DType
from graphwright.graph.exactness import is_exact_in, magnitude
from graphwright.graph.facts import VALUE_LIMIT, Element, Fact, Shape, format_shape
from graphwright.graph.op import Effect, Op

RANK_LIMIT = 32
_COMPLEXITY_LIMIT = 64  # a larger formula becomes a fresh symbol
_SMALL_DIM = 16
_UNKNOWN_VALUE_LIMIT = 8  # an integer tensor up to this size gets a symbol for each unknown element


class Inference:
    """The context of an op's `infer`: creates symbols and records constraints.

    In each method, `what` describes the checked quantity for the error message.
    """

    __slots__ = ("requirements", "symbols")

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols = symbols
        self.requirements: list[Requirement] = []

    def fresh(self, at_least: Dim = 0, at_most: Dim | None = None) -> Dim:
        """A new symbol for a data-dependent size."""
        return self.symbols.fresh("n", at_least, inf if at_most is None else at_most)

    def fresh_shape(self, rank: int) -> Shape:
        return tuple(self.fresh() for _ in range(rank))

    def require(self, left: Dim, relation: Relation, right: Dim, what: str) -> None:
        """Record a constraint. The op must fail without it, as the whole model may assume it."""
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
        return min(a, b, key=_simplest_first)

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
        """NumPy broadcasting. Two dims are constrained to be equal only if neither can be 1."""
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
        """The elements of an integer vector. Unknown elements become new unbounded symbols."""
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
        """Use a tensor element as a dim, with the constraint that it is not negative."""
        if dims.lowest(entry) >= 0:
            return entry
        self.require(entry, ">=", 0, what)
        derived = any(symbol.derived for symbol in dims.symbols_of(entry))
        return dims.maximum(entry, 0) if derived else entry


def infer(ctx: Inference, op: Op, inputs: Sequence[Fact | None]) -> Sequence[Fact]:
    """Run the op's `infer`, then the steps common to all ops: value propagation and limits."""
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
    """Give new symbols to a small tensor's unknown integers, and to overly complex formulas."""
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
    """Add values to the output facts where possible. Every input must have values."""
    if not _can_track_values(op, inputs, facts):
        return facts
    if all(fact is None or fact.is_concrete for fact in inputs):
        return _evaluated(op, inputs, facts)
    result = op.infer_values(*inputs)
    if result is None:
        return facts
    arrays = result if type(result) is tuple else (result,)
    return [_with_elements(fact, array) for fact, array in zip(facts, arrays, strict=True)]


def _can_track_values(op: Op, inputs: Sequence[Fact | None], facts: Sequence[Fact]) -> bool:
    """Whether the op may be folded, and all its outputs are small, static and real."""
    if op.bodies or op.costly or op.effect is not Effect.PURE:
        return False
    for fact in facts:
        shape = fact.static_shape
        if not fact.dtype.is_real or shape is None or prod(shape) > VALUE_LIMIT:
            return False
    return not op.decompresses(*inputs)


def _evaluated(op: Op, inputs: Sequence[Fact | None], facts: Sequence[Fact]) -> Sequence[Fact]:
    """The output facts from evaluating the op on constants, or `facts` if that is not feasible."""
    try:
        if all(fact.size == 0 for fact in facts):  # its other dims, and so its steps, may be huge
            return [Fact.of(np.empty(fact.static_shape or 0, fact.dtype.numpy)) for fact in facts]
        with np.errstate(all="ignore"):
            result = op.evaluate_if_cheap(*inputs)
        if result is None:
            return facts
    except Unsupported:
        return facts
    except (IndexError, ValueError) as error:
        raise InvalidModel(f"it fails on its constant inputs: {error}") from error
    return [Fact.of(np.asarray(a)) for a in (result if type(result) is tuple else (result,))]


def _with_elements(fact: Fact, elements: object) -> Fact:
    """The fact with symbolic values. A float tensor gets them only if none would be rounded."""
    values = tuple(np.asarray(elements, object).ravel().tolist())
    if fact.dtype.is_integral:  # an element that may overflow is unknown
        values = tuple(v if v is not None and _fits(v, fact.dtype) else None for v in values)
    elif not all(v is not None and is_exact_in(fact.dtype, v) for v in values):
        return fact
    return Fact(fact.dtype, fact.shape, values)


def _fits(value: Dim, dtype: DType) -> bool:
    """Whether a value is in the type's range.

    A formula of unbounded dims is assumed to fit in 32 bits, unless even small dims overflow it.
    """
    (low, high), least, most = dtype.limits, dims.lowest(value), dims.highest(value)
    if low <= least and most <= high:
        return True
    if dtype.bits < 32 or least < low == 0:
        return False
    return (isinf(least) or isinf(most)) and magnitude(value, _SMALL_DIM) <= high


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


def _simplest_first(dim: Dim) -> tuple[bool, int]:
    if isinstance(dim, Expr):
        return any(symbol.derived for symbol in dim.symbols), dim.complexity
    return False, 0
