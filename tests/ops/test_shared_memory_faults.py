"""Faults of OpenVINO with tensors that are shared, reused or left from an earlier call."""

import ml_dtypes
import numpy as np
import pytest

import graphwright
from tests.support import loops
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import layer_counts
from tests.support.workarounds import check_workaround, converted

ROWS = {"x": floats(4, 32)}


def levels(*shape, dtype=np.int8):
    return (floats(*shape) * 3).clip(-7, 7).astype(np.int8).astype(dtype)


def scales(*shape):
    return abs(floats(*shape)) / 10 + 0.01


@pytest.mark.parametrize(
    "nodes",
    [
        "v = Softmax(x)",
        "v = LayerNormalization(x, gain)",
        "v = ScatterND<reduction='add'>(x, first, row)",
        "a = Reshape(x, six) b = Reshape(s, six) sum = Add(a, b) v = Reshape(sum, dims)",
        "both = Concat<axis=0>(x, s) soft = Softmax(both) v = Slice(soft, zero, two)",
    ],
)
def test_a_captured_tensor_lasts_for_every_trip(nodes):
    body = f"{nodes} t = Add(v, s)".replace("'", '"')
    loop = loops.loop("trips, , z", "float[2,3] s", "float[2,3] t", body)
    constants = {"six": ints(6), "dims": ints(2, 3), "zero": ints(0), "two": ints(2)}
    constants |= {"gain": floats(3), "first": ints(0)[None], "row": floats(1, 3)}
    text = f"(float[2,3] x, float[2,3] z) => (y) {{ y = {loop} }}"
    model = onnx_model(text, trips=np.int64(3), **constants)
    check_workaround("overwritten-capture", model, {"x": floats(2, 3), "z": floats(2, 3, seed=1)})


def test_a_row_of_a_captured_tensor_is_not_copied_again(tmp_path):
    body = "row = Gather(x, i) sum = Add(row, s) t = Add(sum, z)"
    model = loops.model_of("mat y", "y = " + loops.loop("count, go, z", "mat s", "mat t", body))
    assert "overwritten-capture" not in converted(model, tmp_path / "m.xml")


def test_a_loop_of_no_trips_keeps_the_first_shape():
    body = "t = ReduceMax(s, front)"
    model = loops.model_of("mat y", "y = " + loops.loop("count, go, x", "mat s", "mat t", body))
    check_workaround("shape-after-no-trips", model, *loops.runs())


def test_rows_of_a_carried_value_that_is_broadcast_in_the_first_trip():
    loop = loops.loop("trips, , first", "mat s", "mat t, mat row", "t = Add(s, x) row = Tanh(t)")
    text = f"(float[2,3] x) => (y) {{ last, y = {loop} }}".replace("mat", "float[?,?]")
    model = onnx_model(text, trips=np.int64(2), first=floats(1, 3))
    check_workaround("reshaped-loop-state", model, {"x": floats(2, 3)})


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_a_pool_over_no_boxes_forgets_the_call_before(pool):
    text = f"""(float[4,2,4,4] x, bool[4] keep) => (y, total) {{
        kept = Compress<axis=0>(x, keep)
        y = {pool}<kernel_shape=[2,2]>(kept)
        total = ReduceSum(y)
    }}"""
    feeds = ({"x": floats(4, 2, 4, 4), "keep": np.arange(4) < count} for count in (0, 2, 0))
    check_workaround("pool-of-no-images", onnx_model(text), *feeds)


def test_a_pool_of_an_ordinary_batch_stays_one_layer(tmp_path):
    model = onnx_model("(float[n,2,4,4] x) => (y) { y = MaxPool<kernel_shape=[2,2]>(x) }")
    assert not converted(model, tmp_path / "m.xml")


def test_a_window_larger_than_its_input_gets_a_warning(tmp_path):
    text = "(float[n,2,1] x) => (y) { y = MaxPool<kernel_shape=[2], strides=[2]>(x) }"
    notes = graphwright.convert(onnx_model(text), tmp_path / "m.xml").notes
    assert any("larger than the input" in note for note in notes)


SWAP = "Transpose<perm=[0,2,1,3]>"


@pytest.mark.parametrize("weights", ["Identity(p)", "Mul(p, gate)"])
@pytest.mark.parametrize(
    ("before", "result", "after"),
    [(SWAP, "o", "Identity"), ("Identity", "o", SWAP), (SWAP, "g", SWAP)],
)
def test_attention_with_as_many_heads_as_queries(before, result, after, weights):
    text = f"""(float[2,4,4,8] x, float[2,4,8,5] k, float[2,4,5,8] v) => (y) {{
        a = MatMul(x, first) q = {before}(a) j = Softmax(k) u = Softmax(v)
        s = MatMul(q, j) p = Softmax(s) w = {weights} o = MatMul(w, u)
        g = Mul(o, gate) t = {after}({result}) y = MatMul(t, second)
    }}"""
    model = onnx_model(text, first=floats(8, 8), second=floats(8, 3), gate=floats(4, 1, 1))
    feeds = {"x": floats(2, 4, 4, 8), "k": floats(2, 4, 8, 5), "v": floats(2, 4, 5, 8)}
    check_workaround("overwritten-queries", model, feeds)


TIED = "a = Gemm<transB=1>(x, w) r = Tanh(a) y = Gemm(r, w)"
TIED_EINSUM = 'a = Einsum<equation="ij,kj->ik">(x, w) y = Einsum<equation="ij,jk->ik">(a, w)'


@pytest.mark.parametrize(
    ("nodes", "constants"),
    [
        (TIED, {"w": floats(32, 32)}),
        (TIED_EINSUM, {"w": floats(32, 32)}),
        ("w = Cast<to=1>(h) " + TIED, {"h": floats(32, 32).astype(np.float16)}),
        ("w = DequantizeLinear(q, s) " + TIED, {"q": levels(32, 32), "s": scales(32)}),
        (
            "w = DequantizeLinear<block_size=16>(q, s) " + TIED,
            {"q": levels(16, 32), "s": scales(16, 2)},
        ),
    ],
)
def test_a_weight_that_only_one_product_transposes(nodes, constants):
    model = onnx_model(f"(float[4,32] x) => (y) {{ {nodes} }}", **constants)
    check_workaround("tied-weight", model, ROWS)


def dequantizing(use, shape, axis, block, dtype=np.int8):
    sizes = [size // block if at == axis else size for at, size in enumerate(shape) if block]
    dequantize = f"DequantizeLinear<axis={axis}, block_size={block}>(q, s)"
    port = "int64[3] x" if "Gather" in use else "float[4,32] x"
    text = f"({port}) => (y) {{ w = {dequantize} y = {use} }}"
    return onnx_model(text, q=levels(*shape, dtype=dtype), s=scales(*sizes or [shape[axis]]))


PLAIN, TRANSPOSED = ("MatMul(x, w)", (32, 64)), ("Gemm<transB=1>(x, w)", (64, 32))
TABLE = "Gather(w, x)", (32, 64)


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4])
@pytest.mark.parametrize("layout", [(*PLAIN, 0, 0), (*TRANSPOSED, 1, 0)])
def test_weights_with_a_scale_for_each_input_channel(layout, dtype):
    check_workaround("scale-along-summed-axis", dequantizing(*layout, dtype), ROWS)


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.int4])
@pytest.mark.parametrize("layout", [(*PLAIN, 1, 16), (*TRANSPOSED, 0, 16), (*TABLE, 0, 16)])
def test_weights_in_blocks_of_outputs(layout, dtype):
    feeds = {"x": ints(0, 5, -1)} if layout[0] == TABLE[0] else ROWS
    check_workaround("groups-of-rows", dequantizing(*layout, dtype), feeds)


@pytest.mark.parametrize("layout", [(*TABLE, 1, 0), (TABLE[0], (8, 2, 4), 1, 0)])
def test_a_table_with_a_scale_for_each_column(layout):
    check_workaround("scale-across-rows", dequantizing(*layout), {"x": ints(0, 5, -1)})


@pytest.mark.parametrize(
    "layout",
    [
        *((*PLAIN, 1, 0), (*PLAIN, 0, 16), (*TRANSPOSED, 0, 0), (*TRANSPOSED, 1, 16)),
        *((*TABLE, 0, 0), (*TABLE, 1, 16)),
    ],
)
def test_the_usual_compressed_weights_stay_compressed(tmp_path, layout):
    graphwright.convert(dequantizing(*layout), tmp_path / "m.xml")
    assert "PReLU" not in layer_counts(tmp_path / "m.xml")


@pytest.mark.parametrize("step", ["u = Softmax(p)", "s = Softmax(p) u = Abs(s)"])
def test_a_carried_value_that_is_computed_in_the_memory_of_another(step):
    nodes = f"t = Add(q, half) {step}"
    loop = loops.loop("count, go, x, z", "mat p, mat q", "mat t, mat u", nodes)
    model = loops.model_of("mat y, mat w", f"y, w = {loop}")
    check_workaround("aliased-loop-state", model, *loops.runs())
