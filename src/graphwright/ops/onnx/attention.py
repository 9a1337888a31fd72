"""ONNX's Attention, LinearAttention and RotaryEmbedding."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import inf
from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import DType, Tensor
from graphwright.ops import attention as parts
from graphwright.ops.activations import Tanh
from graphwright.ops.elementwise import And, Exp, GreaterEqual, LessEqual
from graphwright.ops.onnx.base import OnnxDialectOp, float_type
from graphwright.ops.softmax import Softmax

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_PADDED_MASK_OPSET = 24  # from this opset on, a mask shorter than the keys is padded with -inf


class Attention(OnnxDialectOp):
    is_causal: int = 0
    q_num_heads: int = 0
    kv_num_heads: int = 0
    scale: float | None = None
    softcap: float = 0.0
    softmax_precision: int = 0
    qk_matmul_output_mode: int = 0
    left_window_size: int = -1
    right_window_size: int = -1

    versions = 23, 24, 25

    def build(
        self,
        b: Builder,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None = None,
        past_k: Tensor | None = None,
        past_v: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> Sequence[Tensor]:
        if (past_k is None) != (past_v is None):
            raise InvalidModel("a past key and a past value must be given together")
        if self.qk_matmul_output_mode not in range(4):
            raise InvalidModel(f"qk_matmul_output_mode is {self.qk_matmul_output_mode}, not 0 to 3")
        packed = q.rank == 3
        if packed:
            q = parts.split_heads(b, q, self.q_num_heads)
            k, v = (parts.split_heads(b, x, self.kv_num_heads) for x in (k, v))
        if past_k and past_v:
            k, v = b.concat([past_k, k], 2), b.concat([past_v, v], 2)
        lengths = lengths and b.unsqueeze(lengths, 1, 2, 3)
        offset = b.size(past_k, 2) if past_k else lengths and b.sub(lengths, b.size(q, 2))
        right = 0 if self.is_causal else self.right_window_size
        visible = visible_keys(b, q, k, offset, lengths, self.left_window_size, right)
        bias = restricted(b, mask and self._as_bias(b, mask, k), visible, q.dtype)
        may_be_empty = bool(mask or lengths) or self.left_window_size >= 0
        y, *stages = self._attend(b, q, k, v, bias, may_be_empty=may_be_empty)
        y = parts.merge_heads(b, y) if packed else y
        return [y, k, v, *stages[self.qk_matmul_output_mode :]]

    def _as_bias(self, b: Builder, mask: Tensor, k: Tensor) -> Tensor:
        """Convert a boolean or float mask to an additive attention bias."""
        zero = b.constant(0, k.dtype)
        bias = b.select(mask, zero, -inf) if mask.dtype is DType.boolean else b.cast(mask, k.dtype)
        if self.version < _PADDED_MASK_OPSET or not mask.rank or mask.dims[-1] == k.dims[2]:
            return bias
        none = [0] * mask.rank
        return b.pad(bias, none, [*none[1:], b.sub(b.size(k, 2), b.size(mask, -1))], -inf)

    def valid_in(self, opset: int, *inputs: Tensor | None) -> bool:
        _, k, _, mask, past, *_ = *inputs, None, None
        if mask and self.version < _PADDED_MASK_OPSET <= opset and mask.rank:
            covers = bool(k and not past and dims.equal(mask.dims[-1], k.dims[-2]))
            return covers or dims.differ(mask.dims[-1], 1) is True
        return super().valid_in(opset, *inputs)

    def _attend(
        self,
        b: Builder,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        bias: Tensor | None,
        *,
        may_be_empty: bool,
    ) -> Sequence[Tensor]:
        """The output, then (unless fused) the raw, soft-capped, masked and softmaxed scores."""
        k, v = (parts.repeat_heads(b, b.cast(x, q.dtype), b.size(q, 1)) for x in (k, v))
        scale = None if self.scale is None else b.constant(self.scale, q.dtype)
        precision = float_type(self.softmax_precision, q.dtype)
        if not self.softcap and precision is q.dtype and not self.wants(3):
            op = parts.ScaledDotProductAttention(zero_masked_rows=may_be_empty)
            return [b(op, q, k, v, bias, scale)]
        plain = parts.scaled_scores(b, q, k, scale)
        capped = soft_capped(b, plain, self.softcap)
        biased = parts.masked(b, capped, bias)
        weights = b.cast(b(Softmax(3), b.cast(biased, precision)), q.dtype)
        weights = parts.without_nan(b, weights) if may_be_empty else weights
        return b.matmul(weights, v), plain, capped, biased, weights


class RotaryEmbedding(OnnxDialectOp):
    interleaved: int = 0
    num_heads: int = 0
    rotary_embedding_dim: int = 0

    versions = (23,)

    def build(
        self, b: Builder, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None = None
    ) -> Tensor:
        if positions:
            cos, sin = b.gather(cos, positions), b.gather(sin, positions)
        if x.rank == 4:
            return parts.rotate_heads(b, x, cos, sin, self.interleaved)
        heads = parts.unpack_heads(b, x, self.num_heads)
        turned = parts.rotate_heads(b, heads, cos, sin, self.interleaved, heads_axis=2)
        return parts.pack_heads(b, turned)


class LinearAttention(OnnxDialectOp):
    """Linear attention as a recurrence over tokens, with one state matrix per head."""

    q_num_heads: int = 0
    kv_num_heads: int = 0
    v_num_heads: int = 0
    update_rule: str = "gated_delta"
    scale: float = 0.0
    chunk_size: int = 64  # a hint to the runtime

    versions = 27, 29

    def build(
        self,
        b: Builder,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        past: Tensor | None = None,
        decay: Tensor | None = None,
        beta: Tensor | None = None,
    ) -> Sequence[Tensor]:
        rule = (("linear", "delta"), ("gated", "gated_delta"))[bool(decay)][bool(beta)]
        if rule != self.update_rule:
            raise InvalidModel(
                f"update_rule is {self.update_rule!r}, but the inputs imply {rule!r}"
            )
        heads = self.v_num_heads or self.kv_num_heads

        def by_head(x: Tensor, count: int) -> Tensor:
            return parts.unpack_heads(b, b.cast(x, DType.f32), count)

        q, k = by_head(query, self.q_num_heads), by_head(key, self.kv_num_heads)
        q = parts.repeat_heads(b, q, max(heads, self.q_num_heads), 2)
        k, v = parts.repeat_heads(b, k, heads, 2), by_head(value, heads)
        q = b.mul(q, self.scale or parts.default_scale(b, q))
        q = b.reshape(q, [0, 0, heads, b.div(b.size(q, 2), heads), b.size(q, 3)], special_zero=True)
        k, v = b.unsqueeze(k, 3), b.unsqueeze(v, 3)  # row vectors
        gate = decay and b.unsqueeze(b(Exp(), by_head(decay, heads)), 4)
        rate = beta and b.unsqueeze(b.cast(beta, DType.f32), 3, 4)

        def step(
            b: Builder, token: Tensor, state: Tensor
        ) -> tuple[None, Sequence[Tensor], Sequence[Tensor]]:
            row, update = b.gather(k, token, 1), b.gather(v, token, 1)
            if gate:
                state = b.mul(state, b.gather(gate, token, 1))
            if rate:
                update = b.mul(b.gather(rate, token, 1), b.sub(update, b.matmul(row, state)))
            state = b.add(state, b.mul(b.move_axis(row, 2, 3), update))
            return (
                None,
                [state],
                [b.matmul(b.gather(q, token, 1), state), state][: 1 + self.wants(2)],
            )

        batch, tokens, width = b.size(q, 0), b.size(q, 1), b.size(v, 4)
        matrices = b.vector([heads, b.size(k, 4), width])
        first = b.cast(past, DType.f32) if past else b.full([batch, matrices], 0, DType.f32)
        if tokens.fact.ints == (0,):
            last, rows, *history = first, v, v
        else:
            last, rows, *history = b.loop(tokens, None, [first], step)
        hidden = b.mul(width, max(heads, self.q_num_heads))
        y = b.reshape(b.move_axis(rows, 0, 1), [batch, tokens, hidden])
        states = [b.reshape(b.move_axis(x, 0, 1), [batch, tokens, matrices]) for x in history]
        last = b.reshape(last, [batch, matrices])
        return [
            b.cast(y, query.dtype),
            *(b.cast(x, (past or query).dtype) for x in (last, *states)),
        ]


OPS = Attention, RotaryEmbedding, LinearAttention


def visible_keys(
    b: Builder,
    q: Tensor,
    k: Tensor,
    offset: Tensor | None,
    lengths: Tensor | None = None,
    left: int = -1,
    right: int = 0,
) -> Tensor | None:
    """A boolean attention mask from key `lengths` and a sliding window, or None if unmasked.

    The first query is at position `offset`. A negative `left` or `right` is unbounded.
    """
    keys, queries = parts.positions(b, k), b.unsqueeze(parts.positions(b, q), 1)
    queries = b.add(queries, offset) if offset else queries
    tests = [b.less(keys, lengths)] if lengths else []
    if right >= 0:
        tests.append(b(LessEqual(), keys, b.add(queries, right) if right else queries))
    if left >= 0:
        tests.append(b(GreaterEqual(), keys, b.sub(queries, left)))
    return reduce(lambda x, y: b(And(), x, y), tests) if tests else None


def restricted(
    b: Builder, bias: Tensor | None, visible: Tensor | None, dtype: DType
) -> Tensor | None:
    """The attention bias, with -inf wherever `visible` is false."""
    if visible is None:
        return bias
    return b.select(visible, bias or b.constant(0, dtype), -inf)


def soft_capped(b: Builder, scores: Tensor, cap: float) -> Tensor:
    return b.mul(b(Tanh(), b.div(scores, cap)), cap) if cap else scores
