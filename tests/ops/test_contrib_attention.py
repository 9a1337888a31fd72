import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.support.contrib import check_contrib, contrib_model
from tests.support.models import floats, ints
from tests.support.quantized import codes, scales

Q, K, V = (floats(2, 3, 8, seed=seed) for seed in range(3))
COS, SIN = floats(12, 8), floats(12, 8, seed=1)


def int32(*values):
    return np.array(values, np.int32)


MASKS = [None, int32(3, 2), int32([1, 1, 0], [0, 0, 0]), (floats(2, 3, 3) > 0).astype(np.int32)]


@pytest.mark.parametrize("mask", [*MASKS, int32(3, 2, 1, 0)])
@pytest.mark.parametrize("more", ["qkv_hidden_sizes = [4,4,16]", "unidirectional = 1, scale = 0.2"])
def test_attention(more, mask):
    inputs = [Q, floats(8, 24) / 3, floats(24), mask, None, floats(1, 2, 3, 3)]
    check_contrib(f"Attention <num_heads = 2, mask_filter_value = -3.0, {more}>", inputs, dynamic=1)


def test_attention_with_a_cache():
    inputs = [Q, floats(8, 24) / 3, floats(24), int32(5, 4), floats(2, 2, 2, 2, 4)]
    check_contrib("Attention <num_heads = 2, unidirectional = 1>", inputs, ["float"] * 2, dynamic=5)


def test_quantised_attention():
    inputs = [codes(np.uint8, 2, 3, 8), codes(np.int8, 8, 24) // 2, floats(24), np.float32(0.004)]
    inputs += [scales(24), MASKS[1], np.uint8(120), codes(np.int8, 24) // 8]
    check_contrib("QAttention <num_heads = 2>", inputs)


@pytest.mark.parametrize(
    "inputs",
    [
        *([Q, K, V, floats(24), mask] for mask in MASKS),
        [Q, floats(2, 5, 8), floats(2, 5, 6), floats(22), None, floats(2, 1, 3, 5)],
        [Q, floats(2, 2, 5, 4), floats(2, 2, 5, 4, seed=1), floats(24)],
        [Q[:, :1], K, V],
    ],
)
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention(inputs, causal):
    node = f"MultiHeadAttention <num_heads = 2, unidirectional = {causal}>"
    assert check_contrib(node, inputs, dynamic=3)["ScaledDotProductAttention"] == 1


def test_multi_head_attention_with_a_cache():
    inputs = [Q, K, V, None, None, None, floats(2, 2, 4, 4), floats(2, 2, 4, 4, seed=1)]
    node = "MultiHeadAttention <num_heads = 2, unidirectional = 1>"
    check_contrib(node, inputs, ["float"] * 3, dynamic=8)


def grouped_inputs(tokens, room, lengths, packed=False):
    qkv = [floats(len(lengths), tokens, 16 * n, seed=i) for i, n in enumerate([4, 2, 2])]
    past = [floats(len(lengths), 2, room, 16, seed=seed) for seed in range(2)]
    qkv = [np.concatenate(qkv, 2), None, None] if packed else qkv
    return [*qkv, *past, int32(*lengths) - 1, np.int32(max(lengths))]


@pytest.mark.parametrize(
    "sizes", [(3, 0, [3, 3]), (1, 4, [5, 3]), (3, 2, [5], True), (1, 8, [4, 6]), (2, 8, [2])]
)
@pytest.mark.parametrize("more", ["do_rotary = 1", "local_window_size = 2, softcap = 2.0"])
def test_group_query_attention(sizes, more):
    inputs = grouped_inputs(*sizes) + [COS, SIN] * ("rotary" in more)
    node = f"GroupQueryAttention <num_heads = 4, kv_num_heads = 2, {more}>"
    check_contrib(node, inputs, ["float"] * 3, dynamic=7)


@pytest.mark.parametrize(
    ("more", "extra"),
    [
        ("do_rotary = 1, rotary_interleaved = 1", [COS, SIN, ints([7, 2, 9])]),
        ("smooth_softmax = 1, scale = 0.1", []),
        ("causal = 0", []),
        ("scale = 0.3", [None, None, None, floats(1, 4, 3, 5), floats(4)]),
    ],
)
@pytest.mark.parametrize("tokens_and_room", [(3, 2), (5, 0)])
def test_group_query_attention_options(more, extra, tokens_and_room):
    if tokens_and_room == (5, 0):  # a prompt
        prompt = {2: ints([7, 2, 9, 1, 1]), 3: floats(1, 4, 5, 5)}
        extra = [x if x is None else prompt.get(index, x) for index, x in enumerate(extra)]
    node = f"GroupQueryAttention <num_heads = 4, kv_num_heads = 2, {more}>"
    check_contrib(node, grouped_inputs(*tokens_and_room, [5]) + extra, ["float"] * 3, dynamic=7)


def test_a_quantised_cache_is_refused(tmp_path):
    node = 'GroupQueryAttention <num_heads = 4, kv_num_heads = 2, k_quant_type = "PER_TENSOR">'
    model, _ = contrib_model(node, grouped_inputs(1, 2, [3]), ["float"] * 3)
    with pytest.raises(Unsupported, match="k_quant_type"):
        graphwright.convert(model, tmp_path / "out.xml")


@pytest.mark.parametrize(
    ("attributes", "x", "positions"),
    [
        ("interleaved = 1", floats(2, 3, 32), ints([0, 5, 1], [2, 2, 9])),
        ("scale = 2.0", floats(2, 2, 3, 16), ints(4)),
        ("num_heads = 2, rotary_embedding_dim = 16", floats(2, 3, 48), ints(1)),
    ],
)
def test_rotary_embedding(attributes, x, positions):
    check_contrib(f"RotaryEmbedding <{attributes}>", [x, positions, COS, SIN], dynamic=2)
