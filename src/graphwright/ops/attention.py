"""Scaled dot-product attention, rotary embedding, and helpers shared by the attention ops."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import LessEqual, Sqrt
from graphwright.ops.math import IsNaN
from graphwright.ops.matmul import MatMul
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.precision import working_type

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder, Size


class ScaledDotProductAttention(Composite):
    """`softmax(q @ kᵀ * scale + mask) @ v`, where the leading axes and the mask broadcast.

    A boolean mask adds -inf where it is false. With `is_causal`, query i attends to keys 0 to i,
    and the mask is ignored. `scale` is a scalar, by default 1 / √(q's last dim). A query whose
    scores are all -inf yields NaN, or zeros with `zero_masked_rows`.

    `sinks` broadcast to one more column of scores, which has no values and so only takes weight.
    """

    is_causal: bool = False
    zero_masked_rows: bool = False

    def infer(
        self,
        ctx: Inference,
        q: Fact,
        k: Fact,
        v: Fact,
        mask: Fact | None = None,
        scale: Fact | None = None,
        sinks: Fact | None = None,
    ) -> Fact:
        if min(q.rank, k.rank, v.rank) < 2:
            raise InvalidModel(f"attention needs matrices, but has {q}, {k} and {v}")
        scores = MatMul(transpose_b=True).infer(ctx, q, k)
        if mask is not None and not self.is_causal:
            scores = scores.with_shape(ctx.broadcast(scores.dims, mask.dims))
        return MatMul().infer(ctx, scores, v)

    def decompose(
        self,
        b: Builder,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None = None,
        scale: Tensor | None = None,
        sinks: Tensor | None = None,
    ) -> Tensor:
        if self.is_causal:
            mask = b(LessEqual(), positions(b, k), b.unsqueeze(positions(b, q), 1))
        scores = masked(b, scaled_scores(b, q, k, scale), mask)
        result = b.matmul(_weights(b, scores, sinks), v)
        return without_nan(b, result) if self.zero_masked_rows else result


class RotaryEmbedding(Composite):
    """RoPE: rotates pairs among the first elements of each head of a rank-4 tensor.

    A pair is two adjacent elements if `interleaved`, and otherwise one element from each half of
    the rotated part. `cos` and `sin` have rank 4, and their first three axes broadcast to x's. On
    the last, they have a value for each pair, or with `per_element` for each rotated element.
    """

    interleaved: bool = False
    per_element: bool = False

    def infer(self, ctx: Inference, x: Fact, cos: Fact, sin: Fact) -> Fact:
        shapes = [ctx.ranked(fact, 4, "each input of a rotation") for fact in (x, cos, sin)]
        ctx.broadcast(*(shape[:3] for shape in shapes))
        if dims.less(shapes[0][3], shapes[1][3] * (1 if self.per_element else 2)):
            raise InvalidModel(f"{cos} has more angles than {x} has pairs")
        return x.without_values()

    def decompose(self, b: Builder, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        pairs = b.div(b.size(cos, 3), 2) if self.per_element else b.size(cos, 3)
        end = b.mul(pairs, 2)

        def members(y: Tensor) -> tuple[Tensor, Tensor]:
            if self.interleaved:
                return b.slice(y, 3, 0, end, 2), b.slice(y, 3, 1, end, 2)
            return b.slice(y, 3, 0, pairs), b.slice(y, 3, pairs, end)

        real, imaginary = members(x)
        cosines, sines = (members(t) if self.per_element else (t, t) for t in (cos, sin))
        rotated = [
            b.sub(b.mul(real, cosines[0]), b.mul(imaginary, sines[0])),
            b.add(b.mul(real, sines[1]), b.mul(imaginary, cosines[1])),
        ]
        if self.interleaved:
            rotated = [b.reshape(b.stack(rotated, 4), [0, 0, 0, end], special_zero=True)]
        if end.fact.entries != x.fact.dims[3:]:
            rotated.append(b.slice(x, 3, end, None))
        return b.reshape(b.concat(rotated, 3), b.shape_of(x))


def rotate_heads(
    b: Builder, x: Tensor, cos: Tensor, sin: Tensor, interleaved: int, heads_axis: int = 1
) -> Tensor:
    """Rotates all heads alike. `cos` and `sin` are [batch, sequence, pairs]."""
    tables = (b.unsqueeze(table, heads_axis) for table in (cos, sin))
    return b(RotaryEmbedding(bool(interleaved)), x, *tables)


def scaled_scores(b: Builder, q: Tensor, k: Tensor, scale: Tensor | None) -> Tensor:
    """`(q * scale) @ kᵀ`. Scaling the query first keeps the product from overflowing fp16."""
    scaled = b.mul(q, scale or default_scale(b, q))
    if k.shape is None:
        return b.matmul(scaled, k, transpose_b=True)
    return b.matmul(scaled, b.move_axis(k, -1, -2))


def default_scale(b: Builder, q: Tensor) -> Tensor:
    return b.cast(b.div(1, b(Sqrt(), b.cast(b.size(q, -1), working_type(q.dtype)))), q.dtype)


def masked(b: Builder, scores: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return scores
    return b.select(mask, scores, -inf) if mask.dtype is DType.boolean else b.add(scores, mask)


def _weights(b: Builder, scores: Tensor, sinks: Tensor | None) -> Tensor:
    if sinks is None:
        return b(Softmax(-1), scores)
    last = scores.rank - 1
    column = b.expand(sinks, [b.sizes(scores, 0, last), 1])
    return b.slice(b(Softmax(-1), b.concat([scores, column], last)), last, 0, -1)


def without_nan(b: Builder, x: Tensor) -> Tensor:
    return b.select(b(IsNaN(), x), 0, x)


def positions(b: Builder, x: Tensor) -> Tensor:
    """The indices 0, 1, ... of the sequence axis, which is axis -2."""
    return b.range(0, b.size(x, -2))


def split_heads(b: Builder, x: Tensor, heads: int) -> Tensor:
    """From [batch, sequence, heads * width] to [batch, heads, sequence, width]."""
    return b.transpose(unpack_heads(b, x, heads), (0, 2, 1, 3))


def unpack_heads(b: Builder, x: Tensor, heads: int) -> Tensor:
    """From [batch, sequence, heads * width] to [batch, sequence, heads, width]."""
    if heads < 1:
        raise InvalidModel(f"the number of heads must be positive, but is {heads}")
    return b.reshape(x, [0, 0, heads, b.div(b.size(x, 2), heads)], special_zero=True)


def merge_heads(b: Builder, x: Tensor) -> Tensor:
    return pack_heads(b, b.transpose(x, (0, 2, 1, 3)))


def pack_heads(b: Builder, x: Tensor) -> Tensor:
    return b.reshape(x, [0, 0, b.mul(b.size(x, 2), b.size(x, 3))], special_zero=True)


def repeat_heads(b: Builder, x: Tensor, heads: Size, axis: int = 1) -> Tensor:
    """Repeats each KV head consecutively to give `heads` heads, for grouped-query attention."""
    times = b.div(heads, b.size(x, axis))
    if times.fact.ints == (1,):
        return x
    copies = b.expand(b.unsqueeze(x, axis + 1), [times, *[1] * (x.rank - axis - 1)])
    return b.reshape(copies, [b.sizes(x, 0, axis), heads, b.sizes(x, axis + 1)])
