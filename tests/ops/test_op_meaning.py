"""Ops keep their precision where an obvious formula or an f32 attribute would lose it."""

import math

import numpy as np
import pytest

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops import activations as act
from graphwright.ops import normalization as norms
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import LogCumSumExp
from graphwright.ops.matmul import Gemm
from graphwright.ops.pooling import MaxPool
from graphwright.ops.special import Erfc
from graphwright.ops.support.windows import Window
from tests.ops.test_contrib_attention import COS, SIN, grouped_inputs
from tests.support.contrib import check_contrib, contrib_model
from tests.support.models import floats
from tests.support.routes import check_onnx
from tests.support.runtimes import openvino_runner, run_onnxruntime


def model_of(op, *arrays):
    b = Builder()
    feeds = {f"x{index}": x for index, x in enumerate(arrays)}
    inputs = [b.input(name, Fact(DType.of(x.dtype), x.shape)) for name, x in feeds.items()]
    b.output("y", b(op, *inputs))
    return Model(b.graph), feeds


def in_onnxruntime(folder, op, *arrays, opset=21):
    model, feeds = model_of(op, *arrays)
    graphwright.save(model, path := folder / "model.onnx", opset=opset)
    return run_onnxruntime(str(path), feeds)["y"]


def in_openvino(folder, op, *arrays):
    model, feeds = model_of(op, *arrays)
    graphwright.save(model, path := folder / "model.xml")
    return openvino_runner(path)(feeds)["y"]


@pytest.mark.parametrize(
    ("run", "dtype", "end", "tolerance"),
    [
        (in_openvino, np.float32, 9, 2e-5),
        (in_onnxruntime, np.float32, 9, 2e-5),
        (in_onnxruntime, np.float64, 26, 1e-12),
    ],
)
def test_erfc_is_precise_in_its_tail(run, dtype, end, tolerance, tmp_path):
    x = np.array([*np.linspace(-5, end, 400), 0, 1e-9, 1e30, -1e30, np.inf, -np.inf], dtype)
    wanted = [math.erfc(value) for value in x]
    np.testing.assert_allclose(run(tmp_path, Erfc(), x), wanted, rtol=tolerance)


@pytest.mark.parametrize(
    ("op", "x", "wanted"),
    [(act.Celu(-1.0), [-1e-6], [-1e-6]), (LogCumSumExp(0), [0, -20], [0, math.exp(-20)])],
)
def test_a_decomposition_does_not_cancel(op, x, wanted, tmp_path):
    got = in_openvino(tmp_path, op, np.array(x, np.float32))
    np.testing.assert_allclose(got, wanted, rtol=1e-5)


@pytest.mark.parametrize(
    ("op", "shapes", "opset"),
    [
        (act.LeakyRelu(0.1), [], 21),
        (act.Elu(0.1), [], 21),
        (act.Selu(1.1, 0.7), [], 21),
        (act.HardSigmoid(0.1, 0.3), [], 21),
        (act.ThresholdedRelu(0.1), [], 21),
        (act.Shrink(0.1, 0.3), [], 21),
        (Gemm(alpha=0.1, beta=0.3), [(4, 2), (2,)], 21),
        (norms.MVN((1,), 0.1), [], 21),
        (norms.LayerNorm(1, 0.1), [(4,)], 21),
        (norms.RMSNorm(1, 0.1), [(4,)], 23),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_an_f64_number_is_not_rounded_to_an_f32_attribute(op, shapes, opset, tmp_path):
    arrays = [floats(*shape).astype(np.float64) for shape in [(3, 4), *shapes]]
    got = in_onnxruntime(tmp_path, op, *arrays, opset=opset)
    np.testing.assert_allclose(got, np.reshape(op.evaluate(*arrays), got.shape), rtol=1e-12)


@pytest.mark.parametrize("sizes", [(1, 5, [5]), (1, 8, [4, 6]), (2, 6, [5]), (3, 3, [3])])
@pytest.mark.parametrize("more", ["", ", do_rotary = 1", ", local_window_size = 2"])
@pytest.mark.parametrize("is_known", [True, False])
def test_group_query_attention_with_no_new_keys(sizes, more, is_known):
    q, k, v, *rest = grouped_inputs(*sizes) + [COS, SIN] * ("rotary" in more)
    node = f"GroupQueryAttention <num_heads = 4, kv_num_heads = 2{more}>"
    model, feeds = contrib_model(node, [q, k[:, :0], v[:, :0], *rest], ["float"] * 3, dynamic=7)
    for port in () if is_known else model.graph.input[:3]:
        port.type.tensor_type.shape.dim[1].Clear()
    check_onnx(model, feeds, skip=["onnx-other-opset"])  # which changes nothing


def test_group_query_attention_with_a_window_of_zero():
    node = "GroupQueryAttention <num_heads = 4, kv_num_heads = 2, local_window_size = 0>"
    check_contrib(node, grouped_inputs(1, 4, [5, 3]), ["float"] * 3, dynamic=7)


def test_inference_does_not_run_an_op_whose_attributes_make_it_costly():
    b, far = Builder(), 10**6
    window = Window((far, far), (1, 1), (far, far), (far, far))
    pooled = b(MaxPool((far + 1, far + 1), window), b.constant(floats(1, 1, 1, 1)))
    assert (pooled.shape, pooled.fact.values) == ((1, 1, 2, 2), None)
