"""The file: its schema, signatures and buffers, broken files, and the commands."""

import inspect
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import graphwright
from graphwright import mo
from graphwright.errors import (
    GraphwrightError,
    InternalError,
    InvalidModel,
    Unsupported,
    UsageError,
)
from graphwright.formats.tflite import schema as ours
from graphwright.formats.tflite.enums import ENUMS
from graphwright.formats.tflite.node import OPERATORS
from graphwright.formats.tflite.tables import fields_of
from graphwright.graph.weights import FileWeight
from tests.formats.tflite.cases import CASES
from tests.formats.tflite.nets import Net, check, interpreter, normal, options, packed, schema
from tests.support.invoking import invoke
from tests.support.routes import check_routes
from tests.support.runtimes import assert_same, openvino_core, openvino_runner

WIDTHS = {"i": "Int", "u": "Uint", "f": "Float"}


def flags_of(kind):
    if kind in ENUMS:
        return "Int32" if kind == "ReduceWindowFunction" else "Int8"
    if re.fullmatch(r"[iuf]\d+", kind):
        return WIDTHS[kind[0]] + kind[1:]
    return "Bool" if kind == "bool" else "UOffsetTRelative"


def test_the_tables_are_the_published_ones():
    text = inspect.getsource(schema)
    adders = r"^def (\w+?)Add([A-Z]\w*)\(.*\s+builder.Prepend(\w+)Slot\((\d+), .*, (\S+)\)"
    published = {}
    for table, name, flags, slot, default in re.findall(adders, text, re.MULTILINE):
        published.setdefault(table, {})[name] = int(slot), flags, float(default)
    for table in ours.TABLES:
        own = {name.title().replace("_", ""): field for name, field in fields_of(table).items()}
        assert {n: (f.slot, flags_of(f.kind), f.default) for n, f in own.items()} == published[
            table
        ]
        for name, field in own.items():
            if field.kind[0] == "[" and flags_of(item := field.kind[1:-1]) != "UOffsetTRelative":
                getter = inspect.getsource(getattr(getattr(schema, table), f"{name}AsNumpy"))
                assert f"{flags_of(item)}Flags" in getter


def test_the_enums_are_the_published_ones():
    for enum, members in ENUMS.items():
        published = {k: v for k, v in vars(getattr(schema, enum)).items() if k[0] != "_"}
        assert published == {name: value for value, name in enumerate(members)}


def test_only_these_ops_of_the_interpreter_have_no_reader():
    missing = {op for op in ENUMS["BuiltinOperator"] if op not in OPERATORS.modules}
    assert {op for op in missing if not op.startswith(("STABLEHLO", "HASHTABLE"))} == {
        *("ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"),  # these become state
        *("CALL", "CONCAT_EMBEDDINGS", "CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"),
        *("LSH_PROJECTION", "SKIP_GRAM"),
    }


def classifier(batch=1):
    net = Net()
    x = net.fed(normal(batch, 6, 6, 3), name="image")
    opt = options("Conv2D", stride_h=2, stride_w=2, act="RELU")
    y = net.op("CONV_2D", x, normal(8, 3, 3, 3), normal(8), opt=opt, name="features")
    y = net.op("RESHAPE", y, [batch, 72], name="flat")
    net.show(
        "FULLY_CONNECTED", y, normal(4, 72), normal(4), opt=options("FullyConnected"), name="y"
    )
    return net


def two_signatures(first="encode"):
    net = Net()
    for each, key, kind in (net, first, "TANH"), (Net(net), "decode", "NEG"):
        x = each.input(f"{key}_x:0", (None, 2))
        y = each.show(kind, each.op("ABS", x, name="inner"), name="call:0")
        each.sign(key, {"x": x}, {"y": y, "inner": y})
    return net


def test_a_signature_names_the_ports(tmp_path):
    path, x = two_signatures().save(tmp_path / "net.tflite"), normal(3, 2)
    model = graphwright.load(path, signature="decode")
    assert_same(graphwright.evaluate(model, {"x": x}), {"y": -abs(x), "inner": -abs(x)})
    assert model.tensor("decode_x:0") is model.tensor("x")
    graphwright.convert(path, tmp_path / "net.xml", signature="decode")
    assert invoke("verify", path, tmp_path / "net.xml", "--signature", "decode")[0] == 0
    assert invoke("verify", path, tmp_path / "net.xml", "--signature", "encode")[0] == 1
    with pytest.raises(UsageError, match="Choose with --signature: 'decode', 'encode'"):
        graphwright.load(path)
    assert "Tanh" in graphwright.load(two_signatures("serving_default").content()).op_counts()


def test_old_op_codes_and_repeated_names():
    net = classifier()
    for code in net.model.operatorCodes:
        code.builtinCode = 0
    for tensor in net.graph.tensors[1:-1]:
        tensor.name = "y"
    check(net)


def test_weights_beyond_the_flatbuffer_stay_in_the_file(tmp_path):
    net, path = classifier(), tmp_path / "net.tflite"
    wanted, buffer = interpreter(net.content())(net.feeds), net.model.buffers[-2]
    data, buffer.data = buffer.data.tobytes(), None
    buffer.offset, buffer.size = 5 << 30, len(data)
    with pytest.raises(InvalidModel, match="truncated"):
        graphwright.load(net.save(path))
    with path.open("r+b") as file:  # the gap takes no space
        file.seek(buffer.offset)
        file.write(data)
    model = graphwright.load(path)
    assert any(isinstance(tensor.weight, FileWeight) for tensor in model.tensors().values())
    assert_same(graphwright.evaluate(model, net.feeds), wanted)


def test_a_changed_byte_never_gives_an_internal_error():
    content, random, refused = CASES["loops"]().content(), np.random.default_rng(0), 0
    for place, value in random.integers((8, 0), (len(content), 256), (200, 2)):
        try:
            graphwright.load(content[:place] + bytes([value]) + content[place + 1 :])
        except InternalError:
            raise
        except GraphwrightError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize(("depth", "cause"), [(21, "1,000,000 ops"), (40, "nested more than 32")])
def test_subgraphs_that_multiply_are_refused(depth, cause):
    each = net = Net()
    for _ in range(depth):
        inner, x = Net(net), each.input("x", [1])
        opt = options("StableHLOComposite", decomposition_subgraph_index=inner.index)
        each.show("STABLEHLO_COMPOSITE", each.op("STABLEHLO_COMPOSITE", x, opt=opt), opt=opt)
        each = inner
    each.output(each.input("x", [1]))
    with pytest.raises(Unsupported, match=cause):
        graphwright.load(packed(net.model))


def test_an_option_of_a_later_schema_is_refused(tmp_path):
    net = Net()
    net.show("TANH", net.fed(normal(2)), opt=options("LeakyRelu", alpha=2.0))
    net.graph.operators[0].builtinOptionsType = 200
    with pytest.raises(Unsupported, match="field 0 of BuiltinOptions200"):
        graphwright.convert(net.content(), tmp_path / "net.xml")


def test_a_conversion_needs_no_framework(tmp_path):
    net, out = classifier(), tmp_path / "net.xml"
    program = """import sys
sys.modules.update(dict.fromkeys(["tensorflow", "ai_edge_litert", "onnx", "ml_dtypes"]))
from graphwright.cli.main import main
main()"""
    line = "convert", net.save(tmp_path / "net.tflite"), "-o", out
    subprocess.run([sys.executable, "-c", program, *line], check=True)
    assert_same(openvino_runner(out)(net.feeds), interpreter(net.content())(net.feeds))


def test_the_commands(tmp_path):
    net, out = classifier(), tmp_path / "net.xml"
    path = net.save(tmp_path / "net.tflite")
    tensors = json.loads(invoke("inspect", path, "--json")[1])["tensors"]
    assert {"names": ["features"], "shape": [1, 3, 3, 8]} in [
        {key: tensor[key] for key in ("names", "shape")} for tensor in tensors
    ]
    np.savez(tmp_path / "feeds.npz", **net.feeds)
    invoke("run", path, "--inputs", tmp_path / "feeds.npz", "-o", tmp_path / "results.npz")
    assert_same(np.load(tmp_path / "results.npz"), interpreter(net.content())(net.feeds))
    assert invoke("view", path, "-o", tmp_path / "net.html")[0] == 0
    assert invoke("diff", path, path)[0] == 0
    net.graph.operators[0].builtinOptions.fusedActivationFunction = 2
    graphwright.convert(net.content(), out)
    report = json.loads(invoke("verify", path, out, "--json")[1])
    assert report["first_wrong"]["tensor"] in ("features", "flat")


def test_the_options(tmp_path):
    path, out, net = classifier().save(tmp_path / "net.tflite"), tmp_path / "net.xml", classifier(3)
    image, wanted = net.feeds["image"], interpreter(net.content())(net.feeds)
    graphwright.convert(
        path, out, batch="n", fp16=True, mean="[1,2,3]", scale="2", layout="nhwc->nchw"
    )
    raw = (image * 2 + np.float32([1, 2, 3])).transpose(0, 3, 1, 2).copy()
    assert_same(openvino_runner(out)({"image": raw}), wanted, 3e-3)

    graphwright.convert(path, out, outputs="features", reshapeable=True)
    model = openvino_core().read_model(out)
    model.reshape([2, 9, 4, 3])
    assert list(model.output("features").shape) == [2, 5, 2, 8]

    model = mo.convert_model(str(path), framework="tflite", batch=3, compress_to_fp16=False)
    assert list(model.output("y").shape) == [3, 4]

    net = Net()
    total = net.show("ADD", net.input("x", [2]), net.input("old", [2]), name="new")
    net.show("NEG", total, name="y")
    graphwright.convert(net.content(), out, state="old->new")
    run = openvino_core().compile_model(out, "CPU")
    assert [run(np.float32([1, 2]))["y"][1] for _ in range(2)] == [-2, -4]


def test_models_of_the_real_converter():
    """A dilated convolution on dynamic sizes, an einsum, and a loop."""
    import tensorflow as tf

    def serve(image):
        y = tf.nn.conv2d(image, normal(3, 3, 3, 4), 1, "SAME", dilations=2)
        y = tf.einsum("nhwc,cab->nhwab", tf.nn.swish(y), normal(4, 2, 3))
        _, y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y) + 1), (0, y))
        return tf.reduce_mean(y, [1, 2])

    function = tf.function(serve).get_concrete_function(tf.TensorSpec([None, None, None, 3]))
    content = tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    feeds = [{"image": normal(*size, 3)} for size in [(2, 7, 6), (1, 4, 9)]]
    runs = [(each, interpreter(content)(each)) for each in feeds]
    assert check_routes(content, runs, skip=["onnx-other-opset"])["SpaceToBatch"] == 0
