"""Arithmetic on sizes whose result may be negative.

OpenVINO infers bounds for what follows from sizes, and gives the bounds [0, ∞) to any sum, product
or quotient of a size that has no upper bound. That does no harm to further arithmetic, or to a
Maximum. So each op that would draw a conclusion from the lower bound is spelled with those.
Finite bounds are only loose, and so may be negative for what never is.
"""

from __future__ import annotations

from math import isinf

from graphwright import dims
from graphwright.dims import Dim
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import upstream
from graphwright.ops import elementwise as ops
from graphwright.ops.activations import Clamp
from graphwright.ops.reductions import ReduceMax, ReduceMin, Reduction
from graphwright.ops.shape import Expand, Rearrangement, ShapeOf, Size, Tile
from graphwright.ops.slicing import Pad, Slice
from graphwright.ops.support.known import crops_within, is_never_negative
from graphwright.rewrite import Replacement

_SEARCH_LIMIT = 256  # tensors


@workaround(
    *(ops.Abs, ops.Minimum, ops.Equal, ops.Mod, Clamp, ReduceMin),
    fault="Takes arithmetic on dynamic sizes never to be negative, so that it drops an Abs, and "
    "folds a comparison or a minimum",
    remedy="The op in terms of differences and maxima",
    when="An operand follows from sizes alone, and may be negative",
)
def negative_size(b: Patcher, op: Op, *operands: Tensor) -> Replacement:
    if not any(_is_misjudged(b, x) for x in operands):
        return None
    match op, operands:
        case ops.Abs(), [x]:
            return b.maximum(b.maximum(x, 0), b.sub(0, x))  # the 0 is for the lower bound
        case ops.Minimum(), [x, y]:
            return _minimum(b, x, y)
        case ops.Equal(), [x, y] if not any(map(is_never_negative, operands)):
            return b.equal(b.sub(x, y), 0) if x.dtype.is_integer else _not_unequal(b, x, y)
        case ops.Mod(), [x, y] if x.dtype.is_integer:
            return b.sub(x, b.mul(b.div(x, y), y))
        case Clamp() as clamp, [x] if clamp.low < 0:
            low, high = clamp.bounds(x.dtype)
            x = x if low is None else b.maximum(x, low)
            return x if high is None else _minimum(b, x, b.constant(high, x.dtype))
        case ReduceMin(axes, keep_dims), [x] if 0 not in x.dims:
            return b.sub(0, b(ReduceMax(axes, keep_dims), b.sub(0, x)))
    return None


def _minimum(b: Patcher, x: Tensor, y: Tensor) -> Tensor:
    return b.sub(0, b.maximum(b.sub(0, x), b.sub(0, y)))


def _not_unequal(b: Patcher, x: Tensor, y: Tensor) -> Tensor:
    """Equal infinities have no difference. OpenVINO infers nothing of NotEqual."""
    return b(ops.Not(), b(ops.NotEqual(), x, y))


@workaround(
    Pad,
    fault="Takes pads that follow from dynamic sizes never to crop, and fails on a shorter result",
    remedy="A Slice, then a Pad that only grows",
    when="Such a pad may be negative, on an axis that would otherwise not be empty",
)
def pad_by_negative_size(
    b: Patcher, op: Pad, x: Tensor, before: Tensor, after: Tensor, *value: Tensor
) -> Replacement:
    if not (_is_misjudged(b, before) or _is_misjudged(b, after)):
        return None
    if op.mode == "constant" and not crops_within(x, before, after):
        return None  # `pad-that-crops` takes it apart in the other order
    firsts, lasts, sizes = before.fact.entries, after.fact.entries, declared_shape(b.model, x)
    if firsts and lasts and sizes and not any(map(_seems_longer, sizes, firsts, lasts)):
        return None
    starts, surplus = (b.maximum(b.sub(0, amounts), 0) for amounts in (before, after))
    crop = Slice(tuple(range(x.rank)), (1,) * x.rank)
    kept = b(crop, x, starts, b.sub(b.shape_of(x), surplus))
    return b(op, kept, b.maximum(before, 0), b.maximum(after, 0), *value)


def _seems_longer(size: Dim, *amounts: Dim) -> bool:
    """Whether OpenVINO may infer too high a lower bound for the padded axis."""
    may_crop = any(not isinstance(n, int) and dims.lowest(n) < 0 for n in amounts)
    return may_crop and any(dims.lowest(n) > 0 for n in (size, *amounts))


@workaround(
    Slice,
    fault="Takes a bound that follows from dynamic sizes never to be negative, and fails on a "
    "backward slice that it makes empty or whole",
    remedy="A Select of the bound, of which nothing is inferred",
    when="A step is negative, and such a bound may be too",
)
def backward_slice_by_size(b: Patcher, op: Slice, x: Tensor, *bounds: Tensor) -> Replacement:
    if min(op.steps, default=1) > 0 or not any(_is_misjudged(b, n) for n in bounds):
        return None
    return b(op, x, *(_hidden(b, n) if _is_misjudged(b, n) else n for n in bounds))


def _hidden(b: Patcher, x: Tensor) -> Tensor:
    return b.sealed(ops.Select(), b.sealed(ops.Less(), *b.alike(x, 0)), x, b.maximum(x, 0))


@workaround(
    *(Expand, Tile, "Resize"),
    fault="Refuses a shape if the bounds that it infers allow a negative size, as for `n - 1`",
    remedy="A Maximum of the shape with 0",
    when="A size is a difference of dims that have upper bounds",
)
def negative_lower_bound(
    b: Patcher, op: Op, x: Tensor, sizes: Tensor, *rest: Tensor | None
) -> Replacement:
    formulas = (n for n in sizes.fact.entries or () if isinstance(n, dims.Expr) and not n.symbol)
    if all(isinf(dims.highest(n)) for n in formulas) or not _follows_from_sizes(sizes):
        return None
    if not any(map(_makes_sign, upstream(sizes, _has_bounds, _SEARCH_LIMIT))):
        return None
    return b(op, x, b.maximum(sizes, 0), *rest)


def _is_misjudged(b: Patcher, x: Tensor) -> bool:
    if x.dtype.is_unsigned or x.dtype is DType.boolean or not _follows_from_sizes(x):
        return False
    is_static = all(isinstance(size, int) for size in declared_shape(b.model, x))
    return is_static and _may_be_negative(x)


def _follows_from_sizes(x: Tensor) -> bool:
    reads_size = False
    for source in upstream(x, _has_bounds, _SEARCH_LIMIT):
        if isinstance(source.op, ShapeOf | Size):
            reads_size = True
        elif not (source.weight or _has_bounds(source.producer)):
            return False
    return reads_size


def _has_bounds(node: Node) -> bool:
    return isinstance(node.op, ops.Elementwise | Rearrangement | Reduction)


def _may_be_negative(x: Tensor) -> bool:
    """Inference knows the values of few tensors, so this looks for what can make a sign."""

    def is_undecided(node: Node) -> bool:
        return _has_bounds(node) and not all(map(is_never_negative, node.outputs))

    sources = upstream(x, is_undecided, _SEARCH_LIMIT)
    return any(_makes_sign(source) and not is_never_negative(source) for source in sources)


def _makes_sign(x: Tensor) -> bool:
    if x.weight:
        return not is_never_negative(x)
    return isinstance(x.op, ops.Subtract | ops.Negative | ops.Log)
