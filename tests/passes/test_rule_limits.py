"""Where a simplification must hold back, and what the sizes' formulas may claim."""

import numpy as np
import onnx.parser
import pytest

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Relu
from graphwright.ops.builder import Builder
from graphwright.ops.random import RandomUniform
from graphwright.ops.slicing import Split
from graphwright.passes.layout.bodies import RULES as BODY_RULES
from graphwright.pipeline import stages
from graphwright.rewrite import rewrite
from tests.support.facts import assert_facts_hold
from tests.support.models import floats
from tests.support.routes import check_onnx, written_onnx
from tests.support.rules import assert_becomes, built
from tests.support.runtimes import run_onnxruntime

F32, I32, I64 = DType.f32, DType.i32, DType.i64


def parsed(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g {text}')


def assert_optimised_alike(build, *arrays, shapes=None):
    """The facts hold, and optimising changes no bit."""
    source = built(build, *(shapes or [x.shape for x in arrays]))
    feeds = {f"x{index}": x for index, x in enumerate(arrays)}
    wanted = assert_facts_hold(source, feeds)
    for name, got in assert_facts_hold(graphwright.optimize(source), feeds).items():
        np.testing.assert_array_equal(got, wanted[name], strict=True)


def empty(*sizes):
    """A tensor with huge dims and no elements."""
    return np.empty((*sizes, 0), np.float32)


def real(b, x, axis=0):
    return b.cast(b.size(x, axis), F32)


@pytest.mark.parametrize(
    "formula",
    [
        lambda b, x: b.div(b.mul(real(b, x), 16000), 44100),
        lambda b, x: b.mul(real(b, x), 1.5),
        lambda b, x: b.mul(real(b, x), 3),
        lambda b, x: b.div(b.mul(real(b, x), 8), 3),
        lambda b, x: b.mul(real(b, x), real(b, x, 1)),
        lambda b, x: b.add(real(b, x), real(b, x, 1)),
        lambda b, x: b.sub(b.add(real(b, x), 2**25), 2**25),
        lambda b, x: b.cast(b.mul(b.size(x, 0), b.size(x, 1)), F32),
    ],
)
@pytest.mark.parametrize("sizes", [(4201, 4203), (15_999_999, 15_999_998), (705_601, 3)])
def test_float_arithmetic_on_sizes_rounds_as_floats_do(formula, sizes):
    def build(b, x):
        return b.cast(b(ew.Ceiling(), formula(b, x)), I64)

    assert_optimised_alike(build, empty(*sizes), shapes=[["n", "m", 0]])


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (lambda b, n: b.mul(n, 0.5), "n // 2"),
        (lambda b, n: b.mul(n, 4), "4"),
        (lambda b, n: b.div(b.add(n, 2), 3), "// 3"),
        (lambda b, n: b.mul(b(ew.Floor(), b.div(n, 24)), 24), "n // 24"),
    ],
)
def test_float_arithmetic_that_cannot_round_keeps_its_formula(formula, text):
    model = built(lambda b, x: b.cast(formula(b, real(b, x)), I64), ["n"])
    (entry,) = model.graph.outputs[0].fact.entries
    assert text in str(entry)
    assert [symbol.name for symbol in entry.symbols] == ["n"]


def test_a_scaled_size_that_is_joined_to_another():
    text = """(float[h] x) => (int64[2] y) <float k = {3}, float q = {41}> {
        s = Shape(x) f = Cast<to=1>(s) a = Mul(f, k) d = Div(a, q)
        t = Concat<axis=0>(d, f) y = Cast<to=7>(t) }"""
    check_onnx(parsed(text), *({"x": floats(h)} for h in (41, 205, 206, 287)))


def test_a_size_that_overflows_i32_wraps_before_it_is_divided():
    def build(b, x):
        return b.div(b.mul(b.cast(b.size(x, 0), I32), 1103515245), 65536)

    assert_optimised_alike(build, floats(7), shapes=[["n"]])


def test_a_range_may_count_past_the_largest_size():
    def build(b, x):
        return b.less(b.range(0, b.mul(b.size(x, 0), 2**30), 2**30), 2**32)

    assert_optimised_alike(build, floats(6), shapes=[["n"]])


def test_adding_zero_clears_the_sign_of_a_divisor():
    def build(b, x):
        return b.less(b.div(1, b(ew.Negative(), b.add(x, 0))), 0)

    assert_optimised_alike(build, np.array([-0.0, 0.0, 1], np.float32))


def test_a_product_with_a_reciprocal_is_floored_as_it_is():
    def build(b, x, y):
        return b(ew.Floor(), b.mul(x, b.div(1, y)))

    whole = np.arange(1, 200, dtype=np.float32)
    assert_optimised_alike(build, whole, whole)


def test_an_empty_divisor_stays_empty():
    def build(b, x):
        return b.div(7, b.expand(b.cast(x, I32), [b.mul(b.size(x, 0), 0), b.size(x, 0)]))

    model = built(build, ["n"])
    assert "expand-last" not in stages.optimise(model, None)


@pytest.mark.parametrize(
    "move", ["t = Expand(x, shape) c = Cast<to=17>(t)", "t = Transpose(x) c = Cast<to=17>(t)"]
)
def test_narrow_floats_are_not_moved(move, tmp_path):
    text = f"""(float[1,3] x) => (float[?,?] y) <int64[2] shape = {{2, 3}}> {{
        {move} y = Cast<to=1>(c) }}"""
    source, feeds = parsed(text, 19), {"x": floats(1, 3)}
    written_onnx(source, tmp_path / "out.onnx")
    got = run_onnxruntime(str(tmp_path / "out.onnx"), feeds)
    np.testing.assert_array_equal(got["y"], run_onnxruntime(source, feeds)["y"])


def test_a_slice_is_not_taken_from_a_split_that_depends_on_it():
    def build(b, x):
        head = b.slice(x, 0, 0, 2)
        size = b.cast(b.less(b.gather(head, 0), 0), I64)
        return b.node(Split(0, 3), x, b.vector([2, size, b.sub(4, size)])).outputs

    assert_optimised_alike(build, floats(6))


def test_a_transpose_of_unknown_rank_stays_in_its_branch():
    b = Builder()
    x = b.input("x", Fact(F32, None))
    is_matrix = b.equal(b.size(b.shape_of(x), 0), 2)
    (y,) = b.branch(
        is_matrix, lambda c: [c.transpose(x, [1, 0])], lambda c: [c.full(c.shape_of(x), 1, F32)]
    )
    b.output("y", y)
    got = graphwright.evaluate(graphwright.optimize(Model(b.graph)), {"x": floats(2, 3, 4)})
    np.testing.assert_array_equal(got["y"], np.ones((2, 3, 4), np.float32))


def test_a_branch_that_writes_state_is_not_copied():
    from graphwright.ops.state import Assign

    def then(c, x):
        y = c(Relu(), c.transpose(x, [1, 0]))
        c.node(Assign("v"), y)
        return [y]

    def build(b, x):
        taken = b.less(b.gather(b.gather(x, 0), 0), 0)
        return b.branch(taken, lambda c: then(c, x), lambda c: [c.transpose(x, [1, 0])])

    assert not rewrite(built(build, [2, 3]).graph, BODY_RULES)


def dropout(mask, low=0.0):
    return lambda b, x: b.mul(
        b(Relu(), x), b.cast(mask(b, b(RandomUniform(F32, low=low), b.shape_of(x))), F32)
    )


@pytest.mark.parametrize(
    "mask",
    [
        lambda b, u: b(ew.Floor(), b.add(1, b.add(b.mul(u, 1), 0))),
        lambda b, u: b.apply(ew.GreaterEqual(), u, 0),
        lambda b, u: b.less(u, 1),
    ],
)
def test_a_dropout_that_keeps_everything_goes(mask):
    assert_becomes("Relu", dropout(mask), ["n", 4], by="decide-random-mask")


@pytest.mark.parametrize(
    "build",
    [
        dropout(lambda b, u: b(ew.Floor(), b.add(0.9, u))),
        dropout(lambda b, u: b(ew.Floor(), b.add(1, u)), low=-1.0),
        dropout(lambda b, u: b.less(1, u)),
    ],
)
def test_a_dropout_that_drops_stays(build):
    assert "RandomUniform" in graphwright.optimize(built(build, ["n", 4])).op_counts()


def test_preprocessing_reaches_an_output_that_is_an_identity(tmp_path):
    source, x = parsed("(float[n,3] x) => (float[n,3] y) { y = Identity(x) }"), floats(2, 3)
    written_onnx(source, tmp_path / "out.onnx", mean=5, scale=2, reverse_channels=True, layout="nc")
    got = run_onnxruntime(str(tmp_path / "out.onnx"), {"x": x})
    np.testing.assert_allclose(got["y"], (x[:, ::-1] - 5) / 2, rtol=1e-6)
