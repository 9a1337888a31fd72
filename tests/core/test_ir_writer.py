import json
from xml.etree import ElementTree

import numpy as np
import pytest

import graphwright
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_core, openvino_runner, run_onnxruntime

TWO_LAYERS = "(float[batch,64] x) => (float[batch,64] y) { h = MatMul(x, a)\ny = MatMul(h, b) }"


def constant_types(xml):
    """The stored type of each named constant, whether or not a Convert stands before its name."""
    layers = list(ElementTree.parse(xml).iter("layer"))
    return {
        layer.get("name").removesuffix("_compressed"): layer.find("data").get("element_type")
        for layer in layers
        if layer.get("type") == "Const"
    }


def test_equal_weights_are_stored_once_and_nearly_equal_ones_twice(tmp_path):
    w, sizes = floats(64, 64), []
    other = w.copy()
    other[50, 3] += 1
    for b in (w.copy(), other):
        graphwright.convert(onnx_model(TWO_LAYERS, a=w, b=b), tmp_path / "out.xml")
        sizes.append((tmp_path / "out.bin").stat().st_size)
    assert sizes == [w.nbytes, 2 * w.nbytes]


def test_the_same_input_gives_the_same_bytes(tmp_path):
    model = onnx_model(TWO_LAYERS, a=floats(64, 64), b=floats(64, 64, seed=1))
    first, second = (graphwright.convert(model, tmp_path / f"{name}.xml").files for name in "ab")
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]


def test_names_bounds_and_dim_names_survive(tmp_path):
    model = onnx_model(TWO_LAYERS, a=floats(64, 64), b=floats(64, 64, seed=1))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch <size>"
    inner = model.graph.node[0].output[0] = model.graph.node[1].input[0] = 'a,b<&>"\n名'
    graphwright.convert(model, tmp_path / "out.xml")
    read = openvino_core().read_model(tmp_path / "out.xml")
    assert inner in {name for op in read.get_ops() for port in op.outputs() for name in port.names}
    labels = json.loads(read.get_rt_info(["graphwright", "dim_names"]).astype(str))
    assert labels == {"x": ["batch <size>", None]}
    graphwright.convert(model, tmp_path / "out.xml", inputs="x[1..8,64]")
    assert (
        str(openvino_core().read_model(tmp_path / "out.xml").input().partial_shape) == "[1..8,64]"
    )


def test_fp16_stores_weights_behind_a_marked_convert(tmp_path):
    model = onnx_model(TWO_LAYERS, a=floats(64, 64), b=floats(64, 64, seed=1))
    graphwright.convert(model, xml := tmp_path / "out.xml", fp16=True)
    assert constant_types(xml) == {"a": "f16", "b": "f16"}
    assert len(ElementTree.parse(xml).findall(".//attribute[@name='decompression']")) == 2
    feeds = {"x": floats(2, 64)}
    assert_same(openvino_runner(xml)(feeds), run_onnxruntime(model, feeds), 2e-3)


def test_fp16_spares_what_would_overflow_vanish_or_change_a_size(tmp_path):
    huge, speck = floats(64, 64), floats(64, 64, seed=1)
    huge[63, 63], speck[0, 0] = 1e5, 1e-12
    model = onnx_model(
        """(float[n,64] x, float count) => (float[n,64] y, float[?,64] picked) {
            a = MatMul(x, huge)
            b = MatMul(a, speck)
            c = Abs(b)
            y = Add(c, epsilon)
            scaled = Mul(count, ratio)
            stop = Cast<to=7>(scaled)
            rows = Range(zero, stop, one)
            picked = Gather(x, rows)
        }""",
        huge=huge,
        speck=speck,
        epsilon=np.float32(1e-9),
        ratio=np.float32(0.3),
        zero=np.int64(0),
        one=np.int64(1),
    )
    graphwright.convert(model, xml := tmp_path / "out.xml", fp16=True)
    types = constant_types(xml)
    assert [types[name] for name in ("huge", "speck", "epsilon", "ratio")] == [
        "f32",
        "f16",
        *["f32"] * 2,
    ]
    feeds = {"x": floats(4, 64), "count": np.array(10, np.float32)}
    assert_same(openvino_runner(xml)(feeds), run_onnxruntime(model, feeds), 2e-3)


def test_a_failed_conversion_leaves_the_earlier_output_as_it_was(tmp_path):
    good = onnx_model(TWO_LAYERS, a=floats(64, 64), b=floats(64, 64, seed=1))
    before = {
        file: file.read_bytes() for file in graphwright.convert(good, tmp_path / "o.xml").files
    }
    good.graph.output[0].name = good.graph.node[1].output[0] = "bell\a"  # which XML cannot hold
    with pytest.raises(graphwright.GraphwrightError, match="cannot hold the name"):
        graphwright.convert(good, tmp_path / "o.xml")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_an_input_that_is_also_an_output_survives_shrinking(tmp_path):
    model = onnx_model("(float[n,m,6] x) => (float[n,m,6] y) { y = Identity(x) }")
    graphwright.convert(model, tmp_path / "out.xml")
    run = openvino_runner(tmp_path / "out.xml")
    for x in (floats(2, 5, 6), floats(1, 3, 6)):
        assert_same(run({"x": x}), {"y": x})


def test_the_oldest_release_follows_from_the_layers(tmp_path):
    def needs(node):
        text = f"(float[n,4,3] x) => (float[n,4,3] y) {{ y = {node} }}"
        return graphwright.convert(onnx_model(text, w=floats(4)), tmp_path / "out.xml").needs

    assert needs("Relu(x)") == "OpenVINO 2022.1"
    assert needs("GroupNormalization<num_groups=2>(x, w, w)") == "OpenVINO 2023.1"
