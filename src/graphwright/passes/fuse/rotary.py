"""Fusing rotary embeddings. Exporters rotate the whole vector, or each member of the pairs."""

from __future__ import annotations

from collections.abc import Iterator

from graphwright.graph import Op, Tensor
from graphwright.ops.attention import RotaryEmbedding
from graphwright.ops.elementwise import Add, Multiply, Negative, Subtract
from graphwright.ops.shape import Reshaping
from graphwright.ops.slicing import Concat, Gather, Slice, Split
from graphwright.passes.fuse.guards import fits_attributes, is_rounded_nearby
from graphwright.passes.matching import either_order, is_private, same_shape, scalar_of
from graphwright.rewrite import Replacement, Rewriter, rule


@rule(Add, makes=RotaryEmbedding)
def fuse_rotary_embedding(b: Rewriter, op: Op, *terms: Tensor) -> Replacement:
    """`x * cos + turned(x) * sin`, where each pair (p, q) of `x` is turned into (-q, p)."""
    for straight, across in either_order(*terms):
        for turned, sin in _factors(across):
            if found := _turned_halves(turned) or _turned_neighbours(turned):
                x, interleaved = found
                cos = _other_factor(straight, x)
                if cos and _have_one_width(x, cos, sin):
                    return _fused(b, RotaryEmbedding(interleaved, per_element=True), x, cos, sin)
    return None


@rule(Concat, makes=RotaryEmbedding)
def fuse_rotated_halves(b: Rewriter, op: Concat, *parts: Tensor) -> Replacement:
    """`p * cos - q * sin` and `q * cos + p * sin` for the halves of `x`, and maybe its rest."""
    if len(parts) not in (2, 3) or not _joins_last_axis(b.root.output):
        return None
    first, second, *rest = parts
    if not isinstance(first.op, Subtract) or not isinstance(second.op, Add):
        return None
    for p, cos in _factors(first.operands[0]):
        for q, sin in _factors(first.operands[1]):
            x, sums = _whole_of(p, q, *rest), either_order(*second.operands)
            tables = [(_other_factor(left, q), _other_factor(right, p)) for left, right in sums]
            if x and (cos, sin) in tables and _have_one_width(p, q, cos, sin):
                return _fused(b, RotaryEmbedding(), x, cos, sin)
    return None


@rule(Concat, makes=RotaryEmbedding)
def fuse_partial_rotation(b: Rewriter, op: Concat, *parts: Tensor) -> Replacement:
    """The op passes on what its tables do not cover, so that need not be cut off and joined."""
    match parts:
        case [Tensor(RotaryEmbedding() as rotary, [head, cos, sin]) as rotated, rest]:
            x = _whole_of(head, rest) if _joins_last_axis(b.root.output) else None
            return b(rotary, x, cos, sin) if x and rotated.has_one_consumer else None
    return None


def _fused(b: Rewriter, op: RotaryEmbedding, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor | None:
    y = b.root.output
    if not same_shape(x, y) or x.rank not in (3, 4) or not fits_attributes(x):
        return None
    if not is_private(y, {x, cos, sin}) or is_rounded_nearby(y):
        return None
    rotated = b(op, *(b.unsqueeze(t, *range(4 - t.rank)) for t in (x, cos, sin)))
    return b.squeeze(rotated, *range(4 - x.rank))


def _have_one_width(*tensors: Tensor) -> bool:
    return all(x.shape for x in tensors) and len({x.dims[-1] for x in tensors}) == 1


def _factors(product: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    if isinstance(product.op, Multiply):
        yield from either_order(*product.operands)


def _other_factor(product: Tensor, x: Tensor) -> Tensor | None:
    return next((other for factor, other in _factors(product) if factor is x), None)


def _negated(y: Tensor) -> Tensor | None:
    if isinstance(y.op, Negative):
        return y.operands[0]
    return next((x for x, sign in _factors(y) if scalar_of(sign) == -1 and same_shape(x, y)), None)


def _joins_last_axis(y: Tensor) -> bool:
    return isinstance(y.op, Concat) and y.shape is not None and y.op.axis in (-1, y.rank - 1)


def _turned_halves(y: Tensor) -> tuple[Tensor, bool] | None:
    """`(x, False)`, if `y` is x's second half, negated, and then its first."""
    if not _joins_last_axis(y) or len(y.operands) != 2 or not same_shape(*y.operands):
        return None
    second = _negated(y.operands[0])
    x = second and _whole_of(y.operands[1], second)
    return (x, False) if x else None


def _turned_neighbours(y: Tensor) -> tuple[Tensor, bool] | None:
    """`(x, True)`, if `y` stacks x's odd elements, negated, with its even ones."""
    stack = y.operands[0] if isinstance(y.op, Reshaping) else None
    if stack is None or not _joins_last_axis(stack) or len(stack.operands) != 2:
        return None
    minus, even = map(_before_reshapes, stack.operands)
    odd = _negated(minus)
    x = _member_of_pairs(even, 0)
    if x is None or odd is None or _member_of_pairs(_before_reshapes(odd), 1) is not x:
        return None
    return (x, True) if same_shape(x, y) and _has_pairs_of(stack, x) else None


def _member_of_pairs(y: Tensor, member: int) -> Tensor | None:
    """`x`, if `y` has the elements of `x[..., member::2]`."""
    match _part(y):
        case (Tensor(Reshaping(), [x, *_]) as pairs, taken) if _has_pairs_of(pairs, x):
            return x if list(taken) == [member] else None
        case (x, taken) if isinstance(width := x.dims[-1], int):
            return x if taken == range(member, width, 2) else None
    return None


def _has_pairs_of(pairs: Tensor, x: Tensor) -> bool:
    if not x.shape or len(pairs.shape or ()) != x.rank + 1 or pairs.dims[-1] != 2:
        return False
    return (*pairs.dims[:-2], 2 * pairs.dims[-2]) == x.shape


def _before_reshapes(y: Tensor) -> Tensor:
    while isinstance(y.op, Reshaping):
        y = y.operands[0]
    return y


def _whole_of(*parts: Tensor) -> Tensor | None:
    """The tensor whose last axis these are the consecutive parts of."""
    whole, end = None, 0
    for part in parts:
        found = _part(part)
        if found is None or whole not in (None, found[0]) or isinstance(part.op, Gather):
            return None
        whole, taken = found
        if not taken or taken != range(end, end + len(taken)):
            return None
        end += len(taken)
    return whole if whole and whole.dims[-1] == end else None


def _part(y: Tensor) -> tuple[Tensor, range] | None:
    """A tensor and positions on its last axis, if that is static and `y` takes just those."""
    if not isinstance(y.op, Slice | Split | Gather):
        return None
    x, *operands = y.operands
    if not x.shape or not isinstance(width := x.shape[-1], int):
        return None
    last = -1, x.rank - 1
    match y.op, [operand.fact.ints for operand in operands]:
        case Slice([axis], [step]), [[start], [stop]] if axis in last and step > 0:
            return x, range(width)[start:stop:step]
        case Gather(axis, 0), [[index]] if axis in last:
            return (x, range(width)[index:][:1]) if -width <= index else None
        case Split(axis), _ if axis in last:
            sizes = [part.dims[-1] for part in y.producer.outputs[: y.index + 1]]
            if len(known := [size for size in sizes if isinstance(size, int)]) == len(sizes):
                return x, range(sum(known[:-1]), sum(known))
    return None


RULES = [fuse_rotary_embedding, fuse_rotated_halves, fuse_partial_rotation]
