"""Inputs whose dims share a name may still differ. A result that relies on the name says so."""

import onnx
import pytest

import graphwright
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

UNEQUAL = {"x": floats(2, 3), "z": floats(4, 5)}
BODIES = [
    "s = Shape<start=1>(z) f = Cast<to=1>(s) r = ReduceSum(z, one) y = Div(r, f)",
    "s = Shape(z) t = Shape(x) y = Equal(s, t)",
    "s = Shape<start=1>(x) y = Slice(z, zero, s, one)",
    "s = Shape(z) t = Shape(x) y = Sub(s, t)",
]


def model_of(body):
    text = f"(float[b,seq] x, float[b,seq] z) => (y) {{ {body} }}"
    return onnx_model(text, one=ints(1), zero=ints(0))


@pytest.mark.parametrize("body", BODIES)
def test_the_result_is_right_where_the_dims_differ(body, tmp_path):
    source, xml, file = model_of(body), tmp_path / "out.xml", tmp_path / "out.onnx"
    graphwright.convert(source, xml)
    graphwright.save(graphwright.optimize(graphwright.load(source)), file)
    wanted = run_onnxruntime(source, UNEQUAL)
    assert_same(openvino_runner(xml)(UNEQUAL), wanted)
    assert_same(run_onnxruntime(str(file), UNEQUAL), wanted)


def test_the_names_are_kept_and_nothing_is_noted(tmp_path):
    done = graphwright.convert(model_of("t = Relu(z) y = Add(x, t)"), out := tmp_path / "out.onnx")
    graph = onnx.load(out).graph
    for port in (*graph.input, *graph.output, *graph.value_info):
        assert [dim.dim_param for dim in port.type.tensor_type.shape.dim] == ["b", "seq"]
    assert (str(done.outputs["y"]), done.notes) == ("f32[b, seq]", ())


def test_a_branch_is_not_chosen_on_the_claim_without_a_warning(tmp_path):
    body = """s = Shape<start=1>(x) t = Shape<start=1>(z) same = Equal(s, t)
        y = If(same) <then_branch = a () => (p) { p = Relu(x) },
                      else_branch = c () => (q) { q = Neg(x) }>"""
    source, out = model_of(body), tmp_path / "out.onnx"
    assert graphwright.convert(source, out).notes == ()
    assert_same(run_onnxruntime(str(out), UNEQUAL), run_onnxruntime(source, UNEQUAL))
    with pytest.warns(UserWarning, match="'seq' being equal.*--input"):
        graphwright.save(graphwright.load(source), out)


def test_a_large_gain_relies_on_the_claim_and_is_noted(tmp_path):
    steps = (f"e{i} = Slice(t{i}, zero, s, one) t{i + 1} = Softmax(e{i})" for i in range(4))
    masks = (f"m{i} = Expand(t{i}, whole) k{i} = Softmax(m{i})" for i in range(5))
    body = f"s = Shape<start=1>(z) whole = Shape(z) t0 = Relu(x) {' '.join([*steps, *masks])}"
    source = model_of(f"{body} y = Sum(k0, k1, k2, k3, k4)")
    done = graphwright.convert(source, tmp_path / "out.onnx")
    assert "Expand" not in done.ops_after
    assert "'b' and 'seq'" in done.notes[0]


def test_names_from_the_user_are_relied_on_without_a_note(tmp_path):
    source = model_of(BODIES[1])
    done = graphwright.convert(source, tmp_path / "out.onnx", inputs="x[b,seq],z[b,seq]")
    assert ("Equal" in done.ops_after, done.notes) == (False, ())
