"""`verify` on language models: exact conversions match, and planted faults are found."""

import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as ops
import pytest

import graphwright
from graphwright.errors import UsageError
from graphwright.verification.language.divergence import divergences
from tests.checking import unchecked
from tests.kv_cache import support
from tests.kv_cache.support import decoder, in_each_layer
from tests.support.models import floats, onnx_model
from tests.support.runtimes import openvino_core

ALL_RUNS = ["one sequence", "reordered beams", "a left-padded batch"]


@pytest.fixture(autouse=True)
def quickly():
    with unchecked():  # tests/kv_cache checks the rewrites of these decoders
        yield


@pytest.fixture
def recheck(cli):
    """Verifies the last conversion again, after `change` has edited it as an OpenVINO model."""

    def run(change, *flags):
        change(model := openvino_core().read_model("out.xml"))
        ov.save_model(model, "changed.xml", compress_to_fp16=False)
        return json.loads(cli("verify", "source.onnx", "changed.xml", "--json", *flags)[1])

    return run


def readers_of(model, name):
    return list(model.input(name).get_target_inputs())


def ignore_beams(model):
    beams = model.input("beam_idx")
    readers = readers_of(model, "beam_idx")
    counts = ops.cum_sum(ops.add(ops.multiply(beams, np.int32(0)), np.int32(1)), np.int32(0), True)
    for reader in readers:
        reader.replace_source_output(counts.output(0))


def swap_caches(model):
    first, _, second, _ = sorted(model.get_sinks(), key=lambda sink: sink.get_variable_id())[::-1]
    first.input(0).replace_source_output(second.input_value(0))


def with_weights(model, change, pattern=r"(w[qkv]\d|head)(\.0)?"):
    """Store some weights as the arrays that `change` returns: one to cast, or codes and scales."""
    nodes = []
    for tensor in [t for t in model.graph.initializer if re.fullmatch(pattern, t.name)]:
        parts = change(onnx.numpy_helper.to_array(tensor))
        names = [f"{tensor.name}.{index}" for index in range(len(parts))]
        kind, options = ("DequantizeLinear", {}) if parts[1:] else ("Cast", {"to": 1})
        nodes.append(onnx.helper.make_node(kind, names, [tensor.name], **options))
        model.graph.initializer.remove(tensor)
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, parts, names))
    for node in nodes:
        model.graph.node.insert(0, node)
    return model


def unsure():
    """A decoder whose logits are about as far apart as a trained model's."""
    return with_weights(decoder(), lambda weight: [weight / 4], "head")


def compressed(model, bits):
    def rounded(weight):
        scales = np.abs(weight).max(0) / (2 ** (bits - 1) - 1)
        codes = np.rint(weight / scales).astype(np.int8)
        return codes.astype(np.int8 if bits == 8 else ml_dtypes.int4), scales

    return with_weights(model, rounded)


@pytest.mark.parametrize(
    ("options", "runtime"),
    [
        ({}, "numpy"),
        ({"attention": "op", "mask": "window"}, "native"),
        ({"mask": "alibi", "positions": "mask"}, "native"),
        ({"positions": "past", "input_ids": "words_in", "logits": "scores"}, "native"),
        ({"attention": "group-query", "mask": "window"}, "native"),
    ],
    ids=str,
)
def test_an_exact_conversion_matches_tightly(verify, options, runtime):
    report = verify(decoder(**options), None, "--runtime", runtime, kv_cache=True)
    figures = report["generation"]
    assert (report["match"], report["tolerance"], figures["runs"]) == (True, 1e-3, ALL_RUNS)
    assert figures["largest_divergence"] < 1e-7
    assert (figures["agreement"], figures["divergence_limit"]) == (1, None)
    assert figures["positions"] > 100


@pytest.mark.parametrize(
    ("source", "other", "call"),
    [
        ({"mask": "window"}, {"mask": "window", "window": 5}, "the prompt of one sequence"),
        ({"mask": "window", "window": 57}, {}, r"step \d of one sequence, with 57 tokens"),
        ({}, {"Identity(position_ids)": "Unsqueeze(slots, axis0)"}, "the prompt of a left-padded"),
        ({}, {"And(is_past, is_key)": "Identity(is_past)"}, "the prompt of a left-padded batch"),
    ],
)
def test_wrong_masks_and_positions_are_found(verify, source, other, call):
    report = verify(decoder(**source), decoder(**other), kv_cache=True)
    assert (report["match"], report["first_wrong"]["cause"]) == (False, "graph")
    assert re.match(call, report["generation"]["first_wrong_call"])
    assert report["generation"]["largest_divergence"] > 1e-3


@pytest.mark.parametrize(
    ("change", "call", "tensors"),
    [
        (swap_caches, "step 1 of one sequence", {"next_v1"}),
        (ignore_beams, "step 1 of reordered beams", {"next_k0", "next_v0"}),
    ],
)
def test_a_wrong_cache_is_located(verify, recheck, change, call, tensors):
    assert verify(decoder(), kv_cache=True)["match"]
    report = recheck(change)
    assert report["generation"]["first_wrong_call"].startswith(call)
    assert report["first_wrong"]["tensor"] in tensors
    assert report["first_wrong"]["cause"] == "graph"


@pytest.mark.parametrize(
    ("attention", "state", "runs"),
    [
        ("spelled-out", "past_*->next_*", ALL_RUNS[::2]),
        ("op", "past_k*->next_k*", ALL_RUNS[::2]),
        ("group-query", "past_*->next_*", ALL_RUNS[:1]),
    ],
)
def test_plain_state_is_stepped_without_beams(verify, attention, state, runs):
    report = verify(decoder(attention), state=state)
    assert (report["match"], report["generation"]["runs"]) == (True, runs)


def test_faults_in_plain_state_are_found(verify, monkeypatch):
    report = verify(decoder(), state="past_k*->next_v*,past_v*->next_k*")
    assert report["generation"]["first_wrong_call"].startswith("step 1 of one sequence")
    monkeypatch.setattr(support, "LONGEST", 400)
    report = verify(decoder(), decoder(mask="window", window=200), state="past_*->next_*")
    assert "a long sequence" in report["generation"]["first_wrong_call"]


def test_state_of_other_models_is_no_mismatch(cli):
    text = (
        "(float[2] x, float[2] old) => (float[2] y, float[2] new) {new = Add(x, old) y = Neg(new)}"
    )
    onnx.save(onnx_model(text), "sum.onnx")
    graphwright.convert("sum.onnx", "sum.xml", state="old->new")
    with pytest.raises(UsageError, match="'old' is a variable"):
        cli("verify", "sum.onnx", "sum.xml")


def test_a_wrong_weight_is_located(verify):
    wrong = with_weights(decoder(), lambda weight: [-weight], "wv1")
    report = verify(decoder(), wrong, "--reproducer", "small", kv_cache=True)
    assert report["first_wrong"]["tensor"] == "v1"
    assert Path("small/inputs.npz").exists()


@pytest.mark.parametrize("attention", ["spelled-out", "op", "group-query"])
def test_a_long_window_is_passed_or_named(verify, monkeypatch, attention):
    monkeypatch.setattr(support, "LONGEST", 400)
    report = verify(decoder(attention, "window", window=240), decoder(attention), kv_cache=True)
    assert "a long sequence" in report["generation"]["first_wrong_call"]
    report = verify(decoder(attention, "window", window=2000), kv_cache=True)
    assert any("sliding window of 2000" in note for note in report["notes"])


FILLED = in_each_layer("Add(scores{n}, bias)", "Where(hidden, lowest, scores{n})") | {
    "bias = Where(seen, none, lowest)": "far = GreaterOrEqual(distance, window)"
    "  later = Not(causal)  hidden = Or(later, far)"
}
BIASED = {
    "bias = Where(seen, none": "far = Cast<to=1>(distance)  tilt = Mul(far, slopes)"
    "  bias = Where(seen, tilt",
    "constants": {"slopes": np.float32(-0.01)},
}


@pytest.mark.parametrize(
    "form",
    [
        support.with_sinks(),
        in_each_layer(
            "p{n} = Softmax(masked{n})", "m{n} = Max(masked{n}, lowest)  p{n} = Softmax(m{n})"
        ),
        in_each_layer("MatMul(safe{n}, v7{n})", "Attention(q4{n}, k7{n}, v7{n}, bias)"),
        FILLED,
        BIASED,
    ],
    ids=["sinks", "floor", "op", "fill", "bias"],
)
def test_a_lost_window_is_found_however_it_is_applied(verify, monkeypatch, form):
    monkeypatch.setattr(support, "LONGEST", 400)
    source, wrong = (decoder(mask="window", window=n, **form) for n in (128, 1 << 21))
    report = verify(source, wrong, kv_cache=True)
    assert "a long sequence" in report["generation"]["first_wrong_call"]


def test_a_lost_window_is_found_if_only_a_prompt_has_it(verify, monkeypatch):
    monkeypatch.setattr(support, "LONGEST", 400)
    report = verify(decoder(**support.with_window_in_each_call(128)), decoder(), kv_cache=True)
    assert "a long sequence" in report["generation"]["first_wrong_call"]


def banning(**form):
    """A decoder with one logit so low that any error of the others is small beside it."""
    constants = {"head": floats(64, 50) / 8, "ban": np.float32([-5000] + [0] * 49)}
    names = {"logits = MatMul(x2, head)": "free = MatMul(x2, head)  logits = Add(free, ban)"}
    return decoder(constants=constants, **form, **names)


def test_a_banned_token_hides_no_fault(verify):
    assert verify(banning(), kv_cache=True)["match"]
    report = verify(banning(mask="window", window=12), banning(), kv_cache=True)
    assert report["match"] is False
    assert "diverges by" in report["outputs"][0]["problem"]


def test_a_gained_window_is_found_behind_the_same_ports(verify, monkeypatch):
    monkeypatch.setattr(support, "LONGEST", 400)
    report = verify(decoder(), decoder(mask="window", window=300), out="out.onnx")
    assert "a long sequence" in report["generation"]["first_wrong_call"]


def test_a_lost_mask_is_named(verify):
    names = {
        "int64[batch, total] attention_mask, ": "",
        "is_token = Cast<to=9>(attention_mask)  is_key = Unsqueeze(is_token, axes12)": "",
        "And(is_past, is_key)": "Identity(is_past)",
    }
    report = verify(decoder(), decoder(**names), kv_cache=True)
    assert any("padding was not checked" in note for note in report["notes"])


def test_stateless_decoders_are_also_compared_as_ordinary_models(verify):
    report = verify(decoder(), out="out.onnx")
    assert [output["status"] for output in report["outputs"]] == ["match"] * 5
    assert "past_k0" in report["inputs"][0]
    assert report["generation"]["runs"] == ALL_RUNS
    late = decoder(mask="window", window=57)
    assert "step" in verify(decoder(), late, "--runs", "1")["generation"]["first_wrong_call"]


def test_group_query_attention_is_never_padded_on_the_left(verify):
    report = verify(decoder("group-query"))
    assert (report["match"], report["generation"]["runs"]) == (True, ALL_RUNS[:2])


def test_a_stateful_source(verify, recheck, cli):
    verify(decoder(), kv_cache=True)
    recheck(swap_caches)
    assert cli("convert", "out.xml", "-o", "again.xml", "--verify")[0] == 0
    assert cli("convert", "out.xml", "-o", "again.xml", "--verify", "--reshapeable")[0] == 0
    assert cli("verify", "out.xml", "source.onnx")[0] == 0
    status, text = cli("verify", "out.xml", "changed.xml")
    assert (status, "  in       step 1 of one sequence" in text) == (1, True)


@pytest.mark.parametrize("sizes", ["[1, tokens]", "[2, tokens]", "[batch, 1]"])
def test_fixed_sizes_are_respected(verify, sizes):
    names = {"[batch, tokens]": sizes, "[batch, tokens,": f"{sizes[:-1]},"}
    names["[batch,"] = f"{sizes.split()[0]}"
    assert verify(decoder(**names), kv_cache=True)["match"]
    wrong = decoder(mask="window", window=20, **names)
    assert verify(decoder(**names), wrong, kv_cache=True)["match"] is False


def test_a_decoder_that_takes_embeddings(verify):
    names = {
        "int64[batch, tokens] input_ids": "float[batch, tokens, 64] inputs_embeds",
        "Shape<start=1>(input_ids)": "Shape<start=1, end=2>(inputs_embeds)",
        "Gather(table, input_ids)": "Identity(inputs_embeds)",
    }
    report = verify(decoder("op", **names), kv_cache=True)
    assert (report["match"], report["generation"]["runs"]) == (True, ALL_RUNS)


def test_other_outputs_are_compared(verify):
    def showing(name):
        model = decoder()
        model.graph.node.append(onnx.helper.make_node("Neg", [name], ["hidden"]))
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info("hidden"))
        return model

    for other, status in ((showing("x2"), "match"), (showing("x1"), "differs"), (None, "differs")):
        report = verify(showing("x2"), other or decoder(), kv_cache=True)
        assert [output["status"] for output in report["outputs"]] == ["match", status]


def test_logits_without_numbers_never_match(verify):
    broken = with_weights(decoder(), lambda weight: [weight * np.nan], "head")
    assert verify(broken, kv_cache=True)["match"] is None
    report = verify(decoder(), broken, kv_cache=True)
    assert (report["match"], report["generation"]["divergence"]) == (False, None)


def test_a_model_that_stops_differs(verify):
    short = with_weights(decoder(), lambda table: [table[:56]], "offsets")
    report = verify(decoder(), short, "--runtime", "numpy", kv_cache=True)
    assert report["outputs"][0]["problem"] == "it does not run"
    assert "with 56 tokens" in report["generation"]["first_wrong_call"]


def test_only_weights_that_were_rounded_widen_the_tolerance(verify):
    half = with_weights(decoder(), lambda weight: [weight.astype(ml_dtypes.bfloat16)])
    assert verify(half, kv_cache=True)["tolerance"] == 1e-3
    assert verify(compressed(decoder(), 8), kv_cache=True)["tolerance"] == 1e-3
    report = verify(decoder(), kv_cache=True, fp16=True)
    assert (report["match"], report["tolerance"]) == (True, 0.02)


@pytest.mark.parametrize("bits", [8, 4])
def test_compressed_weights_are_judged_by_divergence(verify, recheck, bits):
    other = compressed(unsure(), bits)
    for options in ({"out": "out.onnx"}, {"kv_cache": True}):
        report = verify(unsure(), other, **options)
        assert report["match"]
        assert 1e-4 < report["generation"]["divergence"] < report["generation"]["divergence_limit"]
    assert recheck(lambda _: None, "--tolerance", "1e-3")["match"] is False
    wrong = compressed(with_weights(unsure(), lambda weight: [-weight], "wv0"), bits)
    fault = verify(unsure(), wrong, kv_cache=True)["first_wrong"]
    assert (fault["tensor"], fault["cause"]) == ("v0", "graph")


def test_compression_that_loses_too_much_is_named(verify):
    fault = verify(decoder(), compressed(decoder(), 4), kv_cache=True)["first_wrong"]
    assert fault["cause"] == "compression"


def test_max_error_chooses_the_bits_of_a_decoder(cli):
    onnx.save(decoder(), "source.onnx")
    np.savez("prompt.npz", input_ids=np.arange(30))
    words = "--kv-cache", "--weights", "int4", "--max-error", "0.1", "--samples", "prompt.npz"
    status, text = cli("convert", "source.onnx", "-o", "out.xml", "--verify", *words)
    assert (status, "on the given prompts" in text) == (0, True)
    assert re.search(r"more bits for [1-9]", text)


def test_compression_does_not_hide_a_small_fault_in_the_cache(verify, recheck):
    def fade(model):
        sink = model.get_sinks()[0]
        faded = ops.multiply(sink.input_value(0), np.float32(0.99))
        sink.input(0).replace_source_output(faded.output(0))

    verify(unsure(), compressed(unsure(), 4), kv_cache=True)
    report = recheck(fade)
    assert report["generation"]["divergence"] < report["generation"]["divergence_limit"]
    assert (report["match"], report["first_wrong"]["cause"]) == (False, "graph")
    assert "through its cache" in report["outputs"][0]["problem"]


def test_given_prompts(verify):
    ids = np.arange(40).reshape(2, 20)
    np.savez("prompt.npz", input_ids=ids, attention_mask=ids > 11)
    for options in ({}, {"kv_cache": True}):
        report = verify(decoder(), None, "--inputs", "prompt.npz", **options)
        assert (report["match"], report["generation"]["text"]) == (True, "the given prompts")
        assert report["inputs"][:2] == [{"input_ids": "i64[1, 4]"}, {"input_ids": "i64[1, 10]"}]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": [1]}, "no input named 'ids'"),
        ({"attention_mask": [1]}, "which gives the prompt, is missing"),
        ({"input_ids": [1.0]}, "expected integers"),
        ({"input_ids": [50]}, "outside the vocabulary of 50"),
        ({"input_ids": [1], "attention_mask": [0]}, "has no tokens"),
        ({"input_ids": np.zeros((1, 0), int)}, "has no tokens"),
        ({"input_ids": [1, 2], "attention_mask": [1]}, "the mask is"),
        ({"input_ids": [1] * 70}, "the source refuses a prompt"),
    ],
)
def test_bad_prompts(cli, arrays, message):
    np.savez("prompt.npz", **arrays)
    onnx.save(decoder("op"), "source.onnx")
    with pytest.raises(UsageError, match=message):
        cli("verify", "source.onnx", "source.onnx", "--inputs", "prompt.npz")


def test_convert_verify_and_max_error(cli):
    onnx.save(decoder(), "source.onnx")
    words = "convert", "source.onnx", "-o", "out.xml", "--kv-cache", "--verify"
    status, text = cli(*words)
    assert (status, "source     onnxruntime" in text) == (0, True)
    assert re.search(r"divergence mean \S+e-\d+, .*\ntop token  agrees at 100.0% of \d+", text)
    status, text = cli(*words, "--fp16", "--max-error", "3e-4")
    assert status == 0
    assert re.search(r"with [1-9]\d* of \d+ weights kept", text)


def test_a_decoder_with_other_inputs_is_refused_with_the_reason(cli):
    names = {") => (": ", float[1] gain) => ("}
    onnx.save(decoder(**names), "source.onnx")
    graphwright.convert("source.onnx", "out.xml", kv_cache=True)
    with pytest.raises(UsageError, match="'gain' does not follow from the tokens"):
        cli("verify", "source.onnx", "out.xml")


def test_divergence():
    wanted, got = np.log([[0.5, 0.5, 1e-300]]), np.log([[0.25, 0.5, 0.25]])
    np.testing.assert_allclose(divergences(wanted + 7, got), [np.log(2) / 2])
    assert divergences(np.array([[0, -np.inf]]), np.array([[3, -np.inf]])) == [0]


def test_chunks_of_attention_are_passed_or_named(verify, monkeypatch):
    monkeypatch.setattr(support, "LONGEST", 400)
    report = verify(decoder(mask="chunks", window=200), decoder(), kv_cache=True)
    assert "a long sequence" in report["generation"]["first_wrong_call"]
    report = verify(decoder(mask="chunks", window=8192), decoder(), kv_cache=True)
    assert any("8192 tokens" in note for note in report["notes"])


def test_a_stored_mask_is_no_compressed_weight(verify):
    def masked_by(table):
        lookup = "rows = Gather(stored, slots)  part = Gather<axis=1>(rows, keys)"
        names = {"is_past = GreaterOrEqual(distance, zero)": f"{lookup} is_past = Cast<to=9>(part)"}
        return decoder(constants={"stored": table}, **names)

    wrong = with_weights(masked_by(np.tri(64, dtype=bool)), lambda head: [head * 1.02], "head")
    assert verify(masked_by(np.tri(64, dtype="f")), wrong, kv_cache=True)["match"] is False


def test_a_cache_whose_width_is_a_name(verify):
    assert verify(decoder("group-query", **{"past, 16]": "past, width]"}), kv_cache=True)["match"]
