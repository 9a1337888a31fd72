import numpy as np
import onnx
import pytest

import graphwright
from graphwright.errors import UsageError
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_core, openvino_runner, run_onnxruntime

FORK = "(float[n] x) => (float[n] y) { [neg] a = Neg(x) [add] y = Add(a, a) }"
X = np.float32([1, -2])


def run(model, feeds, **changes):
    return graphwright.evaluate(graphwright.optimize(graphwright.load(model, **changes)), feeds)


def test_an_input_port_cuts_one_edge_only():
    assert run(onnx_model(FORK), {"x": X, "1:add": X * 10}, inputs="1:add")["y"].tolist() == [
        9,
        -18,
    ]


def test_a_node_that_is_named_as_an_input_stays():
    assert run(onnx_model(FORK), {"neg": X}, inputs="neg")["y"].tolist() == [-2, 4]


@pytest.mark.parametrize("name", ["a,b", "0:add", "add", "a[0]", "a->b"])
def test_an_exact_tensor_name_wins(name):
    model = onnx_model(FORK)
    model.graph.node[0].output[0] = name
    model.graph.node[1].input[:] = [name, name]
    assert run(model, {name: X}, inputs=f"{name}[2]")["y"].tolist() == [2, -4]
    assert list(run(model, {"x": X}, outputs=f"{name},y")) == [name, "y"]


def test_an_unknown_op_outside_the_cut_does_not_matter():
    model = onnx_model(FORK.replace("Neg", "com.microsoft.Nothing"))
    with pytest.raises(UsageError, match="type of 'a' is not known"):
        graphwright.load(model, inputs="a")
    assert run(model, {"a": X}, inputs="a[2]{f32}")["y"].tolist() == [2, -4]


def test_an_initialiser_that_is_an_input_can_be_frozen_or_opened():
    model = onnx_model("(float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=X)
    assert run(model, {"x": X})["y"].tolist() == [1, 4]
    assert run(model, {"x": X}, inputs="w->[3,3]")["y"].tolist() == [3, -6]
    assert run(model, {"x": X, "w": -X}, inputs="w")["y"].tolist() == [-1, -4]


def test_freezing_a_flag_removes_the_other_branch():
    model = onnx_model("""(float[n] x, bool training) => (float[n] y) {
        y = If(training) <then_branch = t () => (float[n] a) { a = com.microsoft.Nothing(x) },
                          else_branch = e () => (float[n] b) { b = Relu(x) }> }""")
    loaded = graphwright.load(model, inputs="training->False")
    assert graphwright.optimize(loaded).op_counts() == {"Relu": 1}


@pytest.mark.parametrize("value", ["1.5", "300", "-1"])
def test_a_frozen_value_is_never_changed_to_fit(value):
    model = onnx_model("(uint8 x) => (uint8 y) { y = Identity(x) }")
    with pytest.raises(UsageError, match="cannot hold"):
        graphwright.load(model, inputs=f"x->{value}")


def test_a_narrower_input_type_is_widened_for_the_model():
    model = onnx_model("(int64[n] x) => (int64[n] y) { y = Mul(x, x) }")
    outputs = run(model, {"x": np.int32([100_000])}, inputs="x{i32}")
    assert_same(outputs, {"y": ints(10**10)})


def test_the_batch_follows_its_name_to_other_axes():
    model = onnx_model("(float[b,4] x, float[1,b,4] h) => (float[1,b,4] y) { y = Add(x, h) }")
    graph = graphwright.load(model, batch=3, layout="x(nc),h(?nc)").graph
    assert [tensor.shape for tensor in graph.inputs] == [(3, 4), (1, 3, 4)]


def test_channels_are_reversed_in_the_graph_where_no_weights_can_take_it():
    model = onnx_model("(float[1,3,2,2] x) => (float[1,3,2,2] y) { y = Relu(x) }")
    x = floats(1, 3, 2, 2)
    assert_same(run(model, {"x": x}, reverse_channels=True), {"y": np.maximum(x[:, ::-1], 0)})


FLATTEN = """(float[1,4,6] x) => (float[?,?] y) {
    shape = Shape(x)
    rows = Slice(shape, zero, one)
    target = Concat<axis=0>(rows, rest)
    y = Reshape(x, target) }"""


def test_reshapeable_keeps_size_computations_and_the_summary_tells_of_folding(tmp_path):
    source, xml = onnx_model(FLATTEN, zero=ints(0), one=ints(1), rest=ints(-1)), tmp_path / "m.xml"
    assert "--reshapeable" in graphwright.convert(source, xml).notes[0]
    assert "ShapeOf" not in layer_counts(xml)
    assert not graphwright.convert(source, xml, reshapeable=True).notes
    model = openvino_core().read_model(xml)
    model.reshape([3, 2, 5])
    assert openvino_runner(model)([floats(3, 2, 5)])["y"].shape == (3, 10)


def test_reshapeable_still_checks_the_static_dims():
    model = onnx_model("(float[2,5] x) => (float[2,4] y) { y = MatMul(x, w) }", w=floats(3, 4))
    with pytest.raises(graphwright.GraphwrightError, match="inner dims"):
        graphwright.load(model, reshapeable=True)


def test_reshapeable_keeps_the_dims_that_a_node_needs(tmp_path):
    source = onnx_model("""(float[1,4,6] x) => (float[4] y, float[1,4,6] z) {
        pooled = ReduceMax(x, last)
        y = Squeeze(pooled)
        z = Relu(x) }""", last=ints(2))  # fmt: skip
    (note,) = graphwright.convert(source, tmp_path / "m.xml", reshapeable=True).notes
    assert "axis 0 of 'x'" in note
    assert "axis 2" not in note
    feeds = {"x": floats(1, 4, 6)}
    assert_same(openvino_runner(tmp_path / "m.xml")(feeds), run_onnxruntime(source, feeds))


def test_a_cache_starts_empty_and_grows(tmp_path):
    source = onnx_model("""(float[b,1] x, float[b,past] cache) => (float[b,1] y, float[b,?] new) {
        new = Concat<axis=1>(cache, x)
        y = ReduceSum(new, one) }""", one=ints(1))  # fmt: skip
    onnx.save(source, tmp_path / "m.onnx")
    graphwright.convert(tmp_path / "m.onnx", tmp_path / "m.xml", state={"cache": "new"})
    request = openvino_core().compile_model(tmp_path / "m.xml", "CPU").create_infer_request()
    sums = [request.infer([np.float32([[1], [10]])])[0].ravel().tolist() for _ in range(3)]
    assert sums == [[1, 10], [2, 20], [3, 30]]


@pytest.mark.parametrize("batch", [1, 2])
def test_a_static_batch_is_told_from_other_first_dims(batch):
    scales = "float[3] s" if batch == 1 else "float[2,3] s"
    model = onnx_model(f"(float[{batch},3] x, {scales}) => (float[?,3] y) {{ y = Mul(x, s) }}")
    shapes = [tensor.shape for tensor in graphwright.load(model, batch=5).graph.inputs]
    assert shapes == [(5, 3), (3,) if batch == 1 else (5, 3)]
