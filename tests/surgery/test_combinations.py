"""Options that must not reach an input or an axis that they were not meant for."""

import numpy as np
import pytest

import graphwright
from tests.support.models import floats, onnx_model


def run(text, feeds, **options):
    return graphwright.evaluate(graphwright.load(onnx_model(text), **options), feeds)["y"]


def test_a_bare_scale_leaves_a_mask_that_the_model_casts():
    text = "(float[1,4] x, int64[1,4] mask) => (y) { m = Cast<to=1>(mask) y = Mul(x, m) }"
    x, mask = floats(1, 4), np.array([[1, 1, 0, 1]])
    np.testing.assert_allclose(run(text, {"x": x, "mask": mask}, scale=2), x / 2 * mask)


@pytest.mark.parametrize("option", [{"mean": [1, 2, 3]}, {"reverse_channels": True}])
@pytest.mark.parametrize(("rows", "other"), [(1, {"batch": 3}), (3, {"layout": "nhw"})])
def test_a_batch_of_three_is_not_taken_for_channels(option, rows, other):
    source = onnx_model(f"(float[{rows},4,5] x) => (y) {{ y = Neg(x) }}")
    with pytest.raises(graphwright.GraphwrightError, match="channel axis"):
        graphwright.load(source, **option, **other)


def test_a_layout_that_leaves_the_first_axis_unnamed_does_not_hide_the_batch():
    source = onnx_model("(float[1,3] x, float[1,3] z) => (y) { y = Add(x, z) }")
    graph = graphwright.load(source, batch=2, layout="z(?c)").graph
    assert [x.shape for x in graph.inputs] == [(2, 3), (2, 3)]


def test_a_mean_comes_after_the_cast_of_an_input_also_with_a_new_batch():
    text = "(float[1,3] z, float[1,3] x) => (y) { n = Neg(z) y = Add(n, x) }"
    feeds = {"z": np.zeros((2, 3), np.float32), "x": np.ones((2, 3), np.float16)}
    got = run(text, feeds, inputs="x{f16}", batch=2, mean={"x": 1.0001})
    np.testing.assert_allclose(got, -1e-4, rtol=1e-2)
