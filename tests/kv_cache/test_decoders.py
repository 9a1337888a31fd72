"""`--kv-cache` on the decoders that exporters write, judged by OpenVINO and onnxruntime."""

from functools import partial

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported, UsageError
from tests.kv_cache.support import (
    PROMPTS,
    assert_generates,
    decoder,
    kernels,
    next_logits,
    paged_slopes,
    paged_windows,
)
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

GENAI_INPUTS = ["input_ids", "attention_mask", "position_ids", "beam_idx"]

CLIPPED = "gap = Min(distance, window)  far = Cast<to=1>(gap)"
NEAR = "near = Less(distance, window)  seen = And(causal, near)  far ="

# The first layer attends to its cache once more, before the second layer has its own.
TWICE = """again = MatMul(y40, k80)  biased = Add(again, bias)  chances = Softmax(biased)
    second = MatMul(chances, v70)  y30 = Transpose<perm=[0,2,1,3]>(second)"""
SHARED_EARLY = {"Mul(k80, half)": "Identity(k80)", "y30 = Transpose<perm=[0,2,1,3]>(y40)": TWICE}
UNEVEN_HEADS = {
    "2, past, 16] past_v0": "4, past, 16] past_v0",
    "2, total, 16] next_v0": "4, total, 16] next_v0",
    "Reshape(v60, grouped)": "Identity(next_v0)",
    "constants": {"wv0": floats(64, 64) / 6},
}


def convert(model, folder, **options):
    return graphwright.convert(model, folder / "model.xml", kv_cache=True, **options)


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"groups": 4},
        {"groups": 1},
        {"attention": "tiled"},
        {"attention": "op"},
        {"attention": "op", "mask": "window", "groups": 1},
        {"attention": "group-query"},
        {"attention": "group-query", "mask": "window"},
        {"mask": "infinite"},
        {"mask": "window"},
        {"mask": "window", "window": 1},
        {"mask": "window", "window": 131072},
        {"positions": "past"},
        {"input_ids": "text", "logits": "guess"},
    ],
    ids=str,
)
def test_both_back_ends_get_their_form(tmp_path, form):
    model = decoder(**form)
    conversion = convert(model, tmp_path)
    path = conversion.files[0]
    assert (list(conversion.inputs), list(conversion.outputs)) == (GENAI_INPUTS, ["logits"])
    assert not conversion.notes
    assert_generates(path, partial(next_logits, model))
    assert kernels(path).count("ScaledDotProductAttention") == 2
    assert kernels(path).count("MemoryInput") == 4
    window = form.get("window", 4) if form.get("mask") == "window" else 0
    assert paged_windows(path) == [window] * 2


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"mask": "alibi", "window": 900, "far = Cast<to=1>(distance)": CLIPPED}, "a bias"),
        (
            {"mask": "alibi", "Where(causal, penalty": "Where(seen, penalty", "far =": NEAR},
            "a bias",
        ),
        ({"MatMul(safe0, v70)": "MatMul(safe0, k70)"}, "both keys and values"),
        ({"Unsqueeze(next_v1": "Unsqueeze(next_v0"}, "share"),
        (SHARED_EARLY, "share"),
        (UNEVEN_HEADS, "reads more than a cache"),
        ({"mask": "chunks"}, "not causal"),
        ({"mask": "chunks", "window": 8192}, "not causal"),
        ({"positions": "mask"}, "outside attention"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_paged_attention_fails_where_it_would_be_wrong(tmp_path, form, reason):
    model = decoder(**form)
    conversion = convert(model, tmp_path)
    (note,) = conversion.notes
    assert "without paged attention" in note
    assert reason in note
    with pytest.raises(RuntimeError, match="undeclared parameters"):
        paged_windows(conversion.files[0])
    prompts = PROMPTS[:1] if form.get("mask") == "chunks" else PROMPTS  # chunks count the padding
    assert_generates(conversion.files[0], partial(next_logits, model), prompts)


@pytest.mark.parametrize("batch", [1, 2])
def test_paged_attention_fails_with_a_fixed_batch(tmp_path, batch):
    conversion = convert(decoder(mask="window"), tmp_path, batch=batch)
    assert any("without paged attention" in note for note in conversion.notes)
    with pytest.raises(RuntimeError, match="undeclared parameters"):
        paged_windows(conversion.files[0])


@pytest.mark.parametrize("mask", ["window", "alibi"])
def test_a_stateful_decoder_converts_again_without_growing(tmp_path, mask):
    model = decoder(mask=mask)
    first = convert(model, tmp_path)
    second = graphwright.convert(first.files[0], tmp_path / "again.xml")
    assert second.ops_after.total() <= first.ops_after.total()
    assert_generates(second.files[0], partial(next_logits, model))
    if mask == "window":
        assert paged_windows(second.files[0]) == [4, 4]
    else:
        np.testing.assert_array_equal(
            paged_slopes(second.files[0]), [[1 / 2, 1 / 4, 1 / 8, 1 / 16]] * 2
        )


@pytest.mark.parametrize(
    "options", [{"optimize": False}, {"reshapeable": True}, {"batch": "rows"}], ids=str
)
def test_other_options(tmp_path, options):
    model = decoder(mask="window")
    assert_generates(convert(model, tmp_path, **options).files[0], partial(next_logits, model))


def test_a_loaded_decoder_saves_as_state(tmp_path):
    model = decoder()
    loaded = graphwright.optimize(graphwright.load(model, kv_cache=True), "ir")
    graphwright.save(loaded, path := tmp_path / "model.xml")
    assert_generates(path, partial(next_logits, model))
    assert paged_windows(path) == [0, 0]


def test_a_fixed_batch_is_not_paged(tmp_path):
    (note,) = (n for n in convert(decoder(), tmp_path, batch=1).notes if "GenAI" in n)
    assert "fixed" in note


def test_refusals(tmp_path):
    with pytest.raises(UsageError, match="no cache"):
        convert(onnx_model("(float[n] x) => (float[n] y) { y = Relu(x) }"), tmp_path)
    with pytest.raises(UsageError, match="is for IR"):
        graphwright.convert(decoder(), tmp_path / "model.onnx", kv_cache=True)
    with pytest.raises(UsageError, match="which input is 'attention_mask'"):
        convert(decoder(positions="mask", attention_mask="kept"), tmp_path)
    with pytest.raises(UsageError, match="cannot be empty"):
        convert(decoder(), tmp_path, inputs="past_k0[batch,2,1..9,16]")
    with pytest.raises(Unsupported, match="not counted from an attention mask"):
        convert(decoder("group-query", **{"Sub(sums, one)": "Add(sums, one)"}), tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_rotary_embedding_keeps_its_kernel(tmp_path):
    model = onnx_model(
        """(float[b, 2, n, 8] x, float[b, 1, n, 8] angles) => (float[b, 2, n, 8] y) {
            first, second = Split<axis=3>(x, halves)  minus = Neg(second)
            turned = Concat<axis=3>(minus, first)  cos = Cos(angles)  sin = Sin(angles)
            real = Mul(x, cos)  imaginary = Mul(turned, sin)  y = Add(real, imaginary) }""",
        halves=ints(4, 4),
    )
    shapes = "x[rows,2,tokens,8],angles[rows,1,tokens,8]"
    (path, _) = graphwright.convert(model, tmp_path / "model.xml", inputs=shapes).files
    assert "RoPE" in kernels(path)
    feeds = {"x": floats(3, 2, 5, 8), "angles": floats(3, 1, 5, 8)}
    assert_same(openvino_runner(path)(feeds), run_onnxruntime(model, feeds))
