"""Faults of OpenVINO with products that only look like the dequantisation of a weight."""

import numpy as np
import pytest

from tests.support.models import floats, ints, onnx_model
from tests.support.workarounds import check_workaround, converted

GATHER, PRODUCT, TRANSPOSED = "Gather(w, i)", "MatMul(r, w)", "Gemm<transB=1>(r, w)"
FEEDS = {"x": floats(8, 8), "r": floats(3, 8), "i": ints(0, 5, 7)}


def levels(*shape, dtype=np.int8):
    return (abs(floats(*shape)) * 3).astype(dtype)


def using(use, nodes, **constants):
    ports = "float[8,8] x, float[3,8] r, int64[3] i"
    return onnx_model(f"({ports}) => (y) {{ c = Cast<to=1>(q) {nodes} y = {use} }}", **constants)


@pytest.mark.parametrize("shape", [(1, 8), (8, 1)])
def test_rows_of_activations_under_a_mask_of_bytes(shape):
    model = using(GATHER, "w = Mul(x, c)", q=levels(*shape, dtype=np.uint8))
    check_workaround("weight-lookalike", model, FEEDS)


@pytest.mark.parametrize("use", [GATHER, PRODUCT, TRANSPOSED])
@pytest.mark.parametrize("nodes", ["w = Mul(f, c)", "d = Sub(c, f) w = Mul(d, f)"])
def test_a_weight_times_a_column_of_bytes(nodes, use):
    model = using(use, nodes, q=levels(8, 1), f=floats(8, 8))
    check_workaround("weight-lookalike", model, FEEDS)


def test_levels_that_are_subtracted_from_their_zero_points():
    nodes = "a = Cast<to=1>(z) d = Sub(a, c) w = Mul(d, s)"
    model = using(TRANSPOSED, nodes, q=levels(8, 8), z=levels(8, 1), s=floats(8, 1))
    check_workaround("weight-lookalike", model, FEEDS)


def grouped(use, stored, scales):
    nodes = "g = Mul(c, s) w = Reshape(g, sizes)"
    return using(use, nodes, q=levels(*stored), s=floats(*scales), sizes=ints(8, 8))


@pytest.mark.parametrize(
    "layout",
    [(GATHER, (2, 4, 8), (2, 1, 1)), (TRANSPOSED, (2, 4, 8), (1,)), (PRODUCT, (8, 2, 4), (1,))],
)
def test_weights_whose_groups_span_several_rows(layout):
    check_workaround("groups-of-rows", grouped(*layout), FEEDS)


@pytest.mark.parametrize(
    "layout",
    [
        (GATHER, (8, 2, 4), (8, 2, 1)),
        (TRANSPOSED, (8, 2, 4), (8, 2, 1)),
        (PRODUCT, (2, 4, 8), (2, 1, 8)),
    ],
)
def test_the_usual_groups_stay_compressed(layout, tmp_path):
    fired = converted(grouped(*layout), tmp_path / "model.xml")
    assert not {"weight-lookalike", "groups-of-rows"} & fired.keys()
