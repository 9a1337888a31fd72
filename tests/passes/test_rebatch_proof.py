"""`--batch` must know from each op, and not from a trial, whether it mixes rows."""

import importlib
import pkgutil

import numpy as np
import pytest

import graphwright
from graphwright import ops
from graphwright.graph import Constant, DType, Fact, Graph, Model, Op, Parameter, Result
from graphwright.ops.builder import Builder
from graphwright.ops.softmax import Softmax
from graphwright.passes.rebatch import Repair
from graphwright.passes.rebatch.proof import is_judged
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, run_onnxruntime

CONSTANTS = {
    "ten": np.float32(10),
    "half": np.float32(0.5),
    "i0": np.int64(0),
    "i1": np.int64(1),
    "i3": np.int64(3),
    "yes": np.array(True),
    "zero": ints(0),
    "one": ints(1),
    "two": ints(2),
    "back": ints(-1),
    "far": ints(-9),
    "wide": ints(1, -1),
    "pair": ints(2, 3),
    "cube": ints(1, 2, 3),
    "image": ints(1, 1, 2, 3),
    "large": ints(1, 1, 4, 6),
    "twice": ints(2, 1),
    "shift": ints(1, 0, -1, 0),
    "sides": ints(0, 1, 0, 1),
    "order": ints(5, 0, 2),
    "w": floats(6, 6),
    "v": floats(6),
    "row": floats(1, 6),
    "kernel": floats(2, 1, 2, 2),
    "grid": floats(1, 2, 2, 2),
}
BODY = "body = step (int64 i, bool go, float[?,?] h) => (bool on, float[?,?] next)"

# Each computes y from r, which is [1,6] and is 0 for noise: a trial on noise would show nothing.
APART = [
    "y = MatMul(r, w)",
    "y = Gemm<transB=1>(w, r) ",
    'y = Einsum<equation="...j,jk->...k">(r, w)',
    "y = PRelu(row, r)",
    "y = Softmax(r)",
    "y = LayerNormalization(r, v)",
    "y = LpNormalization(r)",
    "y = CumSum(r, i1)",
    "y, where = TopK(r, two)",
    "y = ArgMax<axis=1>(r)",
    "y = Pad(r, sides)",
    "y = Gather<axis=1>(r, order)",
    "a = ArgMax<axis=1>(r) y = Gather(w, a)",
    "a = ArgMax<axis=1>(r) y = GatherElements<axis=1>(r, a)",
    "a = ArgMax<axis=1>(r) m = ReduceMin(r, one) y = ScatterElements<axis=1>(row, a, m)",
    "c = Reshape(r, cube) y = Trilu(c)",
    "c = Reshape(r, image) y = Conv(c, kernel)",
    "c = Reshape(r, image) y = Resize(c, , , large)",
    "c = Reshape(r, image) y = GridSample(c, grid)",
    "c = Reshape(r, image) y = LRN<size=1>(c)",
    "c = Reshape(r, image) y = AveragePool<kernel_shape=[2,2]>(c)",
]
REPAIRED = [
    "y = Trilu<upper=0>(r)",
    "y = Pad(r, shift)",
    "y = Tile(r, twice)",
    "n = Neg(r) y = Concat<axis=0>(r, n)",
    "n = Neg(r) c = Concat<axis=0>(r, n) a, b = Split<num_outputs=2>(c) y = Sub(b, a)",
    "c = Reshape(r, pair) y = Softmax<axis=0>(c)",
    "c = Reshape(r, pair) y = ReduceMax(c, zero)",
    "c = Reshape(r, pair) y = CumSum(c, i0)",
    "c = Reshape(r, pair) y = Trilu(c)",
    "c = Reshape(r, pair) y = Slice(c, back, far, zero, back)",
    "c = Reshape(r, pair) t = Transpose(c) y = MatMul(t, c)",
    "c = Reshape(r, back) y = MatMul(c, w)",
    "c = Reshape(r, back) y = Gather(c, order)",
    "c = Reshape(r, wide) m = ReduceMean(c, one) y = Sub(r, m)",
    "s = Shape<end=1>(r) f = Cast<to=1>(s) y = Div(r, f)",
    "c = Reshape(r, image) m, y = MaxPool<kernel_shape=[2,2]>(c)",
    """c = Reshape(r, image) m, i = MaxPool<kernel_shape=[2,2]>(c)
        y = MaxUnpool<kernel_shape=[2,2]>(m, i)""",
    f"y = Loop(i3, yes, r)<{BODY} {{ on = Identity(go) next = Pad(h, shift) }}>",
    f"y = Loop(i3, yes, r)<{BODY} {{ on = Identity(go) t = Trilu(h) next = Add(t, h) }}>",
    f"y = Loop(i3, yes, r)<{BODY} {{ on = Identity(go) next = Softmax<axis=0>(h) }}>",
]
MIXING = [
    'y = Einsum<equation="ij,kj->ij">(r, r)',
    "y = ReduceMax(r, zero)",
    "y = Hardmax<axis=0>(r)",
    "y = LayerNormalization<axis=0>(r, row)",
    "y = MeanVarianceNormalization<axes=[0,1]>(r)",
    "y = NonZero(r)",
    "y, scale, point = DynamicQuantizeLinear(r)",
    """m = ReduceMax(r, one) c = Greater(m, ten) y = If(c)<
        then_branch = t () => (float[?,?] p) { p = Neg(r) },
        else_branch = e () => (float[?,?] q) { q = Abs(r) }>""",
]
ROUTES = {"plain": {}, "reshapeable": {"reshapeable": True}}
PIXELS = np.random.default_rng(0).permutation(255)[:18].reshape(3, 6).astype(np.float32)


def behind_a_threshold(body, inputs="float[1,6] x", start="d = Sub(x, ten)"):
    used = {name: value for name, value in CONSTANTS.items() if name in start + body}
    return onnx_model(f"({inputs}) => (y) {{ {start} r = Relu(d) {body} }}", **used)


def check_rows(tmp_path, source, feeds, *, axis=0, batch="n", **options):
    model = graphwright.load(source, batch=batch, **options)
    assert not any("only tried" in note for note in model.notes)
    graphwright.save(graphwright.optimize(model), tmp_path / "out.onnx")
    rows = [run_onnxruntime(source, {n: x[[i]] for n, x in feeds.items()})["y"] for i in range(3)]
    assert_same(run_onnxruntime(tmp_path / "out.onnx", feeds), {"y": np.concatenate(rows, axis)})
    return model


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("body", APART + REPAIRED)
def test_each_row_gives_what_it_gives_alone(tmp_path, body, route):
    source, axis = behind_a_threshold(body), int(body.startswith("y = Gemm"))
    check_rows(tmp_path, source, {"x": PIXELS}, axis=axis, **ROUTES[route])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("body", MIXING)
def test_an_op_that_mixes_rows_is_refused(body, route):
    with pytest.raises(graphwright.GraphwrightError, match=r"change the batch: node .*rows"):
        graphwright.load(behind_a_threshold(body), batch="n", **ROUTES[route])


def test_a_model_that_needs_no_repair_stays_reshapeable(tmp_path):
    source = behind_a_threshold("s = Shape(r) c = Flatten<axis=0>(r) e = Exp(c) y = Reshape(e, s)")
    model = check_rows(tmp_path, source, {"x": PIXELS / 9}, reshapeable=True)
    assert not any("only the batch" in note for note in model.notes)


@pytest.mark.parametrize("batch", ["n", 3])
def test_one_dynamic_input_does_not_excuse_the_others(tmp_path, batch):
    body = "c = Reshape(r, wide) m = ReduceMean(c, one) y = Add(z, m)"
    source = behind_a_threshold(body, "float[k,6] z, float[1,6] x")
    check_rows(tmp_path, source, {"x": PIXELS, "z": floats(3, 6)}, batch=batch)


def test_rows_that_differ_only_above_a_threshold_are_refused():
    text = "(float[2,6] x) => (y) { d = Sub(x, ten) r = Relu(d) [culprit] y = Mul(r, by_row) }"
    with pytest.raises(graphwright.GraphwrightError, match="'culprit'"):
        graphwright.load(onnx_model(text, ten=np.float32(10), by_row=floats(2, 6)), batch=4)


def test_an_input_that_has_the_batchs_name_on_another_axis_keeps_its_first_dim():
    source = onnx_model("(float[n,3] x, float[1,n,3] h) => (y) { y = Add(x, h) }")
    assert [x.shape for x in graphwright.load(source, batch=4).graph.inputs] == [(4, 3), (1, 4, 3)]


def test_an_output_without_the_batch_is_noted():
    source = onnx_model("(float[1,3] x) => (y, size) { y = Neg(x) size = Shape(x) }")
    assert any("'size'" in note for note in graphwright.load(source, batch=4).notes)


class Lifted(Op):
    """Adds the largest excess over `level`, along `axis`."""

    axis: int
    level: float

    def infer(self, ctx, x):
        return x.without_values()

    def evaluate(self, x):
        return x + np.maximum(x - self.level, 0).max(self.axis, keepdims=True)


def repaired(op):
    b = Builder(Graph())
    b.output("y", b(op, b.input("x", Fact(DType.f32, [1, 6]))))
    return Repair(Model(b.graph), {"x": 0}, 1, {})


def test_an_unknown_op_is_only_tried():
    (note,) = repaired(Lifted(1, 50.0)).notes
    assert "Lifted" in note
    assert "only tried" in note


@pytest.mark.parametrize("level", [50.0, 900.0])
def test_an_unknown_op_is_tried_on_hard_inputs(level):
    with pytest.raises(graphwright.GraphwrightError, match=r"Lifted.*one by one"):
        repaired(Lifted(0, level))


def test_a_new_subclass_is_unknown():
    class Sharper(Softmax):
        pass

    assert is_judged(Softmax)
    assert not is_judged(Sharper)


def test_which_core_ops_are_unknown():
    names = (module.name for module in pkgutil.iter_modules(ops.__path__) if not module.ispkg)
    modules = [importlib.import_module(f"graphwright.ops.{name}") for name in names]
    kinds = {k for m in modules for k in vars(m).values() if isinstance(k, type(Op))}
    bases = {base for kind in kinds for base in kind.__bases__} | {Constant, Parameter, Result}
    unknown = {kind.__name__ for kind in kinds - bases if not is_judged(kind)}
    assert unknown == {
        *("MakeList", "ListLength", "ListItem", "ListInsert", "ListErase", "SplitToList"),
        *("ConcatList", "MakeOptional", "HasValue", "OptionalValue"),
        *("StringSplit", "StringNormalizer", "TransposeDynamic"),
        *("Opaque", "RandomUniform", "ReadValue", "Assign"),  # these are refused, as not pure
    }
