import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphwright
from graphwright.formats.onnx.schema import DTYPES, MESSAGES, NEWEST_OPSET, SCHEMA
from graphwright.graph.weights import FileWeight
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes
from tests.support.runtimes import run_onnxruntime

DENSE = "(float[n,64] x) => (float[n,64] y) { [project] h = MatMul(x, w)\ny = Relu(h) }"


def test_our_schema_agrees_with_the_published_one():
    published = dict(onnx.ModelProto.DESCRIPTOR.file.message_types_by_name)
    for outer in list(published.values()):
        published |= outer.nested_types_by_name
    for name in MESSAGES:
        for ours in SCHEMA[name].DESCRIPTOR.fields:
            if ours.name != "span":
                theirs = published[name].fields_by_name[ours.name]
                assert (ours.number, ours.is_repeated) == (theirs.number, theirs.is_repeated)
                assert ours.type == (ours.TYPE_INT32 if theirs.enum_type else theirs.type)
    for code, dtype in DTYPES.items():
        assert not code or dtype.numpy == helper.tensor_dtype_to_np_dtype(code)
    assert onnx.defs.onnx_opset_version() == NEWEST_OPSET


@pytest.mark.parametrize("storage", ["raw", "typed", "external", "attribute"])
def test_large_weights_stay_in_the_file(tmp_path, storage):
    model, w = onnx_model(DENSE), floats(64, 64)
    tensor = numpy_helper.from_array(w, "w")
    if storage == "typed":
        tensor = helper.make_tensor("w", onnx.TensorProto.FLOAT, w.shape, w.ravel())
    if storage == "attribute":
        model.graph.node.append(helper.make_node("Constant", [], ["w"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    feeds = {"x": floats(2, 64)}
    wanted = run_onnxruntime(model, feeds)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=storage == "external")
    assert isinstance(graphwright.load(tmp_path / "model.onnx").tensor("w").weight, FileWeight)
    check_routes(tmp_path / "model.onnx", [(feeds, wanted)])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint64", "float16", "f8"])
def test_tensors_that_are_stored_as_lists_of_numbers(dtype):
    array = np.array([[0, 1, 100], [7, 0, -3]]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    model = onnx_model("() => (float[2,3] y) { y = Identity(w) }")
    model.graph.initializer.append(helper.make_tensor("w", code, array.shape, array.ravel()))
    np.testing.assert_array_equal(graphwright.evaluate(graphwright.load(model), {})["y"], array)


def test_a_sparse_initialiser():
    model = onnx_model("(float[2,3] x) => (float[2,3] y) { y = Add(x, w) }")
    parts = numpy_helper.from_array(floats(2), "w"), numpy_helper.from_array(ints(1, 5))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    check_onnx(model, {"x": floats(2, 3)})


def test_unsorted_nodes_and_an_initialiser_that_is_listed_as_an_input():
    text = "(float[n,4] x, float[4] w) => (float[n,4] y) { y = Tanh(h)\nh = Add(x, w) }"
    model = onnx_model(text, w=floats(4))
    assert [p.name for p in graphwright.load(model).graph.parameters] == ["x"]
    check_onnx(model, {"x": floats(3, 4)})


def with_functions(graph, *functions):
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    opening = '<ir_version: 10, opset_import: ["": 21, "local": 1]> g'
    return onnx.parser.parse_model("\n".join([opening, graph, *(header + f for f in functions)]))


def test_functions_with_attributes_defaults_and_absent_inputs():
    model = with_functions(
        """(float[n] x) => (float[n] a, float[n] b) <float top = {0.5}> {
            a = local.Outer<slope=0.3>(x, top)
            b = local.Leak(x)
        }""",
        "Outer <slope> (x, top) => (y) { y = local.Leak<alpha: float = @slope>(x, top) }",
        """Leak <alpha: float = 0.1> (x, top) => (y) {
            leaked = LeakyRelu<alpha: float = @alpha>(x)
            y = Clip(leaked, , top)
        }""",
    )
    check_onnx(model, {"x": floats(9)})


def test_functions_that_recurse_or_explode_are_refused():
    main = "(float[n] x) => (float[n] y) { y = local.F0(x) }"
    with pytest.raises(graphwright.GraphwrightError, match="calls itself"):
        graphwright.load(with_functions(main, "F0 (x) => (y) { y = local.F0(x) }"))
    doubling = [
        f"F{i} (x) => (y) {{ h = local.F{i + 1}(x)\ny = local.F{i + 1}(h) }}" for i in range(40)
    ]
    with pytest.raises(graphwright.GraphwrightError, match="expand to over"):
        graphwright.load(with_functions(main, *doubling, "F40 (x) => (y) { y = Tanh(x) }"))


def test_dims_with_one_name_are_one_symbol_and_anonymous_ones_are_not():
    model = onnx_model("(float[n,a,b,c] x, float[n,a,b,c] z) => (float[] y) { y = Identity(x) }")
    for port in model.graph.input:
        dims = port.type.tensor_type.shape.dim
        dims[1].dim_param, dims[2].dim_param, dims[3].dim_value = "?", "None", -1
    x, z = (tensor.dims for tensor in graphwright.load(model).graph.inputs)
    assert x[0] is z[0]
    assert len({*x, *z}) == 7


def test_what_a_node_requires_sharpens_the_inputs_but_not_what_they_declare():
    text = """(float[n,k] x, float[past] a, float[new] b, float[total] mask)
            => (float[] y, float[] z) {
        [project] y = MatMul(x, w)
        all = Concat<axis=0>(a, b)
        z = MatMul(all, mask)
    }"""
    model = graphwright.load(onnx_model(text, w=floats(4, 2)))
    assert [str(t.fact) for t in model.graph.inputs[::3]] == ["f32[n, 4]", "f32[past + new]"]
    assert [str(p.declared) for p in model.graph.parameters[::3]] == ["f32[n, k]", "f32[total]"]
    assert {str(r): origin.name for r, origin in model.requirements.items()}["k == 4"] == "project"


def test_all_unsupported_ops_are_listed_at_once_and_can_be_cut_away(tmp_path):
    model = onnx_model("""(float[n] x) => (float[n] y) {
        h = Tanh(x)
        [first] a = com.microsoft.Frobnicate(h)
        b = Relu(a)
        [second] y = Sigmoid<sharpness=2>(b)
    }""")
    with pytest.raises(graphwright.GraphwrightError, match="Frobnicate at 'first'"):
        graphwright.convert(model, tmp_path / "out.xml")
    model.graph.node[3].input[0] = "h"
    model.graph.output.add(name="b")
    with pytest.raises(graphwright.GraphwrightError, match=r"(?s)Frobnicate.*'second'.*sharpness"):
        graphwright.convert(model, tmp_path / "out.xml")
    assert graphwright.convert(model, tmp_path / "out.xml", outputs="h").ops_after == {"Tanh": 1}


def test_an_error_names_the_file_the_node_and_the_cause(tmp_path):
    onnx.save(onnx_model(DENSE, w=floats(3, 64)), tmp_path / "bad.onnx")
    with pytest.raises(graphwright.GraphwrightError, match=r"bad.onnx.*'project'.*64 and 3"):
        graphwright.load(tmp_path / "bad.onnx")


def test_an_ordinary_conversion_imports_nothing_slow(tmp_path):
    onnx.save(onnx_model(DENSE, w=floats(64, 64)), tmp_path / "model.onnx")
    for out in ("out.xml", "out.onnx"):
        line = [sys.executable, "-X", "importtime", "-m", "graphwright", "convert", "model.onnx"]
        done = subprocess.run([*line, "-o", out], cwd=tmp_path, capture_output=True, text=True)
        imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
        assert done.returncode == 0
        assert "numpy" in imported
        assert not imported & {"onnx", "ml_dtypes", "scipy", "rich", "openvino", "onnxruntime"}


def test_an_unknown_ops_declared_sizes_hold_for_the_declared_inputs_alone():
    model = onnx_model("(float[1,4] x) => (float[1,8] y) { y = com.microsoft.Frobnicate(x) }")
    assert graphwright.load(model).tensor("y").shape == (1, 8)
    assert graphwright.load(model, inputs="x[3,4]").tensor("y").fact.static_shape is None
