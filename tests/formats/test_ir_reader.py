"""Reading IR: its spellings, what is kept from IR to IR, and broken files."""

import re
from xml.etree import ElementTree

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openvino.utils.node_factory import NodeFactory

import graphwright
from graphwright import dims
from graphwright.errors import GraphwrightError, InvalidModel, Unsupported, UsageError
from graphwright.graph.weights import FileWeight
from tests.support.ir import check_ir, save_ir
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_core, openvino_runner

X, W = floats(2, 3), floats(3)
XML = """<?xml version="1.0"?>
<net name="tiny" version="11">
<layers>
<layer id="0" name="in" type="Parameter" version="opset1">
  <data shape="?,3" element_type="f32"/>
  <output><port id="0" precision="FP32" names="x"><dim>-1</dim><dim>3</dim></port></output>
</layer>
<layer id="1" name="w" type="Const" version="opset1">
  <data element_type="f32" shape="3" offset="0" size="12"/>
  <output><port id="0" precision="FP32"><dim>3</dim></port></output>
</layer>
<layer id="2" name="sum" type="Add" version="opset1">
  <input><port id="0"><dim>-1</dim><dim>3</dim></port><port id="1"><dim>3</dim></port></input>
  <output><port id="2" precision="FP32" names="a\\,b,c"><dim>-1</dim><dim>3</dim></port></output>
</layer>
<layer id="3" name="last" type="Exp" version="opset1">
  <input><port id="0"><dim>-1</dim><dim>3</dim></port></input>
  <output><port id="1" precision="FP32" names="y"><dim>-1</dim><dim>3</dim></port></output>
</layer>
<layer id="4" name="sink" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers>
<edges>
<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
<edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
<edge from-layer="3" from-port="1" to-layer="4" to-port="0"/>
</edges>
</net>
"""


@pytest.fixture
def write(tmp_path):
    def files(text=XML, weights=W):
        (tmp_path / "m.xml").write_bytes(text.encode() if isinstance(text, str) else text)
        (tmp_path / "m.bin").write_bytes(weights.tobytes())
        return tmp_path / "m.xml"

    return files


def again(source):
    return graphwright.convert(source, source.with_name("again.xml")).files[0]


@pytest.mark.parametrize(
    "text",
    [
        XML,
        "\ufeff" + XML.replace("\n", "\r\n"),
        XML.encode("utf-16"),
        XML.partition("\n")[2],
        XML.replace('version="11"', 'version="10"').replace("?,3", "-1, 3"),
        XML.replace('"Exp"', '"exp"').replace("?,3", "..."),
    ],
)
def test_spellings(write, text):
    results = graphwright.evaluate(graphwright.load(write(text)), {"x": X})
    assert_same(results, {"y": np.exp(X + W)})


def test_the_format_is_found_from_the_content(write, tmp_path):
    assert graphwright.load(write().rename(tmp_path / "m.onnx")).name == "tiny"


@pytest.mark.parametrize(
    ("dim", "bounds"), [("2..8", (2, 8)), ("..8", (0, 8)), ("2..", (2, np.inf)), ("4..4", (4, 4))]
)
def test_ranges_survive(write, dim, bounds):
    (size, _) = graphwright.load(again(write(XML.replace("?,3", f"{dim},3")))).tensor("y").shape
    assert (dims.lowest(size), dims.highest(size)) == bounds


def test_a_tensor_has_all_its_names_and_each_can_cut(write):
    model = graphwright.load(write())
    assert model.tensor("c").names == ["a,b", "c"]
    assert set(model.tensors()) == {"x", "a,b", "c", "y"}
    for name in ("a,b", "c"):
        head = graphwright.load(write(), outputs=[name])
        assert_same(graphwright.evaluate(head, {"x": X}), {name: X + W})
        tail = graphwright.load(write(), inputs=[name])
        assert_same(graphwright.evaluate(tail, {name: X}), {"y": np.exp(X)})


def test_ports_without_names_are_named_after_their_layers(write):
    source = write(re.sub(r' names="[^"]*"', "", XML).replace('"11"', '"10"'))
    assert_same(openvino_runner(again(source))({"in": X}), openvino_runner(source)({"in": X}))
    assert graphwright.load(source).graph.output_names == ["last"]


def test_results_that_share_a_port_stay_apart(tmp_path):
    x = ops.parameter([2, 3], np.float32, name="x")
    y = ops.exp(x).output(0)
    model = ov.Model([ops.result(y), ops.result(y), ops.result(x)], [x])
    for port, name in zip(model.outputs, "abc", strict=True):
        port.set_names({name})
    ov.save_model(model, tmp_path / "m.xml")
    loaded = graphwright.load(tmp_path / "m.xml")
    results = graphwright.evaluate(loaded, {loaded.graph.parameters[0].name: X})
    assert_same(results, {"a": np.exp(X), "b": np.exp(X), "c": X})


def test_our_dim_names_and_metadata_come_back(tmp_path):
    text = "(float[batch, 3] x, float[batch, ?] z) => (float[?, ?] y) { y = Concat<axis=1>(x, z) }"
    source = onnx_model(text)
    source.metadata_props.add(key="note", value='<"é">')
    graphwright.convert(source, tmp_path / "m.xml")
    model = graphwright.load(again(tmp_path / "m.xml"))
    x, z = (parameter.declared.shape for parameter in model.graph.parameters)
    assert (x[0], str(x[0]), model.metadata) == (z[0], "batch", {"note": '<"é">'})


def test_other_runtime_info_is_kept(tmp_path):
    def build(x):
        x.set_layout(ov.Layout("NC"))
        y = ops.exp(x)
        model = ov.Model([y], [x])
        model.set_rt_info("a <cat>", ["model info", "labels"])
        return model

    source = save_ir(tmp_path / "m.xml", build, X)
    mark = '<rt_info><attribute name="precise" version="0" /></rt_info>'
    text = re.sub(
        r'(type="Exp"[^>]*>)(\s*<rt_info>.*?</rt_info>)?',
        rf"\1{mark}",
        source.read_text(),
        flags=re.S,
    )
    source.write_text(text)
    result = openvino_core().read_model(again(again(source)))
    assert result.get_rt_info(["model info", "labels"]).astype(str) == "a <cat>"
    assert result.get_parameters()[0].get_layout() == ov.Layout("NC")
    assert (tmp_path / "again.xml").read_text().count(mark) == 1


def test_compressed_weights_stay_compressed_and_marked(tmp_path):
    def build(x):
        return ops.add(ops.matmul(x, floats(3, 100), False, False), floats(100))

    source = save_ir(tmp_path / "m.xml", build, X, fp16=True)
    result = again(source)
    assert result.with_suffix(".bin").stat().st_size == 2 * 400
    assert result.read_text().count('"decompression"') == 2
    assert_same(openvino_runner(result)({"x0": X}), openvino_runner(source)({"x0": X}))


@pytest.mark.parametrize("kind", ["u4", "i4", "u2", "bf16", "f8e4m3", "i16"])
def test_narrow_constants(kind):
    values = np.arange(15).reshape(5, 3) % 4 - 2 * (kind[0] != "u")

    def build(x):
        constant = ov.op.Constant(getattr(ov.Type, kind), ov.Shape([5, 3]), values.ravel().tolist())
        return ops.add(x, ops.convert(constant, "f32"))

    check_ir(build, floats(5, 3), dynamic=(), skip=["onnx"])  # onnxruntime lacks some of the casts


def test_string_constants(tmp_path):
    texts = np.array([["", "é"], ["a,b", "long " * 9]])
    model = graphwright.load(again(save_ir(tmp_path / "m.xml", lambda: ops.constant(texts))))
    assert graphwright.evaluate(model, {})["y0"].tolist() == texts.tolist()


def test_weights_stay_in_the_file_until_they_are_needed(write):
    big = XML.replace('shape="3" offset="0" size="12"', 'shape="200,3" offset="0" size="2400"')
    model = graphwright.load(write(big, floats(200, 3)))
    assert isinstance(model.tensor("c").operands[1].weight, FileWeight)
    results = graphwright.evaluate(model, {"x": X[:1]}, ["c"])
    assert_same(results, {"c": X[:1] + floats(200, 3)})


def test_an_unknown_layer_is_carried_through(write, tmp_path):
    custom = 'type="Odd" version="mine"><data mode="a &amp; b" sizes="1, 2"/>'
    source = write(XML.replace('type="Add" version="opset1">', custom))
    assert str(graphwright.load(source).tensor("y").fact) == "f32[n1, 3]"
    (layer,) = ElementTree.parse(again(source)).findall(".//layer[@type='Odd']")
    assert (layer.get("name"), layer.get("version")) == ("sum", "mine")
    assert layer.find("data").attrib == {"mode": "a & b", "sizes": "1, 2"}
    assert [dim.text for dim in layer.iterfind("output/port/dim")] == ["-1", "3"]
    with pytest.raises(Unsupported, match="Odd at 'sum': the op is unknown"):
        graphwright.convert(source, tmp_path / "m.onnx")
    assert graphwright.load(source, inputs=["c"]).op_counts() == {"Exp": 1}


def test_declared_sizes_are_dropped_when_the_inputs_change(write):
    source = write(XML.replace('"Exp"', '"Odd"').replace("<dim>-1</dim>", "<dim>2</dim>"))
    assert graphwright.load(source, inputs=["x[2,3]"]).tensor("y").shape == (2, 3)
    assert graphwright.load(source, inputs=["x[5,3]"]).tensor("y").fact.static_shape is None


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"Exp" version="opset1">', '"Exp" version="opset1"><data base="2"/>', "attribute 'base'"),
        ('"Exp" version="opset1"', '"Exp" version="mine"', "version 'mine'"),
        ('"Exp" version="opset1"', '"Exp" version="opset99"', "version 'opset99'"),
    ],
)
def test_a_known_type_with_an_unknown_meaning_is_not_guessed(write, old, new, reason):
    with pytest.raises(Unsupported, match=reason):
        graphwright.evaluate(graphwright.load(write(XML.replace(old, new))), {"x": X})


def test_an_unknown_layer_keeps_its_bodies(tmp_path):
    def build(condition, x):
        node, inputs, results = ops.if_op(condition), [], []
        for make, attach in ((ops.exp, node.set_then_body), (ops.abs, node.set_else_body)):
            inputs.append(ops.parameter([2, 3], np.float32))
            results.append(ops.result(make(inputs[-1])))
            attach(ov.Model(results[-1:], inputs[-1:]))
        node.set_input(x.output(0), *inputs)
        return node.set_output(*results)

    source = save_ir(tmp_path / "m.xml", build, True, X)
    source.write_text(source.read_text().replace('type="If"', 'type="Odd"'))
    result = again(source)
    result.write_text(result.read_text().replace('type="Odd"', 'type="If"'))
    for condition, wanted in ((True, np.exp(X)), (False, np.abs(X))):
        assert_same(openvino_runner(result)({"x0": np.array(condition), "x1": X}), {"y0": wanted})


def test_a_layer_that_only_openvino_knows_still_runs(tmp_path):
    def build(x):
        return NodeFactory("opset1").create("GRN", [x.output(0)], {"bias": 0.5})

    source, feeds = (
        save_ir(tmp_path / "m.xml", build, floats(1, 3, 2, 2)),
        {"x0": floats(1, 3, 2, 2)},
    )
    assert_same(openvino_runner(again(source))(feeds), openvino_runner(source)(feeds))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</net>", "", "the XML is broken"),
        ("<net ", '<!DOCTYPE net [<!ENTITY e "x">]><net ', "declares a document type"),
        ('name="tiny"', 'name="&e;"', "the XML is broken: undefined entity"),
        ("net", "svg", "XML, but not IR"),
        ("net", "html", "a web page"),
        ('version="11"', 'version="7"', "versions 10 and 11 are supported"),
        ("<edges>", "<a>" * 200 + "</a>" * 200 + "<edges>", "nested more than 128 deep"),
        ('id="3"', 'id="2"', "has the same id"),
        ('id="3"', 'id="three"', "'three' is not a valid value for 'id'"),
        ('from-layer="2"', 'from-layer="9"', "starts at port 2 of layer 9, which is no output"),
        ('to-layer="3"', 'to-layer="9"', r"'last' \(Exp\): no edge ends at its port 0"),
        ('to-port="1"', 'to-port="0"', "two edges end at port 0 of layer 2"),
        ('from-layer="0" from-port="0"', 'from-layer="3" from-port="1"', "cycle"),
        ("?,3", "5..2,3", r"'in' \(Parameter\): '5..2,3' is not a valid value for 'shape'"),
        ("?,3", "?,4", r"'sum' \(Add\).*must be equal"),
        ('"Result"', '"Exp"', "no Result layer"),
        ('offset="0"', 'offset="4"', "has 12 bytes, but a weight lies at bytes 4 to 16"),
        ('size="12"', 'size="8"', "takes 12 bytes, but its size is 8"),
        ('"f32" shape="3"', '"q7" shape="3"', "'q7' is not supported"),
        ('"f32" shape="3"', '"string" shape="3"', r"'w' \(Const\)"),
    ],
)
def test_a_broken_file_gets_its_cause(write, old, new, message):
    with pytest.raises((InvalidModel, Unsupported), match=message):
        graphwright.load(write(XML.replace(old, new)))


def test_missing_weights(write, tmp_path):
    source = write()
    (tmp_path / "m.bin").unlink()
    with pytest.raises(InvalidModel, match=r"should be in 'm\.bin', which is missing"):
        graphwright.load(source)
    with pytest.raises(UsageError, match="Load the model by its path"):
        graphwright.load(XML.encode())
    assert graphwright.load(source, inputs=["c[1,3]{f32}"]).op_counts() == {"Exp": 1}


def test_weights_cannot_lie_outside_the_folder(write, tmp_path):
    (tmp_path / "inner").mkdir()
    source = write().rename(tmp_path / "inner" / "m.xml")
    source.with_suffix(".bin").symlink_to(tmp_path / "m.bin")
    with pytest.raises(InvalidModel, match="outside the model's folder"):
        graphwright.load(source)


PIECES = re.split(r'([<>"])', XML)
VALUES = ["", "-1", "0", "1", "9" * 30, "...", "1..", "x", "Result", "Parameter", "Const", "string"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.sampled_from(range(0, len(PIECES), 2)), st.sampled_from(VALUES), max_size=2)
)
def test_only_our_own_errors_escape(write, changes):
    text = "".join(changes.get(index, piece) for index, piece in enumerate(PIECES))
    try:
        written = again(write(text))
    except GraphwrightError as error:
        assert "m.xml: " in str(error)  # noqa: PT017
    else:
        assert graphwright.load(written).graph.outputs
