"""Branches and loops, against onnxruntime."""

import numpy as np
import pytest

from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx

CONSTANTS = {"one": np.int64(1), "two": np.float32(2), "yes": np.array(True), "axes": ints(0)}
SHAPES = pytest.mark.parametrize("size", ["2", "n"])
COUNTS = (3, 0, 1, 2, -1)


def looping(size, body, carried="x", outputs="float[?, ?] y", limit="count", condition=""):
    """`body` lists its own carried inputs and its outputs, and sees the iteration `i`."""
    inputs, rest = body.split("=>")
    results, nodes = rest.split("{", 1)
    names = ", ".join(port.split()[-1] for port in outputs.replace(", ?", "").split(","))
    return onnx_model(
        f"""(float[{size}, 3] x, float[{size}, 3] z, int64 count, bool go) => ({outputs}) {{
            {names} = Loop({limit or '""'}, {condition or '""'}, {carried}) <body = step (
                int64 i, bool going, {inputs}) => (bool more, {results}) {{ {nodes}>
        }}""",
        **CONSTANTS,
    )


def runs(size, counts=COUNTS, go=(True,)):
    for index, count in enumerate(counts):
        rows = 2 if size == "2" else 2 + index % 2
        for flag in go:
            data = {"x": floats(rows, 3), "z": floats(rows, 3, seed=1)}
            yield {**data, "count": np.array(count), "go": np.array(flag)}


BODIES = {
    "computes": "float[?, ?] a => float[?, ?] b { more = Identity(going) b = Add(a, z) }",
    "returns its input": "float[?, ?] a => float[?, ?] b { more = Identity(going) b = Identity(a) }",
    "returns a capture": "float[?, ?] a => float[?, ?] b { more = Identity(going) b = Identity(z) }",
    "returns a constant": """float[?, ?] a => float[?, ?] b {
        more = Identity(going) b = Constant<value = float[1, 2] {1, 2}>() }""",
    "grows": "float[?, ?] a => float[?, ?] b { more = Identity(going) b = Concat<axis=0>(a, z) }",
    "stops itself": "float[?, ?] a => float[?, ?] b { more = Less(i, one) b = Mul(a, two) }",
    "stops on data": """float[?, ?] a => float[?, ?] b {
        b = Mul(a, two) top = ReduceMax<keepdims=0>(b) more = Less(top, two) }""",
    "uses the iteration": """float[?, ?] a => float[?, ?] b {
        more = Identity(going) f = Cast<to=1>(i) b = Add(a, f) }""",
}


@SHAPES
@pytest.mark.parametrize("body", BODIES)
def test_a_loop_whose_body(body, size):
    model = looping(size, BODIES[body], condition="go")
    check_onnx(model, *runs(size, go=(True, False)))


@SHAPES
def test_carried_values_that_swap(size):
    body = "float[?, ?] a, float[?, ?] b => float[?, ?] c, float[?, ?] d { more = Identity(going) c = Identity(b) d = Identity(a) }"
    check_onnx(looping(size, body, "x, z", "float[?, ?] p, float[?, ?] q"), *runs(size))


@SHAPES
def test_carried_values_that_shift(size):
    body = "float[?, ?] a, float[?, ?] b => float[?, ?] c, float[?, ?] d { more = Identity(going) c = Add(a, b) d = Identity(a) }"
    check_onnx(looping(size, body, "x, z", "float[?, ?] p, float[?, ?] q"), *runs(size))


@SHAPES
def test_two_carried_values_of_one_tensor(size):
    body = "float[?, ?] a, float[?, ?] b => float[?, ?] c, float[?, ?] d { more = Identity(going) c = Add(a, b) d = Identity(c) }"
    check_onnx(looping(size, body, "x, z", "float[?, ?] p, float[?, ?] q"), *runs(size))


@SHAPES
@pytest.mark.parametrize("row", ["Identity(a)", "Identity(b)", "Identity(z)", "Neg(a)"])
@pytest.mark.parametrize("more", ["Identity(going)", "Less(i, one)"])
def test_scanned_outputs(size, row, more):
    body = f"float[?, ?] a => float[?, ?] b, float[{size}, 3] r {{ more = {more} b = Add(a, z) r = {row} }}"
    model = looping(size, body, outputs="float[?, ?] y, float[?, ?, ?] rows")
    # With no rows, onnxruntime makes every size that is not declared 0.
    check_onnx(model, *runs(size, COUNTS if size == "2" else (3, 1, 2)))


def test_scanned_scalars():
    body = "float[?, ?] a => float[?, ?] b, int64 r, bool s { more = Identity(going) b = Neg(a) r = Identity(i) s = Less(i, one) }"
    model = looping("n", body, outputs="float[?, ?] y, int64[?] rows, bool[?] flags")
    check_onnx(model, *runs("n"))


@SHAPES
@pytest.mark.parametrize("limit", [None, 2**63 - 1, 4, 1, 0])
def test_a_loop_with_a_fixed_limit_or_none(size, limit):
    body = """float[?, ?] a => float[?, ?] b, float[] r { b = Add(a, z) r = ReduceMax<keepdims=0>(b)
        square = Mul(i, i) more = Less(square, count) }"""
    model = looping(
        size,
        body.replace("float[]", "float"),
        "x",
        "float[?, ?] y, float[?] rows",
        "" if limit is None else "most",
        "go",
    )
    model.graph.initializer.extend(
        onnx_model("() => () {}", most=np.int64(limit or 0)).graph.initializer
    )
    check_onnx(model, *runs(size, (30, 0, 2), go=(True, False)))


BRANCHES = {
    "computes": "t = Add(x, z)",
    "returns a capture": "t = Identity(x)",
    "returns a constant": "t = Constant<value = float[1, 2] {1, 2}>()",
    "changes the shape": "t = Concat<axis=0>(x, z)",
}


@SHAPES
@pytest.mark.parametrize(
    "other", ["e = Neg(z)", "e = Identity(z)", "e = Constant<value = float[1, 2] {3, 4}>()"]
)
@pytest.mark.parametrize("branch", BRANCHES)
def test_a_branch_that(branch, other, size):
    model = onnx_model(f"""(float[{size}, 3] x, float[{size}, 3] z, int64 count, bool go) => (float[?, ?] y, float[?, ?] w) {{
        y, w = If(go) <then_branch = a () => (float[?, ?] t, float[?, ?] u) {{ {BRANCHES[branch]} u = Identity(t) }},
                    else_branch = b () => (float[?, ?] e, float[?, ?] f) {{ {other} f = Identity(z) }}>
    }}""")
    check_onnx(model, *runs(size, (0, 0), go=(True, False)))
