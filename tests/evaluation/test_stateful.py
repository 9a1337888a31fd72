"""`StatefulEvaluator`, against an inference request of OpenVINO."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

import graphwright
from graphwright.errors import UsageError
from tests.support.ir import save_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import openvino_core

X = floats(1, 3)
CACHE = """(float[1, 3] x, int64[1] row, float[past, 3] old, float[1, 3] previous)
    => (y, before, new, latest) {
    new = Concat<axis=0>(old, x)  y = Gather(new, row)
    before = Identity(previous)  latest = Identity(x)
}"""


@pytest.fixture
def model():
    return graphwright.load(onnx_model(CACHE), state="old->new,previous->latest")


def test_state_is_kept_until_it_is_reset(model):
    evaluator = graphwright.StatefulEvaluator(model)
    for _ in range(2):
        assert evaluator.state == {}
        for step in range(3):
            results = evaluator.run({"x": X * (step + 1), "row": ints(0)})
            np.testing.assert_array_equal(results["y"], X)
            np.testing.assert_array_equal(results["before"], X * step)
        np.testing.assert_array_equal(evaluator.state["old"], np.concatenate([X, X * 2, X * 3]))
        assert not graphwright.evaluate(model, {"x": X, "row": ints(0)})["before"].any()
        evaluator.reset()


def test_neither_the_caller_nor_a_failed_call_changes_the_state(model):
    evaluator, x = graphwright.StatefulEvaluator(model), X.copy()
    evaluator.run({"x": x, "row": ints(0)}, ["before"])
    x[:] = 0
    with pytest.raises(UsageError, match="fails on these inputs"):
        evaluator.run({"x": x, "row": ints(7)})
    with pytest.raises(ValueError, match="read-only"):
        evaluator.state["previous"][:] = 0
    assert evaluator.state["old"].shape == (1, 3)
    before = evaluator.run({"x": x, "row": ints(0)})["before"]
    np.testing.assert_array_equal(before, X)
    assert before.flags.writeable


def counter(name):
    """A body that adds its input to a variable."""
    x = ops.parameter([1, 3], np.float32)
    total = ops.add(ops.read_value(ops.constant(np.ones_like(X)), name, np.float32, [1, 3]), x)
    return x, ops.result(total), ops.assign(total, name)


def branches(x, flag):
    (a, then, first), (b, otherwise, second) = counter("then"), counter("otherwise")
    node = ops.if_op(flag.output(0))
    node.set_then_body(ov.Model([then], [first], [a]))
    node.set_else_body(ov.Model([otherwise], [second], [b]))
    node.set_input(x.output(0), a, b)
    return [node.set_output(then, otherwise)]


def loop(x, flag):
    carried, total, assign = counter("total")
    node = ops.loop(ops.constant(np.int64(3)), ops.constant(np.True_))
    node.set_function(ov.Model([total, ops.result(ops.constant(np.True_))], [assign], [carried]))
    node.set_special_body_ports([-1, 1])
    node.set_merged_input(carried, x.output(0), total.output(0))
    return [node.get_iter_value(total.output(0), -1)]


@pytest.mark.parametrize("build", [branches, loop])
def test_variables_in_bodies(tmp_path, build):
    path = save_ir(tmp_path / "body.xml", build, X, np.True_)
    compiled = openvino_core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    request = compiled.create_infer_request()
    evaluator = graphwright.StatefulEvaluator(graphwright.load(path))
    for flag in (True, True, False, True, False):
        inputs = {"x0": X, "x1": np.array(flag)}
        np.testing.assert_allclose(evaluator.run(inputs)["y0"], request.infer(inputs)[0], 1e-6)
