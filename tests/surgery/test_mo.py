import shlex
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino as ov
import pytest

from graphwright.cli.mo import command
from graphwright.errors import UsageError
from graphwright.mo import InputCutInfo, LayoutMap, convert_model
from tests.support.models import floats, onnx_model
from tests.support.runtimes import openvino_core, openvino_runner

W, A, B = floats(3, 200), floats(1, 3), floats(1, 3, seed=1)
NET = "(float[1,3] a, float[1,3] b) => (float[1,200] y) { [sub] d = Sub(a, b) y = MatMul(d, w) }"


@pytest.fixture(autouse=True)
def _model_in_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx_model(NET, w=W), "net.onnx")


def mo(line):
    command.main(["-m", "net.onnx", *shlex.split(line)], standalone_mode=False)
    return openvino_core().read_model("net.xml")


def result(model, *inputs):
    return openvino_runner(model)(list(inputs))["y"]


def has_halves(model):
    return any(op.get_output_element_type(0) == ov.Type.f16 for op in model.get_ops())


def test_the_command_prints_what_scripts_look_for(tmp_path):
    words = ["--input_model", "net.onnx", "--output_d", "new/ir", "-n", "out"]
    program = [sys.executable, "-c", "from graphwright.cli.mo import main; main()"]
    done = subprocess.run([*program, *words], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "[ SUCCESS ] Generated IR version 11 model.",
        f"[ SUCCESS ] XML file: {tmp_path / 'new/ir/out.xml'}",
        f"[ SUCCESS ] BIN file: {tmp_path / 'new/ir/out.bin'}",
    ]
    assert openvino_core().read_model("new/ir/out.xml").get_friendly_name() == "out"
    failed = subprocess.run([*program, "--nonsense"], capture_output=True, text=True)
    assert failed.returncode == 2
    assert "Traceback" not in failed.stderr


@pytest.mark.parametrize(
    ("line", "halved"),
    [("", True), ("--compress_to_fp16=false", False), ("--data_type FP32 --disable_fusing", False)],
)
def test_weights_are_f16_by_default(line, halved):
    assert has_halves(mo(line)) == halved


def test_the_mapping_names_the_ports_of_the_ir():
    mo("")
    layers = {layer.get("name"): layer for layer in ElementTree.parse("net.xml").iter("layer")}
    entries = {e[0].get("output_port_id"): e[1] for e in ElementTree.parse("net.mapping").getroot()}
    assert entries["d"].attrib == {"name": "sub", "output_port_id": "2"}
    for tensor, place in entries.items():
        port = layers[place.get("name")].find(f"output/port[@id='{place.get('output_port_id')}']")
        assert tensor in port.get("names").split(",")


def test_unnamed_means_go_to_the_inputs_in_their_order():
    model = mo("--input b,a --input_shape '[1 3],(1,3)' -ms [200,1,1],[10,2,2] --data_type FP32")
    want = ((A - [10, 2, 2]) - (B - [200, 1, 1])) @ W
    np.testing.assert_allclose(result(model, B, A), want, 1e-4)


def test_one_shape_serves_the_one_input_that_is_not_frozen():
    model = mo("--freeze_placeholder_with_value 'b->[1 2 3]' --input_shape [4,3]")
    assert [list(port.shape) for port in model.inputs] == [[4, 3]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--input_shape [1,3]", "1 shapes for 2 inputs"),
        ("--input_shape [1,3],[1,3] -b 2", "cannot be given together"),
        ("--input a[1,3] -b 2", "together with shapes"),
        ("--input a[1,3] --input_shape [1,3]", "given both"),
        ("--target_layout a(cn)", "no source layout"),
        ("--source_layout 'a(nc->cn)'", "takes no arrow"),
        ("--tensorflow_custom_operations_config_update x.json", "replacement file"),
        ("--transform Pruning", "not supported"),
        ("--framework cntk", "not read"),
        ("--nd_prefix_name model", "go together"),
        ("--enable_ssd_gluoncv", "GluonCV detector's outputs"),
        ("-d deploy.prototxt", "--input_proto is for Caffe"),
        ("--extensions ops.so", "not a graphwright extension"),
        ("--data_type FP16 --compress_to_fp16 False", "contradict"),
        ("-n ../out", "not a file name"),
    ],
)
def test_what_cannot_be_honoured_is_refused(line, message):
    with pytest.raises(UsageError, match=message):
        mo(line)


def test_make_stateful():
    model = mo("""--output d,y --transform "MakeStateful[param_res_names={'b':'d'}]" """)
    assert (len(model.inputs), len(model.outputs), len(model.get_sinks())) == (1, 1, 1)


@pytest.mark.parametrize(
    "keywords",
    [
        {"input": "a[2,3],b[2,3]"},
        {
            "input": [
                ("a", [2, 3], np.float32),
                InputCutInfo("b", ov.PartialShape([2, 3]), ov.Type.f32),
            ]
        },
        {"input": {"a": [2, 3], "b": ov.Shape([2, 3])}},
        {"input": [[2, 3], [2, 3]]},
        {"input": ["a", "b"], "input_shape": [[2, 3], [ov.Dimension(2), 3]]},
        {"batch": 2},
    ],
)
def test_convert_model_takes_shapes_in_every_form(keywords):
    model = convert_model("net.onnx", **keywords)
    assert [list(port.shape) for port in model.inputs] == [[2, 3], [2, 3]]
    assert not has_halves(model)


def test_convert_model_takes_objects_for_preprocessing():
    model = convert_model(
        onnx.load("net.onnx"),
        input=[InputCutInfo("b", value=B)],
        mean_values={"a": [1, 2, 3]},
        scale_values=[[2, 2, 2]],
        layout={"a": LayoutMap("nc", ov.Layout("CN"))},
    )
    np.testing.assert_allclose(result(model, A.T), ((A - [1, 2, 3]) / 2 - B) @ W, 1e-4, 1e-5)
    with pytest.raises(UsageError, match="no option named 'inptu'"):
        convert_model("net.onnx", inptu="a")
