"""Decoders that OpenVINO or GenAI would take for ordinary ones, and then compute wrongly."""

from functools import partial

import numpy as np
import pytest

import graphwright
from tests.kv_cache.support import (
    assert_generates,
    compiled,
    decoder,
    in_each_layer,
    kernels,
    next_logits,
    paged_windows,
    with_window_in_each_call,
)
from tests.support.models import floats, ints
from tests.support.runtimes import openvino_core, run_onnxruntime

HEAD = "logits = MatMul(x2, head)"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.xml"


def notes_of(model, path, **options):
    return "\n".join(graphwright.convert(model, path, kv_cache=True, **options).notes)


@pytest.mark.parametrize(
    ("head", "picks_tokens"),
    [
        ("y = MatMul(x2, head)  logits = Add(y, row)", True),
        ("y = MatMul(x2, head)  z = Gather(pairs, input_ids)  logits = Add(y, z)", False),
        ("y = MatMul(x2, head)  t = Tanh(x2)  z = MatMul(t, head)  logits = Add(y, z)", False),
        (
            "t = Transpose<perm=[0,2,1]>(x2)  y = MatMul(stack, t)"
            "  logits = Transpose<perm=[0,2,1]>(y)",
            False,
        ),
    ],
    ids=["bias", "lookup", "two products", "second operand"],
)
def test_genai_finds_no_product_that_is_only_part_of_the_head(path, head, picks_tokens):
    constants = {"row": floats(50), "pairs": floats(50, 50), "stack": floats(1, 50, 64)}
    model = decoder(constants=constants, **{HEAD: head})
    assert not notes_of(model, path)
    assert_generates(path, partial(next_logits, model))
    last = openvino_core().read_model(path).get_results()[0].input_value(0).get_node()
    assert (last.get_type_name() in ("MatMul", "Add", "Transpose")) == picks_tokens


@pytest.mark.parametrize("repeat", ["Expand(v5{n}, twice)", "Mul(v5{n}, units)"])
def test_cached_heads_that_alternate(path, repeat):
    names = in_each_layer("Unsqueeze(next_v{n}, axis2)", "Unsqueeze(next_v{n}, axis1)")
    names |= in_each_layer("Expand(v5{n}, copies)", repeat)
    constants = {"twice": ints(1, 2, 1, 1, 1), "units": np.ones((1, 2, 1, 1, 1), "f")}
    model = decoder(constants=constants, **names)
    notes_of(model, path)
    assert_generates(path, partial(next_logits, model))


def test_one_query_for_several_cached_heads(path):
    model = decoder(groups=4, constants={"wq0": floats(64, 16) / 6})
    notes_of(model, path)
    assert_generates(path, partial(next_logits, model))


@pytest.mark.parametrize(
    "names",
    [
        in_each_layer("Add(scores{n}, bias)", "Identity(scores{n})"),
        {"Where(causal, none, lowest)": "Cast<to=1>(queries)"},
    ],
    ids=["no mask", "a column"],
)
def test_single_tokens_need_no_mask(path, names):
    notes_of(decoder(**names), path)
    request = compiled(path).create_infer_request()
    for n, token in enumerate(tokens := [5, 9, 2, 31]):
        logits = request.infer([[[token]], np.ones((1, n + 1), int), [[n]], np.zeros(1, "i")])[0]
    np.testing.assert_allclose(logits[0, -1], next_logits(decoder(), tokens), 0, 2e-3)
    assert kernels(path).count("ScaledDotProductAttention") == 2


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        (with_window_in_each_call(10), "not causal"),
        (with_window_in_each_call(4096), "not causal"),
        (
            {
                "next_k0 = Concat<axis=2>(past_k0, k40)": """bent = Tanh(k40)
                    next_k0 = Concat<axis=2>(past_k0, bent)  read = Concat<axis=2>(past_k0, k40)""",
                "Unsqueeze(next_k0": "Unsqueeze(read",
            },
            "keeps other entries",
        ),
        (
            {
                "places = Identity(position_ids)": """top = ReduceMax(position_ids)
                    first = Sub(one, count)  back = Range(first, one, one)
                    places = Add(top, back)"""
            },
            "of one token for another",
        ),
    ],
    ids=["window", "long window", "stored", "counted back"],
)
def test_what_paging_would_change(path, form, reason):
    assert reason in notes_of(decoder(**form), path)


@pytest.mark.parametrize("inputs", ["none1, none1, next_k0, next_v0", "k0, v0, past_k0, past_v0"])
def test_group_query_attention_to_another_layers_cache(path, inputs):
    names = {
        ", float[batch, 2, past, 16] past_k1, float[batch, 2, past, 16] past_v1": "",
        ", float[batch, 2, total, 16] next_k1, float[batch, 2, total, 16] next_v1": "",
        "k1, v1, past_k1, past_v1": inputs,
        "k1 = MatMul(x1, wk1)  v1 = MatMul(x1, wv1)": "none1 = Slice(k0, axis0, axis0, axis1)",
    }
    model = decoder("group-query", "window", **names)
    assert not notes_of(model, path)
    assert_generates(path, partial(next_logits, model))
    assert paged_windows(path) == [4, 4]


def test_group_query_attention_with_a_bias(path):
    names = {
        "cos, sin)": "cos, sin, , tilt)",
        "x0 = Gather": """keys = Range(zero, size, one)  far = Cast<to=1>(keys)
            new = Shape<start=1>(input_ids)  extent = Concat<axis=0>(axis1, axis1, new, axis1)
            rows = Expand(far, extent)  tilt = Mul(rows, slopes)  x0 = Gather""",
    }
    model = decoder("group-query", **names)
    assert "its mask" not in notes_of(model, path)
    assert_generates(path, partial(next_logits, model))


def test_other_uses_of_a_mask_may_expect_padding_on_the_right(path):
    head = """old = Shape<start=2, end=3>(past_k0)  final = Sub(ends, old)
        x = GatherND<batch_dims=1>(x2, final)  logits = MatMul(x, head)"""
    model = decoder("group-query", **{HEAD: head, "tokens, 50]": "50]"})
    assert "padding on the right" in notes_of(model, path)


def test_logits_in_another_layout_are_named(path):
    names = {HEAD: "y = MatMul(x2, head)  logits = Transpose<perm=[1,0,2]>(y)"}
    model = decoder(**names, **{"batch, tokens, 50]": "tokens, batch, 50]"})
    assert "not f32[tokens, batch, 50]" in notes_of(model, path)


def hybrid():
    """A decoder that adds to each token the one that is two places before it."""
    names = {
        "position_ids, ": "position_ids, float[batch, 2, 64] recent, ",
        "50] logits": "50] logits, float[batch, 2, 64] latest",
        "x0 = Add(words, at)": """own = Add(words, at)  line = Concat<axis=1>(recent, own)
            latest = Slice(line, cut, end, axis1)  earlier = Slice(line, axis0, cut, axis1)
            x0 = Add(own, earlier)""",
    }
    return decoder(constants={"cut": ints(-2), "end": ints(2**62)}, **names)


def test_other_variables_follow_their_beams(path):
    def expected(tokens):
        ids = np.array([tokens])
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feeds |= {"position_ids": np.arange(ids.size)[None], "recent": np.zeros((1, 2, 64), "f")}
        feeds |= {f"past_{x}{n}": np.zeros((1, 2, 0, 16), "f") for x in "kv" for n in range(2)}
        return run_onnxruntime(hybrid(), feeds)["logits"][0, -1]

    assert "beam search" not in notes_of(hybrid(), path, state="recent->latest")
    assert_generates(path, expected, [[5, 9, 2], [8, 21, 4]])
    notes = notes_of(hybrid(), path, state="recent->latest", batch=2)
    assert "does not reorder the variable 'recent'" in notes
