"""Faults of OpenVINO that ordinary ops meet. Each is shown to be real, and then to be avoided."""

import multiprocessing

import numpy as np
import pytest

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Conv
from graphwright.ops.quantization import FakeQuantize
from graphwright.ops.support.windows import Window
from tests.support.models import floats, onnx_model
from tests.support.runtimes import openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround, converted

NAN, INF, MOST = np.nan, np.inf, 2**63 - 1


def f32(*values):
    return np.float32(values)


def i64(*values):
    return np.int64(values)


def case(name, text, *feeds, **weights):
    weights = {key: np.float32(w) if type(w) is float else w for key, w in weights.items()}
    return pytest.param(name, onnx_model(text, **weights), feeds, id=name)


def after_pad(name, op):
    text = f"(float[1,1,w] x) => (y) {{ p = Pad(x, pads) y = {op} }}"
    feeds = [{"x": floats(1, 1, width)} for width in (6, 7)]
    return case(name, text, *feeds, pads=i64(0, 0, 1, 0, 0, 1), k=floats(1, 1, 3))


def chain(nodes, x, **weights):
    return case("merged-constants", f"(float[n] x) => (y) {{ {nodes} }}", {"x": x}, **weights)


def choice(nodes):
    text = f"(float[n] x, int64[n] ids) => (y) {{ {nodes} }}"
    feeds = {"x": f32(-1, 1, -1), "ids": i64(2**24 + 1, 2**30 + 3, 2**31 - 5)}
    return case("wide-integer-choice", text, feeds, zero=0.0, one=np.int64(1), two=np.int64(2))


def resize(mode, sizes, *scales):
    text = f"""(float[1,1,{sizes}] x) => (y) {{
        y = Resize<mode="{mode}", coordinate_transformation_mode="asymmetric">(x, , s) }}"""
    shapes = [(4, 7)] if sizes == "4,7" else [(4, 7), (4, 12), (12, 7)]
    feeds = [{"x": floats(1, 1, *shape)} for shape in shapes]
    return case("resize-to-same-size", text, *feeds, s=f32(1, 1, *scales))


def reduction(op, shape, axes, x, name="wide-integer-reduction"):
    text = f"({x.dtype}[{shape}] x) => (y) {{ y = {op}(x, axes) }}"
    return case(name, text, {"x": x}, axes=i64(*axes))


def fake_quantize(name, levels, low, high):
    b = Builder()
    ends = [b.constant(np.float32(end)) for end in (low, high)]
    x = b.input("x", Fact(DType.f32, (2, 8, 4)))
    b.output("y", b(FakeQuantize(levels), x, *ends, *ends))
    return pytest.param(name, Model(b.graph), [{"x": floats(2, 8, 4)}], id=name)


def narrow_convolution(levels):
    b = Builder()
    x, ends = b.input("x", Fact(DType.f32, (1, 2, 4, 4))), [b.constant(f32(n)) for n in (-1, 1)]
    kernel = b(FakeQuantize(255), b.constant(floats(3, 2, 1, 1)), *ends, *ends)
    b.output("y", b(Conv(Window.of(2)), b(FakeQuantize(levels), x, *ends, *ends), kernel))
    name = "narrow-activations"
    return pytest.param(name, Model(b.graph), [{"x": floats(1, 2, 4, 4)}], id=name)


def cell(state):
    text = f"""(float[n,4] x, float[n,8] h) => (y) {{
        {state} both = Concat<axis=1>(x, h) p = MatMul(both, w) gates = Add(p, bias)
        i, j, f, o = Split<axis=1, num_outputs=4>(gates)
        shifted = Add(f, one) forget = Sigmoid(shifted) kept = Mul(c, forget)
        take = Sigmoid(i) fresh = Tanh(j) taken = Mul(take, fresh) next = Add(kept, taken)
        t = Tanh(next) give = Sigmoid(o) y = Mul(t, give) }}"""
    weights = {"w": floats(12, 32), "bias": floats(32), "one": 1.0, "first": floats(8)}
    return case("broadcast-cell-state", text, {"x": floats(2, 4), "h": floats(2, 8)}, **weights)


def attention(scores):
    text = f"""(float[2,2,3,4] q, float[2,2,4,k] keys, float[2,2,k,4] v) => (y) {{
        s = MatMul(q, keys) t = {scores} p = Softmax(t) y = MatMul(p, v) }}"""
    feeds = [
        {"q": floats(2, 2, 3, 4), "keys": floats(2, 2, 4, k), "v": floats(2, 2, k, 4)}
        for k in (4, 0, 1)
    ]
    return case("product-over-empty-axis", text, *feeds, half=0.5)


LARGE = np.int32(2**25 + np.arange(24).reshape(2, 4, 3) * 3 % 11) * np.int32([1, -1])[:, None, None]
PAIRS = {"a": f32(NAN, 1, NAN, 2, 3), "z": f32(1, NAN, NAN, 2, 1)}
EMPTY = [{"a": floats(2, k), "z": floats(k, 3)} for k in (4, 0, 1)]
GATED = [{"x": floats(*shape)} for shape in ((3, 4, 2, 5), (1, 4, 3, 3))]

# Only some processors have these faults.
PROCESSOR_CASES = [
    case(
        "greater-with-nan",
        "(float[n] a, float[n] z) => (y, e) { y = Greater(a, z) e = GreaterOrEqual(a, z) }",
        PAIRS,
    ),
    case(
        "tile-of-one-channel",
        """(float[n,1,4,3] x) => (y) {
        t = MaxPool<kernel_shape=[2,1], strides=[2,1]>(x) y = Tile(t, repeats) }""",
        {"x": floats(4, 1, 4, 3)},
        repeats=i64(1, 2, 2, 3),
    ),
    attention("Mul(s, half)"),
    attention("Tanh(s)"),
    case(
        "product-over-empty-axis",
        """(float[n,k] a, float[k,3] z) => (y) {
        p = MatMul(a, z) s = Softmax(p) y = MatMul(s, w) }""",
        *EMPTY,
        w=floats(3, 2),
    ),
]
CASES = [
    after_pad("pad-before-auto-pad", 'Conv<auto_pad="SAME_LOWER", strides=[2]>(p, k)'),
    after_pad("pad-before-auto-pad", 'AveragePool<kernel_shape=[3], auto_pad="SAME_UPPER">(p)'),
    after_pad("pad-before-conv-transpose", "ConvTranspose<strides=[2], pads=[1,1]>(p, k)"),
    case(
        "conv-of-padding-alone",
        "(float[1,1,n] x) => (y) { p = Pad(x, pads) y = Conv(p, w, bias) }",
        *({"x": floats(1, 1, n)} for n in (2, 0)),
        pads=i64(0, 0, 4, 0, 0, 4),
        w=floats(2, 1, 3),
        bias=floats(2),
    ),
    case(
        "product-with-vector",
        "(float[4,4] x) => (y) { p = MatMul(x, w) y = Mul(p, k) }",
        {"x": floats(4, 4)},
        w=floats(4),
        k=floats(4),
    ),
    case(
        "product-over-empty-axis",
        "(float[n,k] a, float[k,3] z) => (y) { p = MatMul(a, z) y = Add(p, bias) }",
        *EMPTY,
        bias=floats(3),
    ),
    case(
        "product-over-empty-axis",
        "(float[n,k] a, float[k] z) => (y) { p = MatMul(a, z) y = Add(p, one) }",
        *({"a": floats(2, k), "z": floats(k)} for k in (4, 0)),
        one=1.0,
    ),
    case(
        "einsum-with-vector",
        '(float[4,4] x) => (y) { p = Einsum<equation="ij,j->i">(x, w) y = Div(p, k) }',
        {"x": floats(4, 4)},
        w=floats(4),
        k=floats(4),
    ),
    case("nan-to-boolean", "(float[n] x) => (y) { y = Cast<to=9>(x) }", {"x": f32(NAN, 0, -0.1)}),
    case(
        "negative-zero",
        "(float[n] x) => (y) { m = Neg(x) r = Div(one, m) y = Less(r, zero) }",
        {"x": f32(0, -0.0, 2)},
        one=1.0,
        zero=0.0,
    ),
    case(
        "fused-infinity-test",
        """(float[n] x) => (y, up, down) { a = Div(two, x) y = IsInf(a)
            b = Div(three, x) up = IsInf<detect_negative=0>(b)
            c = Mul(x, two) down = IsInf<detect_positive=0>(c) }""",
        {"x": f32(0, 1, INF, -INF, NAN)},
        two=2.0,
        three=3.0,
    ),
    case("lost-nan", "(float[n] x) => (y) { r = Log(x) y = Relu(r) }", {"x": f32(-1, 0.5, 4)}),
    case(
        "lost-nan",
        "(float[n] a, float[n] z) => (y) { r = Div(a, z) y = Max(r, z) }",
        {"a": f32(0, 8), "z": f32(0, 2)},
    ),
    case(
        "softplus-tail",
        "(float[n] x) => (y) { s = Softplus(x) y = Log(s) }",
        {"x": np.linspace(-80, 100, 91, dtype=np.float32)},
    ),
    fake_quantize("quantize-to-16-bits", 2**16, 0, 1.5),
    *map(narrow_convolution, (15, 255, 2**16 - 1)),
    *(
        fake_quantize("ranges-across-channels", levels, [0] * 4, [1, 2, 3, 4])
        for levels in (2, 15, 255)
    ),
    chain("a = Add(x, k) y = Sub(a, k)", f32(0.2, 1.7, NAN, -INF), k=1.5 * 2**23),
    chain("a = Sub(one, x) c = Add(a, e) y = Log(c)", f32(1, 0.5), one=1.0, e=1e-8),
    chain("a = Sub(x, k) y = Div(a, three)", f32(1e7, 1e7 + 1), k=1e7, three=3.0),
    chain("a = Mul(x, k) y = Mul(a, k)", f32(1e-30, 0), k=1e25),
    case(
        "resize-scale",
        '(float[1,1,h,w] x) => (y) { y = Resize<mode="linear">(x, , s) }',
        {"x": floats(1, 1, 30, 4)},
        s=f32(1, 1, 2.1, 2.1),
    ),
    resize("linear", "h,w", 2, 1.1),
    resize("cubic", "4,7", 2, 1.1),
    resize("nearest", "h,w", 1.1, 1.1),
    cell("sizes = Shape(h) c = ConstantOfShape(sizes)"),
    cell("c = Identity(first)"),
    case(
        "fed-bound",
        "(float[n] x, int64[1] a, int64[k] z) => (y) { y = Slice(x, a, z) }",
        *(
            {"x": floats(6), "a": i64(a), "z": i64(z)}
            for a, z in [(1, MOST), (-MOST, 3), (2**32 + 1, 5), (1, -1), (0, 2**31), (0, 2**30)]
        ),
    ),
    case(
        "fed-bound",
        "(int64[n] x, int64 a, int64 z) => (y) { y = Clip(x, a, z) }",
        *({"x": i64(1, -5, 9), "a": np.array(-z), "z": np.array(z)} for z in (MOST, 2**32, 3)),
    ),
    case(
        "huge-step",
        "(float[n] x) => (y) { y = Slice(x, a, z, z, s) }",
        {"x": floats(6)},
        a=i64(4),
        z=i64(0),
        s=i64(-MOST),
    ),
    case(
        "huge-step",
        "(int64 z, int64 s) => (y) { y = Range(a, z, s) }",
        *({"z": np.array(5), "s": np.array(s)} for s in (2**32 + 1, 2)),
        a=np.int64(0),
    ),
    case(
        "huge-step",
        "(int64 z) => (y) { y = Range(a, z, s) }",
        {"z": np.array(5)},
        a=np.int64(0),
        s=np.int64(2**32 + 1),
    ),
    choice("c = Less(x, zero) y = Where(c, ids, one)"),
    choice("p = Less(one, ids) q = IsNaN(x) c = Xor(p, q) y = Where(c, ids, one)"),
    choice("c = Less(x, zero) least = Where(c, one, two) y = Max(least, ids)"),
    reduction("ReduceSum", "n,m,3", [1, 2], LARGE),
    reduction("ReduceMean<keepdims=0>", "n,4,3", [1], LARGE.astype(np.int64)),
    reduction("ReduceMax<keepdims=0>", "2,4,3", [-1], LARGE),
    reduction("ReduceMin", "n,4,3", [1], LARGE),
    reduction(
        "ReduceProd", "n,3,2", [1], np.full((1, 3, 2), 1001, np.int32), "wide-integer-product"
    ),
    case(
        "squeeze-of-unknown-rank",
        """(float[n,4,h,w] x) => (y) { pooled = GlobalAveragePool(x) flat = Squeeze(pooled)
        mixed = MatMul(flat, k) gate = Reshape(mixed, sizes) y = Mul(x, gate) }""",
        *GATED,
        k=floats(4, 4),
        sizes=i64(-1, 4, 1, 1),
    ),
    case(
        "squeeze-of-unknown-rank",
        """(float[n,4,h,w] x) => (y, rank) { a = Squeeze(x) e = Exp(x) z = Squeeze(e)
        sum = Add(a, z) shape = Shape(sum) rank = Size(shape) count = Size(sum)
        length = Unsqueeze(count, first) flat = Reshape(sum, rest)
        y = Slice(flat, first, length) }""",
        *GATED,
        {"x": floats(1, 4, 1, 1)},
        first=i64(0),
        rest=i64(-1),
    ),
]


@pytest.mark.parametrize(("name", "source", "feeds"), [*CASES, *PROCESSOR_CASES])
def test_the_workaround_gives_the_right_result(name, source, feeds):
    check_workaround(name, source, *feeds)


@pytest.mark.parametrize("width", [0, 1])
def test_a_value_grows_in_a_loop_with_scan_outputs(width):
    text = """(float[2,n] x, int64 trips) => (y, z) {
        y, z = Loop(trips, , first) <body = step (int64 i, bool go, float[2,?] s)
        => (bool on, float[2,?] t, float row) { on = Identity(go) part = ReduceSum(x, one)
            t = Concat<axis=1>(s, part) row = ReduceSum<keepdims=0>(t) }> }"""
    feeds = [{"x": floats(2, 3), "trips": np.array(count)} for count in (4, 1, 0)]
    source = onnx_model(text, first=floats(2, width), one=i64(1))
    check_workaround("reshaped-loop-state", source, *feeds)


def serve(connection):
    """Run models in a process of their own, since some faults are crashes."""
    while job := connection.recv():
        try:
            connection.send([*map(openvino_runner(job[0]), job[1])])
        except RuntimeError:
            connection.send(None)


@pytest.fixture(scope="module")
def run_apart():
    """Gives the results of an IR for each feed, or None if OpenVINO fails."""
    workers = []

    def run(path, feeds):
        if not workers:
            near, far = multiprocessing.Pipe()
            process = multiprocessing.get_context("spawn").Process(target=serve, args=(far,))
            process.start()
            far.close()
            workers.append((process, near))
        try:
            workers[0][1].send((path, feeds))
            return workers[0][1].recv()
        except (EOFError, ConnectionError):
            workers.pop()[0].join()
            return None

    yield run
    for process, _ in workers:
        process.kill()
        process.join()


@pytest.mark.parametrize(("name", "source", "feeds"), CASES)
def test_the_fault_is_real(name, source, feeds, run_apart, tmp_path):
    converted(source, tmp_path / "m.xml", skip=[name])
    reference = graphwright.evaluate if isinstance(source, Model) else run_onnxruntime
    results = run_apart(tmp_path / "m.xml", feeds)
    assert results is None or any(
        differs(got[key], want)
        for got, feed in zip(results, feeds, strict=True)
        for key, want in reference(source, feed).items()
    )


def differs(got, want):
    tolerance = 1e-3 if want.dtype.kind == "f" else 0
    return got.shape != want.shape or not np.allclose(got, want, tolerance, tolerance, True)


def test_a_fed_step_beyond_32_bits_takes_one_element(tmp_path):
    text = "(float[n] x, int64[1] s) => (y) { y = Slice(x, a, z, axes, s) }"
    graphwright.convert(onnx_model(text, a=i64(1), z=i64(5), axes=i64(0)), tmp_path / "m.xml")
    results = openvino_runner(tmp_path / "m.xml")({"x": f32(*range(6)), "s": i64(2**32 + 1)})
    assert results["y"].tolist() == [1]


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMax", "ReduceMin"])
def test_an_exact_reduction_of_nothing_is_its_identity(op):
    model = onnx_model(f"(int32[2,n] x) => (y) {{ y = {op}(x, axes) }}", axes=i64(1))
    check_workaround("wide-integer-reduction", model, {"x": np.zeros((2, 0), np.int32)})


@pytest.mark.parametrize(
    "text",
    [
        "(bool[n,t] x) => (y) { ones = Cast<to=7>(x) y = ReduceSum(ones) }",
        "(int64[n,t] ids) => (y) { y = Gather(table, ids) }",
        "(float[n,4] x) => (y) { a = Sub(one, x) y = Mul(a, least) }",
        "(float[n,t,4] x) => (y) { z = Transpose<perm=[0,2,1]>(x) s = MatMul(x, z) p = Softmax(s)"
        " o = MatMul(p, x) y = Add(o, x) }",
        "(float[n,4] x) => (y) { s = Mul(x, x) a = Add(s, one) r = Sqrt(a) d = Div(x, r)"
        " y = Relu(d) }",
        "(float[n,4] x) => (y) { s = Softplus(x) y = Add(s, x) }",
    ],
)
def test_ordinary_graphs_need_no_workaround(text, tmp_path):
    weights = {"table": floats(9, 4), "one": np.float32(1), "least": np.finfo(np.float32).min}
    summary = graphwright.convert(onnx_model(text, **weights), tmp_path / "m.xml")
    names = {param.values[0] for param in [*CASES, *PROCESSOR_CASES]}
    assert not names & set(summary.rules_fired)
    assert not [note for note in summary.notes if "--reshapeable" not in note]
