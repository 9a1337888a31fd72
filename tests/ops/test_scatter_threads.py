"""A ScatterND that reduces must keep every update when onnxruntime runs it on several threads."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import graphwright
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, run_onnxruntime


def scatter(reduction, x, indices, updates):
    return onnx_model(
        f"""(float[{x}] x, int64[{indices}] i, float[{updates}] u) => (float[{x}] y) {{
            y = ScatterND<reduction="{reduction}">(x, i, u)
        }}"""
    )


def test_no_update_is_lost_between_threads(tmp_path):
    path, count = tmp_path / "m.onnx", 60_000
    graphwright.convert(scatter("add", "3,16", "N,1", "N,16"), path)
    assert "ScatterND" not in {node.op_type for node in onnx.load(path).graph.node}
    options = ort.SessionOptions()
    options.intra_op_num_threads = 4
    session = ort.InferenceSession(path, options)
    x, updates = np.zeros((3, 16), np.float32), np.ones((count, 16), np.float32)
    for _ in range(10):
        (y,) = session.run(None, {"x": x, "i": np.arange(count)[:, None] % 3, "u": updates})
        np.testing.assert_array_equal(y, x + count // 3)


@pytest.mark.parametrize(
    ("reduction", "depth"), [("add", 1), ("add", 3), ("mul", 2), ("min", 2), ("max", 3)]
)
def test_flattened_rows_reach_the_same_places(tmp_path, reduction, depth):
    path, rest = tmp_path / "m.onnx", ["A", "B", "C"][depth:]
    source = scatter(reduction, "A,B,C", f"N,2,{depth}", ",".join(["N", "2", *rest]))
    assert "scatter-race" in graphwright.convert(source, path).rules_fired
    for shape, count in ((2, 3, 4), 9), ((4, 1, 2), 1), ((2, 3, 4), 0):
        sizes = np.array(shape[:depth])
        feeds = {
            "x": floats(*shape),
            "i": np.random.default_rng(0).integers(-sizes, sizes, (count, 2, depth)),
            "u": floats(count, 2, *shape[depth:], seed=1),
        }
        assert_same(run_onnxruntime(path, feeds, optimising=True), run_onnxruntime(source, feeds))


def test_an_index_of_unknown_length_gets_a_warning(tmp_path):
    done = graphwright.convert(scatter("add", "3,4", "N,K", "N"), tmp_path / "m.onnx")
    assert any("intra_op_num_threads" in note for note in done.notes)
