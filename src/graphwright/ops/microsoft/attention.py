"""onnxruntime's attention ops, and its rotary embedding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops import attention as parts
from graphwright.ops.elementwise import And, Greater, GreaterEqual
from graphwright.ops.microsoft.base import MicrosoftOp
from graphwright.ops.normalization import RMSNorm
from graphwright.ops.onnx.attention import restricted, soft_capped, visible_keys
from graphwright.ops.quantization import centred
from graphwright.ops.slicing import Gather
from graphwright.ops.softmax import Softmax

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder, Size

_QK_NORM_EPSILON = 1e-6  # the default


class _Masked(MicrosoftOp):
    """Base of attention ops whose integer mask adds `mask_filter_value` to the masked scores."""

    num_heads: int = 0
    scale: float = 0.0
    unidirectional: int = 0
    mask_filter_value: float = -10000.0

    def attend(
        self,
        b: Builder,
        qkv: Sequence[Tensor],
        mask: Tensor | None,
        bias: Tensor | None,
        past: Sequence[Tensor],
    ) -> Sequence[Tensor]:
        """The output and the present keys and values. `qkv` is already split into heads."""
        q, k, v = qkv
        offset = b.size(past[0], 2) if past else b.constant(0)
        if q.fact.dims[2] != k.fact.dims[2]:  # the last query sees every key
            is_last = b.equal(b.unsqueeze(parts.positions(b, q), 1), b.sub(b.size(q, 2), 1))
            offset = b.add(offset, b.select(is_last, b.size(k, 2), 0))
        if past:
            k, v = b.concat([past[0], k], 2), b.concat([past[1], v], 2)
        if mask:
            hidden = b.constant(self.mask_filter_value, q.dtype)
            penalty = b.select(_kept_keys(b, mask, k), 0, hidden)
            bias = b.add(penalty, bias) if bias else penalty
        if self.unidirectional:
            bias = restricted(b, bias, visible_keys(b, q, k, offset), q.dtype)
        scale = b.constant(self.scale, q.dtype) if self.scale else None
        y = b(parts.ScaledDotProductAttention(), q, k, v, bias, scale)
        return parts.merge_heads(b, y), k, v

    def attend_projected(
        self,
        b: Builder,
        qkv: Sequence[Tensor],
        mask: Tensor | None,
        bias: Tensor | None,
        past: Tensor | None,
    ) -> Sequence[Tensor]:
        """Split `qkv` into heads and attend, for ops whose KV cache is one stacked tensor."""
        heads = [parts.split_heads(b, x, self.num_heads) for x in qkv]
        before = [b.gather(past, index) for index in range(2)] if past else []
        y, k, v = self.attend(b, heads, mask, bias, before)
        return (y, b.stack([k, v], 0)) if self.wants(1) else (y,)


class Attention(_Masked):
    qkv_hidden_sizes: tuple[int, ...] = ()

    fixed_attributes: ClassVar = {
        "do_rotary": 0,
        "rotary_embedding_dim": 0,
        "past_present_share_buffer": 0,
    }

    def build(
        self,
        b: Builder,
        x: Tensor,
        weights: Tensor,
        shift: Tensor | None = None,
        mask: Tensor | None = None,
        past: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> Sequence[Tensor]:
        projected = b.add(b.matmul(x, weights), shift) if shift else b.matmul(x, weights)
        qkv = b.split(projected, 2, self.qkv_hidden_sizes or 3)
        return self.attend_projected(b, qkv, mask, bias, past)


class QAttention(_Masked):
    fixed_attributes: ClassVar = {"do_rotary": 0, "past_present_share_buffer": 0}

    def build(
        self,
        b: Builder,
        x: Tensor,
        weights: Tensor,
        shift: Tensor,
        x_scale: Tensor,
        weight_scale: Tensor,
        mask: Tensor | None = None,
        x_zero: Tensor | None = None,
        weight_zero: Tensor | None = None,
        past: Tensor | None = None,
    ) -> Sequence[Tensor]:
        left = b.mul(centred(b, x, x_zero, shift.dtype), x_scale)
        right = b.mul(centred(b, weights, weight_zero, shift.dtype), weight_scale)
        qkv = b.split(b.add(b.matmul(left, right), shift), 2, 3)
        return self.attend_projected(b, qkv, mask, None, past)


class MultiHeadAttention(_Masked):
    def build(
        self,
        b: Builder,
        q: Tensor,
        k: Tensor | None = None,
        v: Tensor | None = None,
        shift: Tensor | None = None,
        mask: Tensor | None = None,
        bias: Tensor | None = None,
        past_k: Tensor | None = None,
        past_v: Tensor | None = None,
    ) -> Sequence[Tensor]:
        if k is None:
            q, k, v = (parts.pack_heads(b, b.gather(q, index, 3)) for index in range(3))
        elif v is None:
            k, v = (parts.pack_heads(b, b.gather(k, index, 3)) for index in range(2))
        qkv = [q, k, v]
        if shift:
            shifts = b.split(shift, 0, [b.size(q, 2), b.size(q, 2), -1])
            qkv = [b.add(x, s) if x.rank == 3 else x for x, s in zip(qkv, shifts, strict=True)]
        heads = [parts.split_heads(b, x, self.num_heads) if x.rank == 3 else x for x in qkv]
        if mask and mask.rank == 1:
            if mask.fact.size == 3 * q.fact.dims[0] + 2:
                raise Unsupported("a mask of packed sequences is not supported")
            mask = b.reshape(mask, [b.size(q, 0)])
        return self.attend(b, heads, mask, bias, [past_k, past_v] if past_k and past_v else [])


class GroupQueryAttention(MicrosoftOp):
    """Grouped-query attention with per-sequence lengths. The KV cache may be over-allocated."""

    num_heads: int = 0
    kv_num_heads: int = 0
    scale: float = 0.0
    softcap: float = 0.0
    causal: int = 1
    local_window_size: int = -1
    do_rotary: int = 0
    rotary_interleaved: int = 0
    smooth_softmax: int = 0
    qk_norm_epsilon: float | None = None

    fixed_attributes: ClassVar = {
        "qk_output": 0,
        "sliding_window_cache": 0,
        "kv_cache_bit_width": 0,
        "k_quant_type": "NONE",
        "v_quant_type": "NONE",
    }

    def build(
        self,
        b: Builder,
        q: Tensor,
        k: Tensor | None = None,
        v: Tensor | None = None,
        past_k: Tensor | None = None,
        past_v: Tensor | None = None,
        last: Tensor | None = None,
        total: Tensor | None = None,
        cos: Tensor | None = None,
        sin: Tensor | None = None,
        positions: Tensor | None = None,
        bias: Tensor | None = None,
        sink: Tensor | None = None,
        k_scale: Tensor | None = None,
        v_scale: Tensor | None = None,
        q_gain: Tensor | None = None,
        k_gain: Tensor | None = None,
    ) -> Sequence[Tensor]:
        if k_scale or v_scale:
            raise Unsupported("a quantised cache is not supported")
        if last is None or total is None:
            raise InvalidModel("it needs the sequence lengths")
        q, k, v = self.heads(b, q, k, v)
        q, k = self.normalised(b, q, k, q_gain, k_gain)
        total, tokens = b.cast(b.scalar(total), DType.i64), b.size(q, 2)
        lengths = b.add(b.cast(b.reshape(last, [b.size(q, 0), 1]), DType.i64), 1)
        is_prompt = b.equal(tokens, total)
        start = b.select(is_prompt, 0, b.sub(lengths, tokens))
        if self.do_rotary:
            if cos is None or sin is None:
                raise InvalidModel("do_rotary needs tables of cosines and sines")
            steps = b.range(0, tokens)
            if positions:  # for a prompt, only the first position id is used
                first = b.gather(b.reshape(positions, [-1]), 0)
                positions = b.select(is_prompt, b.add(first, steps), positions)
            positions = positions or b.add(start, steps)
            cos, sin = b.gather(cos, positions), b.gather(sin, positions)
            q = parts.rotate_heads(b, q, cos, sin, self.rotary_interleaved)
            if k.dims[2] != q.dims[2]:
                cos, sin = (b.slice(table, 1, 0, b.size(k, 2)) for table in (cos, sin))
            k = parts.rotate_heads(b, k, cos, sin, self.rotary_interleaved)
        # With no new keys, the cache already holds those of the queries.
        kept = (
            start if k.dims[2] == q.dims[2] else b.select(b.equal(b.size(k, 2), 0), lengths, start)
        )
        k, v = _cached(b, past_k, k, kept, total), _cached(b, past_v, v, kept, total)
        if self.local_window_size == 0:  # no key is visible
            return b.full(b.shape_of(parts.merge_heads(b, q)), 0, q.dtype), k, v
        offset, lengths = b.unsqueeze(start, 2, 3), b.unsqueeze(lengths, 2, 3)
        window = max(self.local_window_size - 1, -1), 0 if self.causal else -1
        if bias:
            bias = b.pad(bias, [0] * 4, [0, 0, 0, b.sub(b.size(k, 2), b.size(bias, 3))])
        bias = restricted(b, bias, visible_keys(b, q, k, offset, lengths, *window), q.dtype)
        return parts.merge_heads(b, self.attend(b, q, k, v, bias, sink)), k, v

    def infer(self, ctx: Inference, *inputs: Fact | None) -> Fact | Sequence[Fact]:
        match inputs[1:3]:
            case [Fact(shape=(_, keys, _)), Fact(shape=(_, values, _))]:
                ctx.same(keys, values, "the lengths of the keys and the values")
        return super().infer(ctx, *inputs)

    def heads(self, b: Builder, q: Tensor, k: Tensor | None, v: Tensor | None) -> Sequence[Tensor]:
        counts = self.num_heads, self.kv_num_heads, self.kv_num_heads
        if k is None or v is None:
            return b.split(parts.split_heads(b, q, sum(counts)), 1, counts)
        return [parts.split_heads(b, x, n) for x, n in zip((q, k, v), counts, strict=True)]

    def normalised(
        self, b: Builder, q: Tensor, k: Tensor, q_gain: Tensor | None, k_gain: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The RMS norm of each head, before its rotation. Only the GPU kernels have this step."""
        if not (q_gain or k_gain):
            return q, k
        if not (q_gain and k_gain):
            raise InvalidModel("it has the weights of a norm for only one of queries and keys")
        epsilon = _QK_NORM_EPSILON if self.qk_norm_epsilon is None else self.qk_norm_epsilon
        return b(RMSNorm(3, epsilon), q, q_gain), b(RMSNorm(3, epsilon), k, k_gain)

    def attend(
        self, b: Builder, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, sink: Tensor | None
    ) -> Tensor:
        k, v = (parts.repeat_heads(b, x, self.num_heads) for x in (k, v))
        scale = b.constant(self.scale, q.dtype) if self.scale else None
        may_be_empty = self.local_window_size >= 0  # a padding token's window may hold no valid key
        if sink is None and self.smooth_softmax != 1 and not self.softcap:
            op = parts.ScaledDotProductAttention(zero_masked_rows=may_be_empty)
            return b(op, q, k, v, bias, scale)
        scores = soft_capped(b, parts.scaled_scores(b, q, k, scale), self.softcap)
        scores, keys = parts.masked(b, scores, bias), b.size(k, 2)
        if sink or self.smooth_softmax == 1:  # attention sink: an extra logit with no value vector
            extra = b.unsqueeze(sink, 1, 2) if sink else b.constant(0, q.dtype)
            scores = b.concat([scores, b.expand(extra, [b.sizes(scores, 0, 3), 1])], 3)
        y = b.matmul(b.slice(b(Softmax(3), scores), 3, 0, keys), v)
        return parts.without_nan(b, y) if may_be_empty else y


class RotaryEmbedding(MicrosoftOp):
    interleaved: int = 0
    num_heads: int = 0
    rotary_embedding_dim: int = 0
    scale: float = 1.0  # ignored by onnxruntime's kernel

    fixed_attributes: ClassVar = {"is_packed_batching": 0}

    def build(self, b: Builder, x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        if positions.rank < 2:  # the position of the first token
            tokens = b.range(0, b.size(x, -2))
            positions = b.unsqueeze(b.add(tokens, b.scalar(positions)), 0)
        cos, sin = b.gather(cos, positions), b.gather(sin, positions)
        if self.rotary_embedding_dim:
            cos, sin = (b.slice(t, 2, 0, self.rotary_embedding_dim // 2) for t in (cos, sin))
        if x.rank == 4:
            return parts.rotate_heads(b, x, cos, sin, self.interleaved)
        hidden = b.size(x, 2)
        width = b.div(hidden, self.num_heads) if self.num_heads else b.mul(b.size(cos, 2), 2)
        heads = b.reshape(x, [0, 0, b.div(hidden, width), width], special_zero=True)
        turned = parts.rotate_heads(b, heads, cos, sin, self.interleaved, heads_axis=2)
        return b.reshape(turned, b.shape_of(x))


OPS = Attention, QAttention, MultiHeadAttention, GroupQueryAttention, RotaryEmbedding


def _kept_keys(b: Builder, mask: Tensor, k: Tensor) -> Tensor:
    """Convert any of onnxruntime's mask forms to booleans that broadcast to the scores."""
    if mask.rank > 3:
        raise Unsupported(f"a mask of rank {mask.rank} is not supported")
    if mask.rank > 1:
        kept = b.apply(Greater(), mask, 0)
        return b.unsqueeze(kept, *range(1, 5 - mask.rank))
    # A 1-D mask holds each sequence's end position, optionally followed by the start positions.
    batch, keys = b.size(k, 0), parts.positions(b, k)
    bounds = b.pad(b.cast(mask, DType.i64), [0], [batch])
    ends, starts = b.slice(bounds, 0, 0, batch), b.slice(bounds, 0, batch, b.mul(batch, 2))
    ends, starts = (b.reshape(x, [batch, 1, 1, 1]) for x in (ends, starts))
    return b(And(), b.less(keys, ends), b(GreaterEqual(), keys, starts))


def _cached(b: Builder, past: Tensor | None, new: Tensor, start: Tensor, total: Size) -> Tensor:
    """The updated KV cache. Per sequence: `past` up to `start`, then `new`, then zeros."""
    room = b.size(past, 2) if past else b.constant(0)
    pool = b.pad(b.concat([past, new], 2) if past else new, [0] * 4, [0, 0, 1, 0])
    places = b.range(0, b.maximum(room, total))
    behind = b.add(room, b.minimum(b.sub(places, start), b.size(new, 2)))
    return b(Gather(2, batch_dims=1), pool, b.select(b.less(places, start), places, behind))
