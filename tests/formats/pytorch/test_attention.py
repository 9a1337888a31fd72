"""Attention, and the fused transformer kernels."""

from math import inf

import torch
from torch.nn.functional import scaled_dot_product_attention as attention

from tests.formats.pytorch.support import check_torch, randn

aten = torch.ops.aten


def heads(batch, queries, keys):
    """Queries, keys, values, and a mask that hides all keys from the first query."""
    mask = randn(batch, 1, queries, keys) > -0.5
    mask[0, 0, 0] = False
    return (
        randn(batch, 4, queries, 8),
        randn(batch, 4, keys, 8, seed=1),
        randn(batch, 4, keys, 6),
        mask,
    )


RUNS = [heads(2, 3, 5), heads(1, 7, 2), heads(3, 1, 1)]


def test_masks():
    def model(q, k, v, mask):
        bias = torch.where(mask, k[:, :1, None, :, 0], -inf)
        return (
            attention(q, k, v, mask),
            attention(q, k, v, bias, scale=0.7),
            attention(q, k, v, bias[:, :, :1].expand(-1, 4, q.shape[2], -1)),
            attention(q, k, v, mask[0, 0, :, :1]),
            attention(q, k, v, is_causal=True),
            attention(q, k[:, :2], v[:, 2:], enable_gqa=True),
        )

    assert check_torch(model, *RUNS)["ScaledDotProductAttention"] == 6


def test_as_many_heads_as_tokens():
    projections, last = [randn(8, 32, seed=n) for n in range(3)], randn(32, 8)

    def model(x, mask):
        q, k, v = ((x @ w).view(2, 4, 4, 8).transpose(1, 2) for w in projections)
        return attention(q, k, v, mask).transpose(1, 2).flatten(2) @ last

    check_torch(model, (randn(2, 4, 8) / 3, randn(2, 1, 4, 4) > -0.5))


def test_other_ranks():
    def model(q, k, v, mask):
        return (
            attention(q[0, 0], k[0, 0], v[0, 0], mask[0, 0]),
            attention(q[0], k[0], v[0], mask[0, 0, -1]),
            attention(q[None], k[None], v[None], is_causal=True),
            attention(q, k[:1, :1], v[:1, :1]),
            attention(q, k[0], v[0]),
            attention(q[0, :1], k, v),
        )

    check_torch(model, *RUNS)


def test_layers_share_the_work_on_their_mask():
    def model(q, k, v, mask):
        for _ in range(3):
            q = attention(q, k, k, mask)
        return q

    layers = check_torch(model, *RUNS)
    assert (layers["ScaledDotProductAttention"], layers["ReduceLogicalOr"]) == (3, 1)


def test_a_mask_that_hides_nothing_needs_no_guard():
    def model(q):
        return attention(q, q, q, (torch.arange(3) >= 0)[:, None].expand(q.shape[0], 1, 3, 3))

    layers = check_torch(model, (randn(2, 4, 3, 8),), (randn(1, 4, 3, 8),))
    assert layers == {"ScaledDotProductAttention": 1}


def test_kernels_with_second_results():
    def model(q, k, v, mask):
        bias = torch.where(mask, 0.5, -inf)
        return (
            aten._scaled_dot_product_flash_attention_for_cpu(q, k, k, attn_mask=bias),
            aten._scaled_dot_product_flash_attention_for_cpu(q, k, k, is_causal=True),
            aten._scaled_dot_product_attention_math(q, k, v, bias),
            aten._scaled_dot_product_attention_math(q, k, v, mask),
            attention(q, k, v, dropout_p=1.0),
        )

    check_torch(model, RUNS[0])


def test_fused_transformer_kernels():
    shapes = (24, 8), (24,), (8, 8), (8,), (8,), (8,), (8,), (8,), (5, 8), (5,), (8, 5), (8,)
    weights = [randn(*shape, seed=index) / 2 for index, shape in enumerate(shapes)]

    def model(x, padding):
        square, start = torch.ones(3, 3).triu(1).bool(), (8, 2, *weights[:4])
        return (
            aten._native_multi_head_attention(x, x * 2, x + 1, *start, padding, True, True, 1),
            aten._native_multi_head_attention(x, x, x, *start, square, True, False, 0),
            aten._transformer_encoder_layer_fwd(x, *start, True, True, 1e-3, *weights[4:]),
            aten._transformer_encoder_layer_fwd(
                x, *start, False, False, 1e-3, *weights[4:], padding, 1
            ),
        )

    check_torch(model, (randn(2, 3, 8), torch.tensor([[0, 0, 1], [0, 1, 1]]).bool()))
