"""`--kv-cache` on decoders that cast their cache, or that use positions and masks in rarer ways."""

from functools import partial

import numpy as np
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import graphwright
from graphwright.errors import InvalidModel, Unsupported, UsageError
from tests.kv_cache.support import (
    WIDTH,
    assert_generates,
    compiled,
    decoder,
    in_each_layer,
    kernels,
    next_logits,
    paged_windows,
)
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import run_onnxruntime

POSITIONS, CAUSAL = "places = Identity(position_ids)", "is_past = GreaterOrEqual(distance, zero)"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.xml"


def notes_of(model, path):
    return "\n".join(graphwright.convert(model, path, kv_cache=True).notes)


@pytest.mark.parametrize("keep_io_types", [False, True])
@pytest.mark.parametrize("cap", [0, 9])
def test_a_cache_of_f16_grows(path, cap, keep_io_types):
    model = partial(decoder, "group-query", **{"do_rotary=1": f"do_rotary=1, softcap={cap}.0"})
    notes_of(convert_float_to_float16(model(), keep_io_types=keep_io_types), path)
    assert_generates(path, partial(next_logits, model()), tolerance=0.1)
    if not cap:
        assert kernels(path).count("ScaledDotProductAttention") == 2
        assert paged_windows(path) == [0, 0]


def lone_cache(past="b, old, 4", new="Identity(x)", axis=1, present="Identity(whole)"):
    return onnx_model(
        f"""(int64[b, n] input_ids, float[{past}] past) => (float[b, ?, 4] logits, float[] next) {{
            x = Gather(table, input_ids)  lifted = Unsqueeze(x, first)  new = {new}
            whole = Concat<axis={axis}>(past, new)  next = {present}  logits = Neg(whole) }}""",
        table=floats(4, 4),
        first=ints(0),
        second=ints(1),
        start=ints(-5),
        end=ints(2**62),
    )


def test_a_lone_cache_grows(path):
    assert "along axis 2" in notes_of(lone_cache(), path)
    request, feeds = compiled(path).create_infer_request(), [[[3, 1]], np.zeros(1, np.int32)]
    request.infer(feeds)
    np.testing.assert_array_equal(request.infer(feeds)[0], -floats(4, 4)[[[3, 1, 3, 1]]])


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (("2, b, old, 4", "Concat<axis=0>(lifted, lifted)", 2), "is not the batch"),
        (("rows, old, 4", "Concat<axis=0>(x, x)"), "is not the batch"),
        (("b, old, 4", "Identity(x)", 1, "Slice(whole, start, end, second)"), "its oldest entries"),
    ],
)
def test_caches_that_are_refused(path, parts, message):
    with pytest.raises(UsageError, match=message):
        notes_of(lone_cache(*parts), path)


def test_an_unsupported_op_is_not_blamed_on_the_cache(path):
    with pytest.raises(Unsupported, match="GroupQueryAttention"):
        notes_of(decoder("group-query", **{"do_rotary=1": "qk_output=1"}), path)


def test_guessed_roles_are_named(path):
    model = decoder(attention_mask="kept", position_ids="where")
    mask, positions = notes_of(model, path).splitlines()
    assert mask.startswith("'kept' is taken for a mask")
    assert positions.startswith("'where' is taken for the tokens' positions")
    assert_generates(path, partial(next_logits, model))
    assert "0 for padding" in notes_of(decoder(**{"int64[batch, total]": "float[b, total]"}), path)


def test_the_last_tokens_logits_get_an_axis(path):
    names = {"logits = MatMul(x2,": "x = Gather<axis=1>(x2, final)  logits = MatMul(x,"}
    model = partial(decoder, constants={"final": np.int64(-1)})
    notes_of(model(**names, **{"tokens, 50]": "50]"}), path)
    assert_generates(path, partial(next_logits, model()))


def test_keys_that_get_their_positions_after_the_cache(path):
    factors = np.repeat(0.8 ** np.arange(64, dtype="f")[:, None], WIDTH, 1)
    names = {
        "at = Gather(offsets, places)  x0 = Add(words, at)": """x0 = Identity(words)
            at = Gather(factors, places)  ours = Unsqueeze(at, axis1)
            theirs = Gather(factors, keys)""",
        "scaled_q0 = Mul(q40": "placed_q = Mul(q40, ours)  scaled_q0 = Mul(placed_q",
        "k80 = Transpose<perm=[0,1,3,2]>(k70": """placed_k = Div(k70, theirs)
            k80 = Transpose<perm=[0,1,3,2]>(placed_k""",
    }
    model = decoder(positions="past", constants={"factors": factors}, **names)
    notes_of(model, path)
    assert_generates(path, partial(next_logits, model))


@pytest.mark.parametrize(
    "names",
    [
        {
            "places = Unsqueeze(slots, axis0)": """row = Unsqueeze(slots, axis0)
                gaps = Sub(one, attention_mask)  padding = ReduceSum(gaps, axis1)
                own = Sub(row, padding)  places = Max(own, zero)"""
        },
        {
            "queries = Unsqueeze(slots, axis1)": """row = Unsqueeze(slots, axis0)
                extent = Shape(input_ids)  rows = Expand(row, extent)
                queries = Unsqueeze(rows, axes13)""",
            "places = Unsqueeze(slots, axis0)": "",
            "at = Gather(offsets, places)  x0 = Add(words, at)": "x0 = Identity(words)",
        },
    ],
    ids=["less the padding", "in a mask"],
)
def test_counts_that_must_include_the_padding(path, names):
    model = decoder(positions="past", constants={"axes13": ints(1, 3)}, **names)
    notes_of(model, path)
    assert_generates(path, partial(next_logits, model))


@pytest.mark.parametrize("epsilon", [None, 0.5])
def test_group_query_attention_with_norms(path, epsilon):
    """onnxruntime's CPU kernel lacks the norms, so it gets them as ops of their own."""
    gains = {"q_gain": floats(WIDTH, seed=1), "k_gain": floats(WIDTH, seed=2)}
    model = partial(decoder, "group-query", constants=gains)
    names = {"do_rotary=1": f"do_rotary=1, qk_norm_epsilon={epsilon}"} if epsilon else {}
    fused, apart = model(**names, **{"cos, sin)": "cos, sin, , , , , , q_gain, k_gain)"}), {}
    for x in "qk":
        steps = f"""{x}a{{n}} = MatMul(x{{n}}, w{x}{{n}})  {x}b{{n}} = Reshape({x}a{{n}}, split)
            {x}c{{n}} = RMSNormalization<epsilon={epsilon or 1e-6:f}>({x}b{{n}}, {x}_gain)
            {x}{{n}} = Reshape({x}c{{n}}, merged)"""
        apart |= in_each_layer(f"{x}{{n}} = MatMul(x{{n}}, w{x}{{n}})", steps)
    assert not notes_of(fused, path)
    assert_generates(path, partial(next_logits, model(**apart)))
    feeds = {"input_ids": np.array([[5, 9]]), "attention_mask": np.ones((1, 5), np.int64)}
    feeds |= {f"past_{x}{n}": floats(1, 2, 3, WIDTH) for x in "kv" for n in range(2)}
    got = graphwright.evaluate(graphwright.load(fused), feeds)
    for name, wanted in run_onnxruntime(model(**apart), feeds).items():
        np.testing.assert_allclose(got[name], wanted, 0, 2e-3)


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [(", , gain", InvalidModel, "only one"), ("gain, gain", Unsupported, "quantised cache")],
)
def test_group_query_inputs_that_are_refused(path, inputs, error, message):
    names = {"cos, sin)": f"cos, sin, , , , {inputs})"}
    with pytest.raises(error, match=message):
        notes_of(decoder("group-query", constants={"gain": floats(WIDTH)}, **names), path)


def test_counts_beside_group_query_attention_are_named(path):
    text = """words = Gather(table, input_ids)  old = Shape<start=2, end=3>(past_k0)
        before = Squeeze(old)  slots = Range(before, size, one)
        at = Gather(offsets, slots)  x0 = Add(words, at)"""
    model = decoder("group-query", **{"x0 = Gather(table, input_ids)": text})
    assert "padding on the left shifts" in notes_of(model, path)


def test_a_rotary_op_gets_the_positions(path):
    names = {
        "at = Gather(offsets, places)  x0 = Add(words, at)": """
            c = Gather(cos, places)  s = Gather(sin, places)
            x0 = RotaryEmbedding<num_heads=4>(words, c, s)"""
    }
    model = decoder("op", positions="past", **names)
    assert not notes_of(model, path)
    assert_generates(path, partial(next_logits, model))


@pytest.mark.parametrize(
    ("places", "reason"),
    [
        ("places = Slice(position_ids, axis0, axis1, axis0)", "of one token for another"),
        (
            "top = ReduceMax(position_ids, axis1)  places = Sub(top, position_ids)",
            "of one token for another",
        ),
        (
            "low = Min(position_ids, window)  up = Add(low, one)  places = Cast<to=6>(up)",
            "take for one of positions",
        ),
        ("top = ReduceMax(position_ids)  places = Min(top, position_ids)", None),
        ("up = Add(position_ids, one)  places = Cast<to=6>(up)", None),
    ],
)
def test_positions_that_paging_would_change(path, places, reason):
    notes = notes_of(decoder(**{POSITIONS: places}), path)
    assert reason in notes if reason else not notes


def test_a_window_near_the_end_of_a_stored_mask(path):
    table = np.tri(30, dtype=bool) & ~np.tri(30, k=-17, dtype=bool)
    lookup = "rows = Gather(stored, slots)  is_past = Gather<axis=1>(rows, keys)"
    assert not notes_of(decoder(constants={"stored": table}, **{CAUSAL: lookup}), path)
    assert paged_windows(path) == [17, 17]


def test_a_window_in_a_mask_too_large_to_evaluate(path):
    square = """column = Unsqueeze(keys, axis1)  gaps = Sub(column, keys)
        before_it = GreaterOrEqual(gaps, zero)  near = Less(gaps, window)
        square = And(before_it, near)  is_past = Gather(square, slots)"""
    assert "without paged attention" in notes_of(decoder(window=4096, **{CAUSAL: square}), path)


def test_a_stateful_decoder_whose_dims_are_not_tied_stays_paged(path):
    """The keys' new length also repeats the values, and nothing says that the two are equal."""
    names = {
        "v60 = Expand(v50, copies)": "target = Shape(k60)  v60 = Expand(v50, target)",
    }
    notes_of(decoder(**names), path)
    again = graphwright.convert(path, path.with_name("again.xml"))
    assert not again.notes
    assert paged_windows(again.files[0]) == [0, 0]
