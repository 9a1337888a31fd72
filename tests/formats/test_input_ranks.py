"""An input of unknown rank gets the only rank that its consumers accept."""

import pytest

import graphwright
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime


def unranked(body, inputs="float[] x"):
    return onnx_model(f"({inputs}) => (y) {{ {body} }}", k=floats(4, 2, 3, 3), w=floats(3, 5))


@pytest.mark.parametrize(
    ("body", "rank"),
    [
        ("t = Relu(x) y = Conv(t, k)", 4),
        ("y = Gemm(x, w)", 2),
        ("y = Transpose<perm=[2,0,1]>(x)", 3),
        ("y = MatMul(x, w)", None),
        ("y = Softmax<axis=6>(x)", None),
        ("y = Relu(x)", None),
    ],
)
def test_a_rank_is_inferred_only_where_no_other_is_valid(body, rank):
    shape = graphwright.load(unranked(body)).graph.parameters[0].declared.shape
    assert (shape and len(shape)) == rank


def test_a_branch_that_may_not_run_fixes_no_rank():
    body = """y = If(c) <then_branch = a () => (p) { p = Conv(x, k) },
        else_branch = b () => (q) { q = Relu(x) }>"""
    assert graphwright.load(unranked(body, "float[] x, bool c")).graph.inputs[0].shape is None


def test_the_result_runs_in_openvino(tmp_path):
    source = unranked("a = Conv(x, k) b = Conv(z, k) y = Add(a, b)", "float[] x, float[] z")
    feeds = {"x": floats(1, 2, 5, 6), "z": floats(3, 2, 5, 6)}
    graphwright.convert(source, tmp_path / "out.xml")
    assert_same(openvino_runner(tmp_path / "out.xml")(feeds), run_onnxruntime(source, feeds))
