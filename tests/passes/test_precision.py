"""Which values are sensitive, and that folding and --fp16 cost them no more than rounding."""

from functools import partial

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphwright
from graphwright.graph import weights as weight_module
from graphwright.graph.weights import ArrayWeight
from graphwright.passes.precision import sensitivity
from graphwright.passes.precision.channels import Grid, channel_peaks
from graphwright.passes.precision.sensitivity import Need, need_of
from tests.checking import unchecked
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

LEARNED = floats(64, 64) / 8


def f32(*values):
    return np.array(values, np.float32)


def model_of(nodes, x="float[n,m]", y="", **constants):
    typed = {k: np.float32(v) if isinstance(v, float) else v for k, v in constants.items()}
    return onnx_model(f"({x} x) => ({y} y) {{ {nodes} }}", **typed)


def tensors_of(model):
    nodes = model.graph.walk()
    return {name: tensor for node in nodes for tensor in node.outputs for name in tensor.names}


def assert_each_close(got, wanted, tolerance):
    """Each channel is compared on its own scale."""
    scale = np.abs(wanted).max(axis=0)
    assert (np.abs(got.astype(np.float64) - wanted) <= tolerance * scale).all(), (got, wanted)


@pytest.fixture(params=["out.xml", "out.onnx"])
def out(request, tmp_path):
    return tmp_path / request.param


def run_converted(source, out, x, **options):
    graphwright.convert(source, out, **options)
    if out.suffix == ".xml":
        return openvino_runner(out)({"x": x})["y"]
    return run_onnxruntime(str(out), {"x": x})["y"]


@pytest.mark.parametrize(
    ("nodes", "need"),
    [
        ("y = Relu(x)", Need.NONE),
        ("y = Floor(x)", Need.EXACT),
        ("a = Transpose(x) b = Concat<axis=0>(a, a) y = Cast<to=7>(b)", Need.EXACT),
        ("y = Cast<to=9>(x)", Need.EXACT),
        ("y = Less(x, one)", Need.EXACT),
        ("y = Equal(x, lowest)", Need.NONE),
        ("y = ArgMax(x)", Need.EXACT),
        ("y = Mod<fmod=1>(x, one)", Need.EXACT),
        ("a = MatMul(x, whole) y = Sin(a)", Need.EXACT),
        ("a = MatMul(x, learned) y = ArgMax(a)", Need.NONE),
        ("r = Relu(x) a = LayerNormalization(r, gain) y = Less(a, one)", Need.NONE),
        ("y = LayerNormalization(x, gain)", Need.AMPLIFIED),
        ("m = ReduceMean(x) y = Sub(x, m)", Need.AMPLIFIED),
        ("m = Tanh(x) y = Sub(x, m)", Need.NONE),
        ("s = Shape(x) f = Cast<to=1>(s) y = Floor(f)", Need.NONE),
        ("y = Log(x)", Need.GUARDED),
        ("y = Div(one, x)", Need.GUARDED),
        ("y = Div(x, one)", Need.NONE),
        ("a = Sub(one, x) y = Log(a)", Need.AMPLIFIED),
        ("a = Mul(x, x) b = Add(a, one) y = Sqrt(b)", Need.NONE),
        ("y = Div(x, huge)", Need.GUARDED),
        ("y = Sub(x, pressure)", Need.AMPLIFIED),
    ],
)
def test_what_an_input_needs(nodes, need):
    constants = {"one": 1.0, "lowest": -np.inf, "pressure": 1013.0, "huge": 5e4, "gain": floats(64)}
    source = model_of(
        nodes, "float[n,64]", whole=(LEARNED * 8).round(), learned=LEARNED, **constants
    )
    assert need_of(graphwright.load(source).graph.inputs[0]) is need


def test_a_need_follows_an_edit():
    model = graphwright.load(model_of("a = Abs(x) b = Neg(x) c = Floor(b) y = Add(a, c)"))
    tensors = tensors_of(model)
    assert need_of(tensors["a"]) is Need.NONE
    model.graph.replace(tensors["b"], tensors["a"])
    assert need_of(tensors["a"]) is Need.EXACT


def test_the_queries_of_a_long_chain_take_linear_work(monkeypatch):
    visits, own_demands = [], sensitivity.own_demands
    monkeypatch.setattr(sensitivity, "own_demands", lambda n: visits.append(n) or own_demands(n))
    links = (f"a{i} = Mul(x{i}, k) b{i} = Mul(a{i}, k) x{i + 1} = Tanh(b{i})" for i in range(300))
    source = model_of(f"x0 = Abs(x) {' '.join(links)} y = Abs(x300)", k=3.0)
    with unchecked():  # checking each of so many rewrites is slow
        graphwright.optimize(graphwright.load(source))
    assert 900 < len(visits) < 9000


SCALE_IN_A_BRANCH = """s = ReduceSum<keepdims=0>(x) c = IsNaN(s)
    d = If(c) <then_branch = t () => (float[n,m] p) { p = Neg(x) },
               else_branch = e () => (float[n,m] q) { q = Mul(x, tenth) }>
    y = Floor(d)"""
FLOOR_IN_THE_NEXT_ITERATION = """z, y = Loop(three, , x) <body = b (int64 i, bool go, float[n,m] v)
        => (bool on, float[n,m] next, float[n,m] row) {
        on = Identity(go) row = Floor(v) next = Mul(v, tenth) }>"""
LONG_CHAIN = " ".join(f"a{i + 1} = Softplus(a{i})" for i in range(20))


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Mul(x, tenth) y = Floor(a)",
        "a = Mul(x, tenth) b = Transpose(a) c = Concat<axis=0>(b, b) y = Cast<to=6>(c)",
        "a = Mul(x, tenth) b = GreaterOrEqual(a, hundred) y = Cast<to=1>(b)",
        "a = MatMul(x, tenths) y = Floor(a)",
        f"a0 = Mul(x, tenth) {LONG_CHAIN} y = Floor(a20)",
        SCALE_IN_A_BRANCH,
        FLOOR_IN_THE_NEXT_ITERATION,
    ],
    ids=["floor", "cast", "comparison", "product", "chain", "branch", "loop"],
)
def test_fp16_changes_no_whole_number(out, nodes):
    tenths = np.eye(2, dtype=np.float32) / 10
    source = model_of(nodes, tenth=0.1, hundred=100.0, tenths=tenths, three=np.int64(3))
    x = f32([1000.1, 2000.1], [3000.1, 41000.1])
    wanted = run_onnxruntime(source, {"x": x})["y"]
    np.testing.assert_array_equal(run_converted(source, out, x, fp16=True), wanted)


UNITS = f32(1e7, *[1] * 63)


@pytest.mark.parametrize(
    ("nodes", "x"),
    [
        ("a = Div(x, units) y = MatMul(a, w)", floats(8, 64) * UNITS),
        ("a = MatMul(x, w) b = Div(a, units) y = Relu(b)", floats(8, 64)),
        ("a = MatMul(x, faint) b = Relu(a) y = MatMul(b, loud)", floats(8, 64)),
        ("a = Sub(x, pressure) y = MatMul(a, w)", floats(8, 64) + 1013),
        ("y = BatchNormalization(x, ones, ones, means, ones)", floats(8, 64) + 1013),
        ("p = Sigmoid(x) c = Min(p, most) d = Sub(ones, c) y = Log(d)", floats(8, 64) * 0 + 30),
        ("a = Abs(x) y = Log(a)", floats(8, 64) * 1e-9),
        ("y = Div(x, huge)", floats(8, 64) * 1e5),
        ("a = Sub(x, near) b = Div(a, narrow) y = MatMul(b, w)", floats(8, 64) / 500 + 3.001),
        ("a = Abs(x) b = Sub(a, near) y = Div(b, narrow)", floats(8, 64) / 500 + 3.001),
        ("y = Gemm(x, tenths, bias)", floats(8, 64) + 1000),
    ],
)
def test_fp16_keeps_each_channel(out, nodes, x):
    gains = f32(3e4, *[1] * 63)
    constants = {"faint": LEARNED / gains**1.5, "loud": LEARNED * gains[:, None] ** 1.5}
    constants |= {"units": UNITS, "pressure": 1013.3, "huge": 5e4, "most": 1 - 1e-6, "w": LEARNED}
    ones = np.ones(64, np.float32)
    constants |= {"near": ones * 3.001, "narrow": 0.002, "tenths": np.diag(ones / 10)}
    constants |= {"bias": ones * -100}
    source = model_of(nodes, "float[n,64]", ones=ones, means=ones * 1013.3, **constants)
    wanted = run_onnxruntime(source, {"x": x})["y"]
    assert_each_close(run_converted(source, out, x, fp16=True), wanted, 0.01)


@pytest.mark.parametrize("gain", [1e-8, 1e6])
@pytest.mark.parametrize(
    "nodes",
    [
        "w = Cast <to = 1> (half)\ny = MatMul(x, w)",
        "i = ArgMax <axis = 1> (x)\nr = Gather(half, i)\nw = Cast <to = 1> (r)\ny = Neg(w)",
    ],
)
def test_fp16_keeps_the_range_of_bf16_weights(tmp_path, nodes, gain):
    half = (floats(64, 48) * gain).astype(ml_dtypes.bfloat16)
    source = onnx_model(f"(float[3, 64] x) => (float[] y) {{ {nodes} }}", half=half)
    path, feeds = tmp_path / "m.onnx", {"x": floats(3, 64)}
    graphwright.convert(source, path, fp16=True)
    assert_same(run_onnxruntime(path, feeds), run_onnxruntime(source, feeds))


@pytest.mark.parametrize("fill", [-65504.0, -1e4])
@pytest.mark.parametrize(
    "mask",
    [
        "m = Identity(table)",
        "m = Cast<to=1>(half)",
        "n = IsNaN(x) m = Where(n, zero, fill)",
        "n = IsNaN(x) f = Cast<to=1>(n) g = Sub(f, one) m = Mul(g, size)",
        "s = Shape(x) m = ConstantOfShape<value = float[1] {-10000}>(s)",
    ],
)
def test_fp16_keeps_the_scores_of_a_fully_masked_row(tmp_path, mask, fill):
    table = np.triu(np.full((16, 16), fill, np.float32))
    constants = {"table": table, "half": np.float16(table), "fill": fill, "size": -fill}
    nodes = f"{mask} a = Tanh(x) b = Add(a, m) y = Softmax(b)"
    source = model_of(nodes, "float[n,16]", zero=0.0, one=1.0, **constants)
    path, feeds = tmp_path / "m.onnx", {"x": floats(16, 16)}
    graphwright.convert(source, path, fp16=True)
    got = graphwright.evaluate(graphwright.load(path), feeds)  # onnxruntime would add in f32
    assert_same(got, run_onnxruntime(source, feeds), 0.01)


def test_dead_channels_and_a_final_argmax_leave_hidden_layers_in_f16(out):
    alive = f32(1e-12, *[1] * 63)
    source = model_of(
        "a = MatMul(x, w) b = Relu(a) c = MatMul(b, v) d = Relu(c) e = MatMul(d, u) y = ArgMax(e)",
        "float[n,64]",
        w=LEARNED * alive,
        v=LEARNED.T * alive[:, None],
        u=-LEARNED,
    )
    graphwright.convert(source, out, fp16=True)
    if out.suffix == ".xml":
        size = out.with_suffix(".bin").stat().st_size
    else:
        size = sum(len(weight.raw_data) for weight in onnx.load(out).graph.initializer)
    assert size // LEARNED.size == 2 + 2 + 4


@pytest.mark.parametrize("block_bytes", [8, 44, 100, 1 << 20])
@pytest.mark.parametrize("grid", [Grid(1, 12, 5, 2), Grid(3, 4, 5, 2), Grid(12, 1, 1, 10)])
def test_peaks_do_not_depend_on_the_blocks(monkeypatch, grid, block_bytes):
    monkeypatch.setattr(weight_module, "BLOCK_BYTES", block_bytes)
    values = floats(*grid)
    finite = np.abs(values)
    values[0, 0, 0, 0], finite[0, 0, 0, 0] = -np.inf, 0
    rows, columns = channel_peaks(ArrayWeight(values), grid)
    np.testing.assert_array_equal(rows, finite.max((2, 3)).ravel())
    np.testing.assert_array_equal(columns, finite.max((1, 3)).ravel())


ONE = np.ones((1, 1, 1), np.float32)


@pytest.mark.parametrize(
    ("nodes", "constants", "x"),
    [
        ("a = Add(x, p) y = Add(a, q)", {"p": 1.0, "q": 1e-8}, -1),
        ("a = Conv(x, one, p) y = Add(a, q)", {"p": f32(1), "q": 1e-8}, -1),
        ("a = Sub(x, p) y = Conv(a, q)", {"p": 101325.0, "q": ONE * 0.3}, 101325.125),
        ("a = Sub(x, p) y = Conv(a, q)", {"p": 1.0, "q": ONE * 3333.3}, 1 + 2**-20),
        ("a = Conv(x, one, p) y = Mul(a, q)", {"p": f32(-101325), "q": 0.3}, 101325.125),
        ("a = Conv(x, p) y = Mul(a, q)", {"p": ONE * 1e35, "q": 1e6}, 1e-30),
        ("a = Conv(x, p) y = Mul(a, q)", {"p": ONE * 1e-35, "q": 1e-12}, 1e30),
        ("a = Mul(x, q) y = Conv(a, p)", {"p": ONE * 1e-35, "q": 1e-12}, 1e30),
        ("a = Mul(x, p) y = Mul(a, q)", {"p": 1e30, "q": 1e-30}, 1e10),
        ("a = Conv(x, one) b = Div(a, p) y = Floor(b)", {"p": 41.0}, 41),
        ("a = Div(x, p) b = Conv(a, one) y = Floor(b)", {"p": 41.0}, 41),
        (
            "a = Mul(x, p) b = Div(a, q) c = Concat<axis=0>(b, x) y = Floor(c)",
            {"p": 3.0, "q": 41.0},
            205,
        ),
    ],
)
def test_folding_changes_a_result_by_rounding_only(nodes, constants, x):
    source = model_of(nodes, "float[n,1,1]", one=ONE, **constants)
    feeds = {"x": ONE * np.float32(x)}
    got = graphwright.evaluate(graphwright.optimize(graphwright.load(source)), feeds)["y"]
    np.testing.assert_allclose(got, run_onnxruntime(source, feeds)["y"], 1e-5)


def test_a_large_mean_is_subtracted_before_a_batch_norm_scales():
    nodes = "a = Conv(x, one) y = BatchNormalization<epsilon=0.0>(a, p, p, mean, p)"
    source = model_of(nodes, "float[n,1,1]", one=ONE, p=f32(0.3), mean=f32(101325))
    model = graphwright.optimize(graphwright.load(source))
    got = graphwright.evaluate(model, {"x": ONE * 101325.125})["y"]
    np.testing.assert_allclose(got, 0.125 * 0.3**0.5 + 0.3, 1e-6)  # onnxruntime itself cancels


def test_a_final_threshold_leaves_earlier_batch_norms_folded():
    nodes = """a = Conv(x, w) b = BatchNormalization(a, p, q, q, p) c = Relu(b)
        d = Conv(c, v) y = Greater(d, half)"""
    kernels = {"w": floats(16, 3, 3, 3), "v": floats(8, 16, 3, 3)}
    source = model_of(nodes, "float[n,3,8,8]", p=floats(16) ** 2, q=floats(16), half=0.5, **kernels)
    kinds = [node.op.kind for node in graphwright.optimize(graphwright.load(source)).graph.nodes]
    assert {"BatchNorm", "Multiply", "Add"}.isdisjoint(kinds)


def test_a_slow_decay_that_is_fed_back_keeps_its_digits(out):
    decay = np.linspace(0.99, 0.9999, 64, dtype=np.float32)
    loop = """Loop(trips, , zeros) <body = step (int64 i, bool go, float[64] s) => (bool on, t) {
        kept = Mul(s, decay) new = Mul(x, rest) t = Add(kept, new) on = Identity(go)
    }>"""
    constants = {"trips": np.int64(1000), "zeros": 0 * decay, "decay": decay, "rest": 1 - decay}
    source, x = model_of(f"y = {loop}", "float[64]", **constants), np.ones(64, np.float32)
    with unchecked():
        graphwright.convert(source, out, fp16=True)
    run = openvino_runner(out) if out.suffix == ".xml" else partial(run_onnxruntime, out)
    wanted = run_onnxruntime(source, {"x": x})["y"]
    np.testing.assert_allclose(run({"x": x})["y"], wanted, rtol=2e-3)


def test_16_bit_pixels_are_scaled_before_they_become_f16(out):
    source = model_of("y = Relu(x)", "float16[1,4]")
    graphwright.convert(source, out, inputs="x{u16}", scale=65535)
    run = openvino_runner(out) if out.suffix == ".xml" else partial(run_onnxruntime, out)
    x = np.uint16([[0, 1000, 40000, 65535]])
    np.testing.assert_allclose(run({"x": x})["y"], x / 65535, rtol=1e-3)


def test_an_index_beside_its_score_is_not_rounded(out):
    nodes = """i = ArgMax<axis=1>(x) f = Cast<to=1>(i) m = ReduceMax(x, one)
        y = Concat<axis=1>(f, m)"""
    graphwright.convert(model_of(nodes, one=np.int64([1])), out, fp16=True)
    run = openvino_runner(out) if out.suffix == ".xml" else partial(run_onnxruntime, out)
    assert run({"x": np.eye(1, 3000, 2999, np.float32)})["y"].tolist() == [[2999, 1]]
