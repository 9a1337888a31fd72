"""The workarounds for OpenVINO as rules. The tests of each op have their harder cases."""

import re
import subprocess
import sys

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported, UsageError
from graphwright.formats.exporting.workarounds import Workarounds, workaround
from graphwright.formats.ir.runtime import OpenVino
from graphwright.formats.ir.writer import IrTarget
from graphwright.formats.runtime import Settings
from graphwright.graph import DType, Fact, Model
from graphwright.ops.activations import Relu
from graphwright.ops.blocks import SpaceToBatch
from graphwright.ops.builder import Builder
from graphwright.ops.ctc import CTCLoss
from graphwright.ops.elementwise import FloorDivide
from graphwright.ops.normalization import LRN, GroupNorm, RMSNorm
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.slicing import Gather
from graphwright.pipeline import stages
from tests.support import loops
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_routes, layer_counts, onnx_counts, written_onnx
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround, converted

INF = np.inf
DIVISION = onnx_model("(int32[n] x, int32[n] z) => (int32[n] y) { y = Div(x, z) }")
LARGE = {"x": np.int32([2**31 - 1, -7, 2**24 + 1]), "z": np.int32([3, 2, 1])}


def example(text, feeds, opset=21, **weights):
    return onnx_model(text, opset, **weights), feeds


def built(op, feeds, *constants):
    """A model of one core op, for the cases that ONNX cannot express."""
    b = Builder()
    inputs = [
        b.input(name, Fact(Fact.of(x).dtype, [b.graph.symbols.fresh("n"), *x.shape[1:]]))
        for name, x in feeds.items()
    ]
    b.output("y", b(op, *inputs, *map(b.constant, constants)))
    return Model(b.graph), feeds


def looping(outputs, nodes, rows="n", **runs):
    return loops.model_of(outputs, nodes, rows), *loops.runs(rows=rows, **runs)


def adding(inputs, more="Identity(going)"):
    return loops.loop(inputs, "mat s", "mat t", "t = Add(s, z)", more)


EXAMPLES = {
    "aliased-loop-state": looping(
        "mat y, mat w",
        "y, w = "
        + loops.loop("count, go, x, z", "mat p, mat q", "mat t, mat u", "t=Identity(q) u=Neg(p)"),
    ),
    "auto-padded-indices": example(
        """(float[1, 1, h, w] x) => (i) {
        y, i = MaxPool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER"> (x) }""",
        {"x": floats(1, 1, 5, 6)},
    ),
    "backward-range": example(
        "(int64 a, int64 z) => (y) { y = Range(a, z, one) }",
        {"a": np.array(5), "z": np.array(2)},
        one=1,
    ),
    "batch-blocks-rank": built(SpaceToBatch((1, 2, 1)), {"x": floats(1, 4, 3)}, [0] * 3, [0] * 3),
    "box-width": example(
        """(float[1, n, 4] x, float[1, 1, n] s) => (y) {
        boxes = Abs(x) y = NonMaxSuppression(boxes, s, most, overlap) }""",
        {"x": floats(1, 6, 4), "s": floats(1, 1, 6)},
        most=ints(4),
        overlap=np.float32([0.3]),
    ),
    "cast-to-16-bits": example(
        "(int32[n] x) => (y) { s = Cast <to = 5> (x) y = Cast <to = 1> (s) }",
        {"x": np.int32([70000, -40000, 5])},
    ),
    "ctc-without-labels": built(
        CTCLoss(may_be_empty=True),
        {
            "x": floats(4, 4, 3),
            "lengths": np.int32([4, 3, 2, 4]),
            "labels": np.int32([[0, 1, 0, 0]] * 4),
            "counts": np.int32([2, 0, 1, 0]),
        },
    ),
    "dft-length": example(
        "(float[1, n, 2] x, int64 k) => (y) { y = DFT(x, k) }",
        {"x": floats(1, 5, 2), "k": np.array(8)},
    ),
    "dynamic-real-dft": example(
        "(float[1, n, 1] x) => (y) { y = DFT <onesided = 1> (x) }", {"x": floats(1, 8, 1)}
    ),
    "fed-trip-count": looping(
        "mat y", "y = " + adding("count, go, x", "Less(i, two)"), counts=(1, 2**63 - 1)
    ),
    "flat-group-norm": built(GroupNorm(2, 1e-5), {"x": floats(3, 6)}, floats(6), floats(6)),
    "hard-sigmoid-with-zero": example(
        "(float[n] x) => (y) { y = HardSigmoid <beta = 0.0> (x) }", {"x": floats(8)}
    ),
    "huge-trip-count": looping(
        "mat y", "y = " + adding("count, go, x", "Less(i, two)"), counts=(1, 2**31 - 2)
    ),
    "if-output-memory": looping(
        "mat y",
        "r = " + loops.branch("go", "t = Add(x, z)", "e = Mul(x, z)") + " y = Exp(r)",
        go=(True, False),
    ),
    "infinite-extreme": example(
        "(float[2, 2] x) => (y) { g = Log(x) y = ReduceMax(g, axes) }",
        {"x": np.float32([[0, 0], [1, 2]])},
        axes=ints(1),
    ),
    "integer-division": (DIVISION, LARGE),
    "integer-matmul": example(
        "(int32[2, 2] x) => (y) { p = MatMul(x, x) y = Add(p, one) }",
        {"x": np.int32([[1, 2], [3, 4]])},
        one=np.int32(1),
    ),
    "integer-power": example(
        "(int32[n] x, int32[n] z) => (y) { y = Pow(x, z) }",
        {"x": np.int32([3, 7, -5]), "z": np.int32([19, 11, 3])},
    ),
    "integer-reduction-over-channels": example(
        "(int32[1, 2, 2] x) => (y) { s = ReduceMax(x, axes) y = Add(s, one) }",
        {"x": np.int32([[[1, 2], [3, 4]]])},
        axes=ints(1),
        one=np.int32(1),
    ),
    "gather-in-batch-of-one": built(
        Gather(2, 1), {"x": floats(2, 1, 5, 7), "indices": np.int32([[4, -1, 0], [-5, 2, 2]])}
    ),
    "integer-reverse-sequence": example(
        "(int32[3, 1] x, int64[1] k) => (y) { y = ReverseSequence(x, k) }",
        {"x": LARGE["x"][:, None], "k": ints(3)},
    ),
    "integer-hard-swish": example(
        "(int32[n] x) => (y) { s = Add(x, three) c = Clip(s, zero, six) y = Mul(x, c) }",
        {"x": np.arange(-5, 6, dtype=np.int32)},
        three=np.int32(3),
        zero=np.int32(0),
        six=np.int32(6),
    ),
    "slice-before-gather": example(
        """(float[2,6] x, int64[2,3] k) => (y) {
            part = Slice(x, start, stop, axes) y = GatherElements<axis=1>(part, k)
        }""",
        {"x": floats(2, 6), "k": np.int64([[0, -1, 2], [-4, 3, -2]])},
        start=ints(0),
        stop=ints(4),
        axes=ints(1),
    ),
    "computed-pad-value": example(
        "(float[n] x) => (y) { low = ReduceMin<keepdims=0>(x) y = Pad(x, pads, low) }",
        {"x": np.float32([7, 5, 9])},
        pads=ints(1, 2),
    ),
    "computed-slice-axes": example(
        "(float[3, 4, 5] x, int64[1] axes) => (y) { y = Slice(x, start, stop, axes) }",
        {"x": floats(3, 4, 5), "axes": ints(-2)},
        start=ints(1),
        stop=ints(3),
    ),
    "varying-resize-scale": (
        onnx_model('(float[1,1,6,6] x, float[4] s) => (y) { y = Resize<mode="linear">(x, , s) }'),
        *({"x": floats(1, 1, 6, 6), "s": np.float32([1, 1, s, s])} for s in (2, 2.1)),
    ),
    "large-pad-value": example(
        "(int32[n] x) => (y) { y = Pad(x, pads, value) }",
        {"x": np.int32([1, 2])},
        pads=ints(1, 1),
        value=np.int32(2**24 + 1),
    ),
    "long-shift": example(
        '(uint32[n] x, uint32[n] z) => (y) { y = BitShift <direction = "RIGHT"> (x, z) }',
        {"x": np.uint32([1000, 1000]), "z": np.uint32([3, 31])},
    ),
    "matmul-of-nothing": example(
        "(float[n, 0] x, float[0, 3] z) => (y) { y = MatMul(x, z) }",
        {"x": floats(2, 0), "z": floats(0, 3)},
    ),
    "overflowing-f64-input": example(
        "(double[n] x) => (y) { y = Cast <to = 1> (x) }", {"x": np.array([1e300, -1e300, 1])}
    ),
    "pad-that-crops": example(
        "(float[n] x, int64[2] pads) => (y) { y = Pad(x, pads) }",
        {"x": floats(4), "pads": ints(-1, 2)},
    ),
    "remainder-by-infinity": example(
        "(float[n] x, float[n] z) => (y) { y = Mod <fmod = 1> (x, z) }",
        {"x": np.float32([5, -5, 7]), "z": np.float32([INF, INF, 2])},
    ),
    "resize-scale": example(
        '(float[1, 2, n] x) => (y) { y = Resize <mode = "nearest"> (x, , scales) }',
        {"x": floats(1, 2, 5)},
        scales=np.float32([1, 1, 2]),
    ),
    "rms-norm-of-nothing": built(RMSNorm(1, 1e-5), {"x": floats(2, 0)}),
    "rounded-quotient": example(
        "(float[n] x, float[n] z) => (y) { q = Div(x, z) y = Floor(q) }",
        {"x": np.arange(1, 200, dtype=np.float32), "z": np.arange(1, 200, dtype=np.float32)},
    ),
    "short-integers": example(
        "(int8[n] x) => (y) { s = Add(x, x) y = Mul(s, x) }", {"x": np.int8([100, -100, 3])}
    ),
    "stale-loop-rows": looping(
        "float[?, ?, ?] y",
        "w, y = " + loops.loop("count, go, x", "mat s", "mat t, mat r", "t=Add(s, z) r=Neg(t)"),
        rows=2,
    ),
    "tile-of-many-axes": example(
        "(float[2, 2, 2, 2] x, int64[4] k) => (y) { y = Tile(x, k) }",
        {"x": floats(2, 2, 2, 2), "k": ints(2, 3, 2, 2)},
    ),
    "top-zero": example(
        "(float[5] x, int64[1] k) => (y, i) { y, i = TopK(x, k) }", {"x": floats(5), "k": ints(0)}
    ),
    "unique-of-nothing": example("(float[n] x) => (y) { y = Unique(x) }", {"x": floats(0)}),
    "unread-loop-state": looping(
        "mat y", "y = " + loops.loop("count, go, x", "mat s", "mat t", "t = Mul(x, z)")
    ),
    "folded-random": example(
        "(float[4] x) => (y) { u = RandomUniformLike(x) d = Sub(x, u) y = Add(d, u) }",
        {"x": floats(4)},
    ),
    "unseeded-random": example(
        "(float[n] x) => (y) { u = RandomUniformLike(x) y = Less(u, x) }",
        {"x": np.float32([-1, 2])},
    ),
    "unsorted-unique": example(
        "(float[4] x) => (y) { y = Unique <sorted = 0> (x) }", {"x": np.float32([3, 1, 3, 2])}
    ),
    "unusual-lrn": built(LRN(4, 0.1, 0.75, 1.0), {"x": floats(1, 6, 2, 2)}),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_workaround_fires_can_be_skipped_and_settles(name):
    check_workaround(name, *EXAMPLES[name])


@pytest.mark.parametrize("indices", [[3], [[11, 0, 4, 4, -2]]])
def test_a_gather_in_a_static_batch_of_one(indices):
    b, feeds = Builder(), {"x": floats(1, 12, 7), "indices": np.int32(indices)}
    inputs = [b.input(name, Fact(Fact.of(x).dtype, x.shape)) for name, x in feeds.items()]
    b.output("y", b(Gather(1, 1), *inputs))
    check_workaround("gather-in-batch-of-one", Model(b.graph), feeds)


def test_a_constant_that_was_folded_late_is_copied_into_the_bodies():
    nodes = "c = Neg(half) y = " + loops.branch("go", "t = Add(x, c)", "e = Mul(x, c)")
    check_workaround(
        "captured-constant", *looping("mat y", nodes, go=(True, False)), optimize=False
    )


@pytest.mark.parametrize(("step", "warns"), [(0.1, True), (0.25, False), (3, False)])
def test_a_range_whose_length_depends_on_rounding_gets_a_warning(tmp_path, step, warns):
    text = "(float z) => (y) { y = Range(start, z, step) }"
    model = onnx_model(text, start=np.float32(0), step=np.float32(step))
    summary = graphwright.convert(model, tmp_path / "m.xml")
    assert ("fractional-range" in summary.rules_fired) == warns
    assert sum("one element more or fewer" in note for note in summary.notes) == warns


def test_a_slice_with_fed_steps_settles():
    text = "(float[n] x, int64[1] a, int64[1] z, int64[1] s) => (y) { y = Slice(x, a, z, axes, s) }"
    bounds = (-9, -9, -1), (-9, 3, 1), (9, -9, -2), (-(2**63), -(2**63), -1)
    feeds = [{"x": floats(5), "a": ints(a), "z": ints(z), "s": ints(s)} for a, z, s in bounds]
    check_workaround("fed-bound", onnx_model(text, axes=ints(0)), *feeds)


def test_a_mask_too_long_to_have_known_values_is_seen():
    text = "(float[2, 200] x) => (y) { masked = Add(x, mask) y = ReduceMax(masked, axes) }"
    model = onnx_model(text, mask=np.float32([[-INF] * 200, [0] * 200]), axes=ints(1))
    check_workaround("infinite-extreme", model, {"x": floats(2, 200)})


@pytest.mark.parametrize(
    "between",
    [
        "LeakyRelu(g)",
        "Pow(g, three)",
        "ReduceSum(g, channels)",
        "AveragePool <kernel_shape = [2, 2]> (g)",
        "DepthToSpace <blocksize = 2> (g)",
        'Resize <mode = "nearest"> (g, , scales)',
    ],
)
def test_an_infinity_is_followed_to_its_extreme(between):
    text = f"(float[1, 4, 2, 2] x) => (y) {{ g = Log(x) h = {between} y = ReduceMax(h) }}"
    weights = {"three": np.float32(3), "channels": ints(1), "scales": np.float32([1, 1, 2, 2])}
    model = onnx_model(text, **weights)
    check_workaround("infinite-extreme", model, {"x": np.zeros((1, 4, 2, 2), np.float32)})


@pytest.mark.parametrize(
    "nodes",
    [
        "g = Atanh(x) y = ReduceMax(g)",
        "s = Sub(x, minus) g = Pow(s, minus) y = ReduceMin(g)",
        "s = Sub(x, minus) g = Log(s) y = "
        + loops.branch("go", "t = ReduceMax(g)", "e = ReduceMin(x)"),
        "s = Sub(x, minus) g = "
        + loops.branch("go", "t = Log(s)", "e = Neg(s)")
        + " y = ReduceMax(g)",
        """y, z = Loop(twice, go, x, x) <body = b (int64 i, bool c, u, v) => (bool d, p, q) {
            d = Identity(c) m = ReduceMax(v) p = Add(u, m) s = Sub(x, minus) q = Log(s)
        }>""",
    ],
)
def test_an_infinity_is_found_at_poles_and_across_bodies(nodes):
    text = f"(float[2, 2] x, bool go) => (y) {{ {nodes} }}"
    model = onnx_model(text.replace("mat ", ""), minus=np.float32(-1), twice=np.int64(2))
    feeds = {"x": np.full((2, 2), -1, np.float32), "go": np.array(True)}
    check_workaround("infinite-extreme", model, feeds)


def test_an_infinity_ends_at_a_bounded_function(tmp_path):
    model = onnx_model("(float[2] x) => (y) { g = Log(x) t = Tanh(g) y = ReduceMax(t) }")
    assert "infinite-extreme" not in converted(model, tmp_path / "m.xml")


def test_a_quotient_that_is_rounded_only_after_an_exp_is_left_alone(tmp_path):
    model = onnx_model("(float[n] x, float[n] z) => (y) { q = Div(x, z) e = Exp(q) y = Ceil(e) }")
    assert "rounded-quotient" not in converted(model, tmp_path / "m.xml")


def test_a_quotient_is_not_merged_with_the_rough_one_inside_a_remainder():
    model = onnx_model("(int32[n] x, int32[n] z) => (r, y) { r = Mod(x, z) y = Div(x, z) }")
    check_workaround("integer-division", model, LARGE)


def test_workarounds_apply_without_optimising_and_in_save(tmp_path):
    unoptimised, saved = tmp_path / "a.xml", tmp_path / "b.xml"
    graphwright.convert(DIVISION, unoptimised, optimize=False)
    graphwright.save(graphwright.optimize(graphwright.load(unoptimised)), saved)
    assert layer_counts(saved) == layer_counts(unoptimised)
    for path in (unoptimised, saved):
        assert_same(openvino_runner(path)(LARGE), run_onnxruntime(DIVISION, LARGE))
    skipped = graphwright.convert(DIVISION, saved, optimize=False, skip=["integer-division"])
    assert skipped.ops_after == {"Divide": 1}


def test_ir_without_marks_is_guarded_once_more_and_then_settles(tmp_path):
    path = tmp_path / "m.xml"
    converted(DIVISION, path)
    path.write_text(re.sub("<rt_info><attribute.*</rt_info>", "", path.read_text()))
    assert "integer-division" in converted(path, path)
    assert "integer-division" not in converted(path, path)
    assert_same(openvino_runner(path)(LARGE), run_onnxruntime(DIVISION, LARGE))


def test_a_workaround_is_simplified_away_on_the_way_to_another_format(tmp_path):
    converted(EXAMPLES["box-width"][0], tmp_path / "m.xml")
    assert "Reshape" in layer_counts(tmp_path / "m.xml")
    assert "Reshape" not in onnx_counts(written_onnx(tmp_path / "m.xml", tmp_path / "m.onnx"))


def test_workarounds_apply_to_the_ops_that_a_writer_builds():
    """The writer of a float FloorDivide builds a Divide, whose quotient is then rounded."""
    check_workaround("rounded-quotient", *built(FloorDivide(), EXAMPLES["rounded-quotient"][1]))


class OneWorkaround:
    def __init__(self, **releases):
        @workaround(Relu, fault="Is slow", remedy="Nothing", when="Always", **releases)
        def slow_relu(b, op, x):
            b.warn("it is slow")

        self.for_op = lambda kind: [slow_relu] if kind is Relu else []


@pytest.mark.parametrize(
    ("release", "is_needed"),
    [("2022.3", False), ("2023.2", True), ("2023.10", True), ("2024.0", False), (None, False)],
)
def test_a_workaround_warns_once_and_only_for_its_releases(release, is_needed):
    model = graphwright.load(onnx_model("(float[n] x) => (y) { r = Relu(x) y = Relu(r) }"))
    Workarounds(model, OneWorkaround(since="2023.2", fixed_in="2024.0"), release).apply()
    assert model.notes == ["node 'r' (Relu): it is slow"] * is_needed


def written_for(release, source, path):
    model, target = graphwright.load(source), IrTarget(release=release)
    stages.optimise(model, target)
    stages.make_legal(model, target)
    return stages.write(model, target, path, workarounds=stages.work_around(model, target))


def test_a_composite_that_a_release_lacks_is_decomposed(tmp_path):
    text = "(float[2, 4, 3] x) => (y) { y = GroupNormalization <num_groups = 2> (x, w, w) }"
    model, feeds, path = onnx_model(text, w=floats(4)), {"x": floats(2, 4, 3)}, tmp_path / "m.xml"
    assert written_for("2023.1", model, path).needs == "OpenVINO 2023.1"
    assert written_for("2022.3", model, path).needs == "OpenVINO 2022.1"
    assert_same(openvino_runner(path)(feeds), run_onnxruntime(model, feeds))


def test_a_layer_that_a_release_lacks_is_refused(tmp_path):
    with pytest.raises(Unsupported, match=r"needs OpenVINO 2023\.0, but the target is 2022\.3"):
        written_for("2022.3", EXAMPLES["top-zero"][0], tmp_path / "m.xml")
    assert not list(tmp_path.iterdir())


def test_a_composite_that_its_writer_declines_is_decomposed_by_legalisation():
    model = graphwright.load(onnx_model("(float[2, 3] x) => (y) { y = LpNormalization <p=1> (x) }"))
    assert stages.make_legal(model, IrTarget())["decompose"]
    assert "LpNorm" not in model.op_counts()


def test_decomposition_cannot_be_skipped(tmp_path):
    with pytest.raises(UsageError, match="cannot be skipped"):
        graphwright.convert(DIVISION, tmp_path / "m.xml", skip=["decompose"])


def test_a_conversion_imports_only_the_workarounds_for_its_ops(tmp_path):
    (tmp_path / "m.onnx").write_bytes(DIVISION.SerializeToString())
    code = "import sys, graphwright; graphwright.convert('m.onnx', 'm.xml'); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    modules = set(re.findall(r"ir\.workarounds\.(\w+)", output))
    assert "division" in modules
    assert not modules & {"control", "sorting", "signal", "boxes"}


@pytest.mark.parametrize("device", ["CPU", "AUTO"])
def test_verifying_in_f32_turns_off_the_quantisation_of_activations(tmp_path, device):
    converted(DIVISION, path := tmp_path / "m.xml")
    runtime = OpenVino(graphwright.load(path), path, Settings(device=device, precision="f32"))
    core = runtime._compile.func.__self__
    assert core.get_property("CPU", "DYNAMIC_QUANTIZATION_GROUP_SIZE") == 0


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("elementwise-of-high-rank", "y = Mul(p, q)"),
        ("elementwise-of-high-rank", "y = Mul(p, r)"),
        ("elementwise-of-high-rank", "s = Mul(p, q) y = Tanh(s)"),
        ("elementwise-of-high-rank", "s = Less(p, q) t = Less(q, r) y = Xor(s, t)"),
        ("broadcast-of-high-rank", "s = Shape(p) y = Expand(r, s)"),
    ],
)
def test_a_layer_of_rank_7_beside_one_of_rank_2(name, nodes):
    text = f"""(float[n,1] a, float[n,1] c, float[n,2,3,3,4,4,1] p, float[n,2,3,3,4,4,1] q,
        float[n,1,3,1,4,1,1] r) => (z, y) {{ z = Mul(a, c) {nodes} }}"""
    feeds = {"a": floats(4, 1), "c": floats(4, 1, seed=1), "r": floats(4, 1, 3, 1, 4, 1, 1)}
    feeds |= {key: floats(4, 2, 3, 3, 4, 4, 1, seed=seed) for seed, key in enumerate("pq")}
    check_workaround(name, onnx_model(text), feeds)


def test_a_batch_norm_with_a_large_mean():
    text = "(float[1,1,4] x) => (y) { y = BatchNormalization(x, one, zero, mean, variance) }"
    numbers = {"one": 1, "zero": 0, "mean": 1e5, "variance": 0.7}
    source = onnx_model(text, **{name: np.float32([x]) for name, x in numbers.items()})
    x = np.float32([[[100000.1, 100000.2, 99999.9, 100001]]])
    check_routes(source, [({"x": x}, {"y": (x - 1e5) / np.sqrt(np.float32(0.7 + 1e-5))})])


def test_all_of_no_booleans_is_true(tmp_path):
    b = Builder()
    x = b.input("x", Fact(DType.boolean, [2, b.graph.symbols.named("n")]))
    b.output("y", b.reduce(ReduceMin, x, [1]))
    graphwright.save(Model(b.graph), path := tmp_path / "m.onnx")
    assert run_onnxruntime(path, {"x": np.zeros((2, 0), bool)})["y"].tolist() == [True, True]
