import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper

import graphwright
from graphwright.errors import Unsupported, UsageError
from graphwright.formats.onnx import opsets, writer
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import onnx_counts, opset_of, written_onnx
from tests.support.runtimes import assert_same, run_onnxruntime

DENSE = """(float[batch,40] x) => (float[batch,30] y) {
    [product] p = MatMul(x, w)
    [bias] q = Add(p, c)
    [relu] y = Relu(q) }"""
FEEDS = {"x": floats(2, 40)}


def dense(opset=17):
    return onnx_model(DENSE, opset, w=floats(40, 30), c=floats(30))


def assert_runs_like(path, source, feeds, tolerance=1e-5):
    assert_same(run_onnxruntime(str(path), feeds), run_onnxruntime(source, feeds), tolerance)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.onnx"


def test_the_tables_of_versions_are_those_of_onnx():
    first = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain:
            first[schema.name] = min(first.get(schema.name, 99), schema.since_version)
    assert {op: opset for op, opset in first.items() if opset > 7} == opsets.FIRST_OPSET
    for opset in range(9, onnx.defs.onnx_opset_version() + 1):
        lowest = helper.find_min_ir_version_for([helper.make_opsetid("", opset)])
        assert opsets.ir_version_of(opset) == lowest


@pytest.mark.parametrize(
    ("source", "asked", "ir_version"), [(7, None, 4), (11, None, 6), (11, 21, 10), (21, 13, 7)]
)
def test_the_opset_is_kept_or_chosen(out, source, asked, ir_version):
    model = written_onnx(dense(source), out, opset=asked)
    assert (opset_of(model), model.ir_version) == (asked or source, ir_version)
    assert onnx_counts(model) == {"Gemm": 1, "Relu": 1}
    assert_runs_like(out, dense(), FEEDS)


def test_what_an_opset_lacks_is_refused_by_name(out):
    source = onnx_model("(string[2] x) => (string[2] y) { y = StringConcat(x, x) }", 20)
    with pytest.raises(Unsupported, match=r"StringConcat.*opset 20"):
        graphwright.convert(source, out, opset=13)
    with pytest.raises(UsageError, match="from 13 to"):
        graphwright.convert(source, out, opset=12)
    assert not out.exists()


def test_notes_and_names_survive(out):
    source = dense()
    source.doc_string, source.domain, source.model_version = "a model", "com.example", 7
    source.graph.doc_string, source.graph.input[0].doc_string = "a graph", "an input"
    source.graph.node[2].doc_string = "a node"
    source.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch size"
    source.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    helper.set_model_props(source, {"labels": "cat\ndog"})
    model = written_onnx(source, out)
    for field in ("doc_string", "domain", "model_version", "metadata_props"):
        assert getattr(model, field) == getattr(source, field)
    for field in ("name", "doc_string", "input", "output"):
        assert getattr(model.graph, field) == getattr(source.graph, field)
    assert (model.graph.node[-1].name, model.graph.node[-1].doc_string) == ("relu", "a node")


def test_shapes_are_written_as_formulas_and_never_falsely_equal(out):
    source = onnx_model("""(float[a] x, float[b] y, float[c] z) => (float[?] u, int64[1,?] v) {
        both = Concat<axis=0>(x, y)
        twice = Concat<axis=0>(x, x)
        u = Concat<axis=0>(both, twice, z)
        found = NonZero(x)
        v = Neg(found) }""")
    source.graph.node[2].input[:] = ["r", "s", "z"]
    source.graph.node.extend(
        [helper.make_node("Exp", ["both"], ["r"]), helper.make_node("Sin", ["twice"], ["s"])]
    )
    source.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "a + b"
    infos = written_onnx(source, out).graph.value_info
    names = {info.name: info.type.tensor_type.shape.dim[-1].dim_param for info in infos}
    assert (names["twice"], names["both"], names["found"]) == ("2 * a", "(a + b)", "")


def test_an_unknown_op_is_carried_with_its_body_and_weights(tmp_path, out):
    source = onnx_model("(float[n] x) => (float[n] y) { a = Relu(x) same = Identity(a) }")
    big = onnx.numpy_helper.from_array(floats(500), "a")  # named like an outer tensor
    result = helper.make_tensor_value_info("sum", onnx.TensorProto.FLOAT, None)
    add = helper.make_node("Add", ["same", "a"], ["sum"])
    body = helper.make_graph([add], "body", [], [result], [big])
    odd = helper.make_node("Odd", ["", "x"], ["", "y"], domain="com.example", body=body, table=big)
    source.graph.node.append(odd)
    source.opset_import.extend(
        [helper.make_opsetid("com.example", 3), helper.make_opsetid("idle", 1)]
    )
    onnx.save(source, tmp_path / "in.onnx")
    model = written_onnx(tmp_path / "in.onnx", out)
    relu, node = model.graph.node
    assert {(e.domain, e.version) for e in model.opset_import} == {("", 21), ("com.example", 3)}
    assert (node.domain, node.input, node.output) == ("com.example", ["", "x"], ["", "y"])
    body, table = (helper.get_node_attr_value(node, name) for name in ("body", "table"))
    assert body.node[0].input == [relu.output[0], body.initializer[0].name]
    assert body.initializer[0].name != relu.output[0]
    assert table.raw_data == body.initializer[0].raw_data == big.raw_data


def test_a_carried_standard_op_changes_opset_only_if_it_stays_the_same(out):
    text = "(uint8[n] x) => (uint8[h,w,3] y) { y = ImageDecoder(x) }"
    assert onnx_counts(written_onnx(onnx_model(text, 20), out, opset=21)) == {"ImageDecoder": 1}
    with pytest.raises(Unsupported, match="ImageDecoder"):
        graphwright.convert(onnx_model(text, 20), out, opset=19)


def test_a_weight_that_both_branches_use_is_stored_once(out):
    source = onnx_model(
        """(float[n,400] x, bool c) => (float[n,400] y) {
        y = If(c) <then_branch = t () => (float[n,400] a) { a = Add(x, w) },
                   else_branch = e () => (float[n,400] b) { b = Mul(x, w) }> }""",
        w=floats(400),
    )
    written_onnx(source, out)
    assert out.read_bytes().count(floats(400).tobytes()) == 1
    for condition in (True, False):
        assert_runs_like(out, source, {"x": floats(2, 400), "c": np.array(condition)})


@pytest.mark.parametrize("on_request", [True, False])
def test_external_data_even_over_the_source(out, monkeypatch, on_request):
    if not on_request:
        monkeypatch.setattr(writer, "FILE_LIMIT", 4000)
    onnx.save(dense(), out, save_as_external_data=True, location="out.onnx.data")
    files = graphwright.convert(out, out, external_data=on_request).files
    assert sorted(out.parent.iterdir()) == list(files) == [out, out.with_name("out.onnx.data")]
    assert out.stat().st_size < 1000
    onnx.checker.check_model(out, full_check=True)
    assert_runs_like(out, dense(), FEEDS)


def test_weights_stream(tmp_path, out):
    weight = np.ones((2048, 4096), np.float32)
    text = "(float[1,4096] x) => (float[1,2048] y) { t = Mul(w, w) y = Gemm<transB=1>(x, t) }"
    onnx.save(onnx_model(text, w=weight), tmp_path / "in.onnx")
    tracemalloc.start()
    graphwright.convert(tmp_path / "in.onnx", out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.nbytes / 2 < out.stat().st_size


def test_converting_our_own_output_changes_nothing(tmp_path, out):
    source = onnx_model(
        """(float[b,s,8] x) => (float[?,8] y, float[?,8] copy) {
        n = LayerNormalization(x, w)
        shape = Shape(x)
        sizes = Slice(shape, zero, two)
        rows = ReduceProd(sizes)
        target = Concat<axis=0>(rows, eight)
        y = Reshape(n, target)
        copy = Identity(y) }""",
        w=floats(8), zero=ints(0), two=ints(2), eight=ints(8),
    )  # fmt: skip
    written_onnx(source, out, opset=13)
    graphwright.convert(source, tmp_path / "twin.onnx", opset=13)
    graphwright.convert(out, tmp_path / "again.onnx")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1


def test_compressed_ir_weights_stay_compressed(tmp_path, out):
    graphwright.convert(dense(), tmp_path / "m.xml", fp16=True)
    weights = written_onnx(tmp_path / "m.xml", out).graph.initializer
    assert max(weights, key=lambda w: len(w.raw_data)).data_type == onnx.TensorProto.FLOAT16
    assert_runs_like(out, dense(), FEEDS, 2e-3)


def halved_ops(model):
    types = {info.name: info.type.tensor_type.elem_type for info in model.graph.value_info}
    nodes = (node for node in model.graph.node if node.op_type != "Cast")
    return {n.op_type for n in nodes if types.get(n.output[0]) == onnx.TensorProto.FLOAT16}


def test_fp16_computes_in_f16_behind_the_same_interface(out):
    model = written_onnx(dense(), out, fp16=True)
    assert halved_ops(model) == {"Gemm", "Relu"}
    assert onnx_counts(model)["Cast"] == 2
    assert {weight.data_type for weight in model.graph.initializer} == {onnx.TensorProto.FLOAT16}
    assert_runs_like(out, dense(), FEEDS, 3e-3)


@pytest.mark.parametrize(
    ("nodes", "halved"),
    [
        # Squares overflow, and the epsilon vanishes.
        ("s = Mul(h, h) m = ReduceMean(s) e = Add(m, tiny) r = Sqrt(e) y = Div(h, r)", set()),
        # A row that is all masked would become NaN.
        ("k = Mul(mask, lowest) s = Add(h, k) p = Softmax(s) y = Mul(p, x)", {"Mul"}),
        # Whole numbers over 2048 would be rounded.
        ("f = Cast<to=1>(at) a = Mul(f, half) c = Cos(a) y = Add(h, c)", {"Add"}),
        (
            "f = Cast<to=1>(at) a = Add(f, mask) i = Cast<to=7>(a) z = Cast<to=1>(i) y = Sub(z, f)",
            None,
        ),
    ],
)
def test_fp16_leaves_in_f32_what_it_would_spoil(out, nodes, halved):
    inputs = "float[2,4] x, float[2,4] mask, int64[2,4] at"
    constants = {"tiny": 1e-12, "lowest": -3e38, "half": 0.5}
    source = onnx_model(
        f"({inputs}) => (float[2,4] y) {{ h = Relu(x) {nodes} }}",
        13,
        **{name: np.float32(value) for name, value in constants.items()},
    )
    assert halved_ops(written_onnx(source, out, fp16=True)) == (
        set() if halved is None else {"Relu", *halved}
    )
    feeds = {"x": floats(2, 4) * 1000, "mask": np.ones((2, 4), np.float32)}
    assert_runs_like(out, source, feeds | {"at": np.full((2, 4), 4099)}, 3e-3)


def test_a_type_that_an_older_opset_lacks_is_refused(out):
    source = onnx_model("(float[2] x) => (float8e5m2[2] y) { y = Cast<to=19>(x) }", 19)
    with pytest.raises(Unsupported, match="opset"):
        graphwright.convert(source, out, opset=13)


def test_an_output_whose_axes_moved_does_not_keep_stale_dim_names(out):
    source = onnx_model("(float[a,b] x) => (float[a,b] y) { y = Relu(x) }")
    (y,) = written_onnx(source, out, layout="y(nc->cn)").graph.output
    assert [dim.dim_param for dim in y.type.tensor_type.shape.dim] == ["b", "a"]


def test_fp16_keeps_the_statistics_of_a_layer_norm_in_f32(out):
    text = "(float[2,4] x) => (float[2,4] y, float[2,1] m) { y, m = LayerNormalization(x, w) }"
    source = onnx_model(text, w=floats(4))
    written_onnx(source, out, fp16=True)
    assert_runs_like(out, source, {"x": floats(2, 4)}, 3e-3)


def test_an_op_that_only_onnxruntime_defines_survives_an_older_opset(out):
    text = "(float[2,4] x) => (float[2,4] y) { y = SimplifiedLayerNormalization(x, w) }"
    source = onnx_model(text, 17, w=floats(4))
    graphwright.convert(source, out, opset=14)
    assert_runs_like(out, source, {"x": floats(2, 4)})
