"""Faults that random graphs found, each in its smallest form."""

import numpy as np
import onnx.parser
import pytest

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops.builder import Builder
from graphwright.ops.einsum import Einsum
from graphwright.ops.indexing import GatherND, ScatterND
from graphwright.ops.normalization import GroupNorm
from tests.support import loops
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround


def model(text):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g {text}')


@pytest.mark.parametrize("arithmetic", ["Sub(wide, x)", "Mul(x, wide)", "Max(wide, x)"])
def test_arithmetic_on_an_empty_broadcast_is_empty(arithmetic):
    source = model(f"""(int64[2] shape, float[1, 3] x) => (float[n, 3] y) <float three = {{3}}> {{
        wide = Expand(three, shape)
        y = {arithmetic}
    }}""")
    x = np.array([[1, 2, 5]], np.float32)
    feeds = ({"shape": np.array([rows, 3]), "x": x} for rows in (0, 1, 4))
    check_workaround("arithmetic-on-empty-broadcast", source, *feeds)


@pytest.mark.parametrize("rows", ["2", "n"])
@pytest.mark.parametrize("shape", [[4, 6], [1, 4, 6], [3, 4, 6]])
@pytest.mark.parametrize("function", ["Identity", "Sin"])
def test_a_product_reads_the_current_state(tmp_path, rows, shape, function):
    source = model(f"""(float[{rows}, 4] x, float{shape} s) => (float[] y, float{shape} next) {{
        weights = {function}(s)
        y = MatMul(x, weights)
        peak = ReduceMax(x)
        next = Add(s, peak)
    }}""")
    summary = graphwright.convert(source, tmp_path / "model.xml", state="s->next")
    assert "variable-as-weights" in summary.rules_fired
    run, state = openvino_runner(tmp_path / "model.xml"), np.zeros(shape, np.float32)
    for x in np.random.default_rng(0).normal(size=(3, 2, 4)).astype(np.float32):
        want = run_onnxruntime(source, {"x": x, "s": state})
        state = want.pop("next")
        assert_same(run({"x": x}), want)


@pytest.mark.parametrize("middle", ["Identity(p)", "PRelu(p, slopes)", "Pad(p, wider)"])
@pytest.mark.parametrize(
    "permutation",
    [
        "p = Gather<axis=1>(x, order)",
        "a, b, c = Split<axis=1, num_outputs=3>(x) p = Concat<axis=1>(c, b, a)",
    ],
)
def test_permuted_channels_before_a_convolution(permutation, middle):
    text = f"(float[1,3,4,4] x) => (y) {{ {permutation} m = {middle} y = Conv(m, w) }}"
    constants = {
        "order": ints(1, 2, 0),
        "slopes": floats(3, 1, 1),
        "wider": ints(*[0] * 5, 1, 0, 0),
    }
    source = onnx_model(text, w=floats(2, 4 if "Pad" in middle else 3, 1, 1), **constants)
    check_workaround("permuted-channels", source, {"x": floats(1, 3, 4, 4)})


@pytest.mark.parametrize("shape", [(1, 4, 4), (2, 4, 4), (4, 4), (4,)])
def test_an_outer_product_under_an_ellipsis_of_several_axes(shape):
    b = Builder()
    feeds = {"x": floats(2, 4, 4), "z": floats(*shape, seed=1)}
    inputs = [b.input(name, Fact(DType.f32, value.shape)) for name, value in feeds.items()]
    b.output("y", b(Einsum("...i,...j->...ij"), *inputs))
    check_workaround("wide-ellipsis", Model(b.graph), feeds)


def test_ellipses_of_different_widths(tmp_path):
    b = Builder()
    x, z = floats(2, 3, 4), floats(4, seed=1)
    inputs = [b.input(name, Fact(DType.f32, y.shape)) for name, y in (("x", x), ("z", z))]
    b.output("y", b(Einsum("...i,...i->..."), *inputs))
    graphwright.save(Model(b.graph), tmp_path / "m.onnx")
    assert_same(run_onnxruntime(tmp_path / "m.onnx", {"x": x, "z": z}), {"y": x @ z})


def test_indices_with_no_coordinates_stand_for_the_whole_tensor():
    b = Builder()
    feeds = {"x": floats(3, 4), "places": np.zeros((2, 0), np.int64)}
    x, places = b.input("x", Fact(DType.f32, (3, 4))), b.input("places", Fact(DType.i64, (2, 0)))
    b.output("copies", copies := b(GatherND(), x, places))
    b.output("tripled", b(ScatterND("add"), x, places, copies))
    check_workaround("no-coordinates", Model(b.graph), feeds)


def test_a_group_norm_of_a_constant_that_only_openvino_folds():
    text = """(float[1,4,2] x) => (y) {
        same = Where(never, x, one)
        normal = GroupNormalization<num_groups=2>(same, gain, gain)
        y = Mul(normal, x)
    }"""
    source = onnx_model(text, never=np.False_, one=np.float32(1), gain=floats(4))
    check_workaround("unsupported-group-norm", source, {"x": floats(1, 4, 2)}, reshapeable=True)
    assert graphwright.optimize(graphwright.load(source)).op_counts() == {"Multiply": 1}


def test_the_largest_of_quotients_by_zero_is_infinite():
    text = "(float[2] x, float[2] z) => (y) { q = Div(x, z) y = ReduceMax(q) }"
    feeds = {"x": np.float32([-1, -2]), "z": np.float32([0, 0])}
    check_workaround("infinite-extreme", onnx_model(text), feeds)


def test_no_rows_keep_a_size_that_openvino_knows_by_its_symbol(tmp_path):
    loop = loops.loop("n, yes", "", "float[?,1] row", "row = Gather<axis=1>(x, i)")
    text = f"""(float[k,m,1] x) => (y) {{
        sizes = Shape(x) n = Gather(sizes, one) rows = {loop}
        y = Transpose<perm=[1,0,2]>(rows)
    }}"""
    source = onnx_model(text, one=np.int64(1), yes=np.True_)
    graphwright.convert(source, path := tmp_path / "m.xml")
    assert openvino_runner(path)({"x": floats(5, 0, 1)})["y"].shape == (5, 0, 1)


def test_a_pad_of_a_scalar_size_keeps_its_formula():
    b = Builder()
    size = b.size(b.input("x", Fact(DType.f32, [b.graph.symbols.named("n")])), 0)
    assert b.pad(size, [], []).fact.values == size.fact.values


def test_a_pad_of_a_scalar_is_dropped():
    b = Builder()
    b.output("y", b.pad(b.input("x", Fact(DType.f32, ())), [], [], mode="reflect"))
    assert not graphwright.optimize(Model(b.graph)).op_counts()


def test_the_tail_of_a_softplus_that_is_divided_and_then_an_output():
    source = onnx_model("(float[2] x) => (y) { s = Softplus(x) y = Div(s, c) }", c=np.float32(3))
    check_workaround("softplus-tail", source, {"x": np.float32([-20, -83])})


def test_permuted_channels_of_a_reshapeable_model():
    text = "(float[1,3,4,4] x) => (y) { p = Gather<axis=1>(x, order) y = Conv(p, w) }"
    source = onnx_model(text, order=ints(1, 2, 0), w=floats(2, 3, 1, 1))
    check_workaround("permuted-channels", source, {"x": floats(1, 3, 4, 4)}, reshapeable=True)


def test_a_group_norm_in_a_loop():
    body = "n = GroupNormalization<num_groups=2>(s, gain, gain) t = Tanh(n)"
    loop = loops.loop("trips, , x", "float[1,4,3] s", "float[1,4,3] t", body)
    source = onnx_model(
        f"(float[1,4,3] x) => (y) {{ y = {loop} }}", trips=np.int64(2), gain=floats(4)
    )
    check_workaround("unsupported-group-norm", source, {"x": floats(1, 4, 3)})


def test_a_chain_of_products_with_a_weight_of_one_element():
    text = "(float[4,3] x) => (y) { a = MatMul(x, w) y = MatMul(a, v) }"
    source = onnx_model(text, w=floats(3, 1), v=floats(1, 1))
    check_workaround("weight-of-one-element", source, {"x": floats(4, 3)})


@pytest.mark.parametrize("size", ["n", "4096"])
def test_exact_quotients_are_floored_rightly(size):
    text = f"(float[{size}] x, float[{size}] z) => (y) {{ q = Div(x, z) y = Floor(q) }}"
    whole, divisor = np.float32(np.mgrid[1:65, 130:194].reshape(2, -1))
    check_workaround("rounded-quotient", onnx_model(text), {"x": whole * divisor, "z": divisor})


def test_an_f16_product_of_a_transposed_batch_loads_in_a_default_session(tmp_path):
    text = "(float16[2,n,4] x) => (y) { t = Transpose<perm=[1,0,2]>(x) y = MatMul(t, w) }"
    source, path = onnx_model(text, w=np.eye(4, dtype=np.float16)), tmp_path / "m.onnx"
    assert "f16-transposed-batch" in graphwright.convert(source, path).rules_fired
    x = floats(2, 3, 4).astype(np.float16)
    assert_same(run_onnxruntime(path, {"x": x}, optimising=True), {"y": x.transpose(1, 0, 2)})


def test_a_gather_from_an_empty_axis_is_empty(tmp_path):
    text = "(float[4,0,8] x) => (y) { y = Gather<axis=1>(x, places) }"
    source = onnx_model(text, places=np.zeros((1, 0), np.int64))
    summary = graphwright.convert(source, tmp_path / "m.xml", reshapeable=True)
    got = openvino_runner(tmp_path / "m.xml")({"x": floats(4, 0, 8)})
    assert_same(got, {"y": floats(4, 1, 0, 8)})
    assert "gather-of-nothing" in summary.rules_fired


def test_a_group_norm_takes_a_computed_scale():
    b = Builder()
    x, scale = (b.input(name, Fact(DType.f32, (2, 8, n, n))) for name, n in (("x", 4), ("s", 1)))
    normed = b(GroupNorm(2, 1e-5), x, b.constant(floats(8)), b.constant(floats(8)))
    b.output("y", b.mul(normed, b.add(scale, 1)))
    feeds = {"x": floats(2, 8, 4, 4), "s": floats(2, 8, 1, 1)}
    check_workaround("modulated-group-norm", Model(b.graph), feeds)


def test_a_strided_pointwise_convolution_takes_no_boxes():
    text = """(float[4,2,4,4] x, bool[4] keep) => (y) {
        kept = Compress<axis=0>(x, keep) r = Relu(kept) y = Conv<strides=[2,2]>(r, w)
    }"""
    feeds = ({"x": floats(4, 2, 4, 4), "keep": np.arange(4) < count} for count in (0, 2, 0))
    check_workaround("pool-of-no-images", onnx_model(text, w=floats(3, 2, 1, 1)), *feeds)


def test_scales_that_follow_another_inputs_size_are_read_in_each_call():
    text = """(float[1,1,6,6] x, float[n,m] z) => (y) {
        sizes = Shape(z) real = Cast<to=1>(sizes) ratios = Div(real, unit)
        scales = Concat<axis=0>(ones, ratios) y = Resize<mode="linear">(x, , scales)
    }"""
    source = onnx_model(text, unit=np.float32(16), ones=np.float32([1, 1]))
    feeds = ({"x": floats(1, 1, 6, 6), "z": floats(n, n)} for n in (32, 34))
    check_workaround("varying-resize-scale", source, *feeds)


def test_a_value_that_grows_in_a_loop_over_constants():
    loop = loops.loop("trips, , first", "float[?] s", "float[?] t", "t = Concat<axis=0>(s, s)")
    text = f"(float[1] x) => (y) {{ long = {loop} y = Add(long, x) }}"
    source = onnx_model(text, trips=np.int64(9), first=floats(2))
    check_workaround("reshaped-loop-state", source, {"x": floats(1)})


def test_rows_of_a_loop_over_constants_that_ends_by_its_values():
    text = """(float[1] x) => (y) {
        last, rows = Loop(trips, yes, first) <body = trip (int64 i, bool go, float s) =>
            (bool on, float t, float row) { t = Add(s, s) on = Less(t, bound) row = Neg(t) }>
        y = Add(rows, x) }"""
    numbers = {"trips": np.int64(99), "first": np.float32(1), "bound": np.float32(50)}
    source = onnx_model(text, yes=np.bool_(True), **numbers)
    check_workaround("loop-over-constants", source, {"x": floats(1)})


def test_a_recurrence_reads_its_bias_from_the_current_state(tmp_path):
    text = """(float[3,2,4] x, float[1,18] s) => (y, next) {
        y = GRU<hidden_size=3>(x, w, r, s) next = Add(s, step)
    }"""
    source = onnx_model(text, w=floats(1, 9, 4), r=floats(1, 9, 3), step=floats(18))
    graphwright.convert(source, tmp_path / "m.xml", state="s->next")
    run, x, state = openvino_runner(tmp_path / "m.xml"), floats(3, 2, 4), 0 * floats(1, 18)
    for _ in range(2):
        want = run_onnxruntime(source, {"x": x, "s": state})
        state = want.pop("next")
        assert_same(run({"x": x}), want)


def test_a_scatter_that_sums_stays_in_f32(tmp_path):
    text = '(float[4,3] x, float[2,3] u) => (y) { y = ScatterND<reduction="add">(x, rows, u) }'
    source, feeds = onnx_model(text, rows=np.int64([[0], [0]])), {"x": floats(4, 3)}
    graphwright.convert(source, tmp_path / "m.onnx", fp16=True)
    feeds["u"] = floats(2, 3)
    assert_same(run_onnxruntime(tmp_path / "m.onnx", feeds), run_onnxruntime(source, feeds))


def test_onnxruntime_runs_capital_labels_and_one_hot_of_a_scalar(tmp_path):
    text = """(float[2,3] x, float[4,3] z, int64 k) => (y, hot) {
        y = Einsum<equation="ba,Ca">(x, z) hot = OneHot(k, depth, values)
    }"""
    source = onnx_model(text, depth=np.int64(3), values=np.float32([0, 1]))
    graphwright.convert(source, tmp_path / "m.onnx")
    x, z = floats(2, 3), floats(4, 3, seed=1)
    got = run_onnxruntime(tmp_path / "m.onnx", {"x": x, "z": z, "k": np.array(1)})
    assert_same(got, {"y": z @ x.T, "hot": np.float32([0, 1, 0])})
