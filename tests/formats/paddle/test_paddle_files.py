"""Paddle's files: where the weights are, what is refused, and how variables are followed."""

import json
import subprocess
import sys

import numpy as np
import pytest

import graphwright
from graphwright.errors import (
    GraphwrightError,
    InternalError,
    InvalidModel,
    Unsupported,
    UsageError,
)
from graphwright.formats.paddle.schema import MESSAGES, SCHEMA
from graphwright.graph.weights import FileWeight
from tests.formats.paddle.programs import op, pdiparams, pdmodel, variable
from tests.support.invoking import invoke
from tests.support.models import floats
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

pytestmark = pytest.mark.filterwarnings("ignore:No ccache found")

X, KERNEL, BIAS = floats(1, 3, 4, 4), floats(3, 3, 1, 1, seed=1), floats(3, seed=2)


def convolved(x):
    return np.einsum("nchw,oc->nohw", x, KERNEL[:, :, 0, 0]) + BIAS[:, None, None]


def net(folder, name="net.pdmodel", params="net.pdiparams"):
    """The weights are declared out of order, and "B" sorts before "a"."""
    variables = [variable(name, X.shape) for name in ("x", "product", "y")] + [
        variable("a", BIAS.shape, persistable=True),
        variable("B", KERNEL.shape, persistable=True),
    ]
    ops = [
        op("conv2d", {"Input": "x", "Filter": "B"}, {"Output": "product"}),
        op("elementwise_add", {"X": "product", "Y": "a"}, "y", axis=1),
    ]
    (folder / name).write_bytes(pdmodel(variables, ops, ["x"], ["y"]))
    if params:
        (folder / params).write_bytes(pdiparams(KERNEL, BIAS))
    return folder / name


def run(source, **options):
    return graphwright.evaluate(graphwright.load(source, **options), {"x": X})


def test_the_schema_is_part_of_the_published_one():
    from paddle.base.proto import framework_pb2

    seen = set()

    def compare(ours, theirs):
        seen.add(ours.name)
        for field in ours.fields:
            other = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (other.number, other.is_repeated)
            loose = {field.TYPE_INT32: field.TYPE_ENUM, field.TYPE_BYTES: field.TYPE_STRING}
            assert other.type in (field.type, loose.get(field.type))
            if field.message_type:
                compare(field.message_type, other.message_type)

    compare(SCHEMA["ProgramDesc"].DESCRIPTOR, framework_pb2.ProgramDesc.DESCRIPTOR)
    assert seen == MESSAGES.keys()


@pytest.mark.parametrize("names", [(), ("__model__", "__params__"), ("model", "params")])
def test_the_weights_are_found_and_stay_in_their_file(tmp_path, names):
    net(tmp_path, *names)
    assert_same(run(tmp_path), {"y": convolved(X)})
    assert isinstance(graphwright.load(tmp_path).tensor("B").weight, FileWeight)


def test_each_weight_may_have_a_file(tmp_path):
    net(tmp_path, "__model__", None)
    (tmp_path / "B").write_bytes(pdiparams(KERNEL))
    with pytest.raises(InvalidModel, match="'a' is not beside it"):
        run(tmp_path)
    (tmp_path / "a").write_bytes(pdiparams(BIAS))
    assert_same(run(tmp_path), {"y": convolved(X)})


def test_the_weights_can_be_named(tmp_path):
    path = net(tmp_path, params="other.bin")
    with pytest.raises(InvalidModel, match=r"'net\.pdiparams' is not beside it"):
        run(path)
    with pytest.raises(UsageError, match="pdiparams"):
        run(path.read_bytes())
    assert_same(run(path.read_bytes(), pdiparams=tmp_path / "other.bin"), {"y": convolved(X)})


def test_the_weights_are_no_model(tmp_path):
    with pytest.raises(UsageError, match="holds only Paddle's weights"):
        run(net(tmp_path).with_suffix(".pdiparams"))


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([KERNEL], "has 2 weights, but 'net.pdiparams' has 1"),
        ([KERNEL, BIAS, BIAS], "has 2 weights, but 'net.pdiparams' has more"),
        ([BIAS, KERNEL], r"'B' is f32\[3, 3, 1, 1\], but its record .* is f32\[3\]"),
        ([KERNEL, np.int32(BIAS)], r"'a' is f32\[3\], but its record .* is i32\[3\]"),
    ],
)
def test_records_that_do_not_fit_are_an_error(tmp_path, records, message):
    net(tmp_path).with_suffix(".pdiparams").write_bytes(pdiparams(*records))
    with pytest.raises(InvalidModel, match=message):
        run(tmp_path)


def test_codes_may_be_stored_as_integers_and_declared_as_floats(tmp_path):
    variables = [variable(name, [4], persistable=True) for name in "sw"]
    ops = [
        op("dequantize_linear", {"X": "w", "Scale": "s"}, {"Y": "k"}),
        op("elementwise_mul", {"X": "x", "Y": "k"}, "y"),
    ]
    scales, codes = np.float32([[1, 2, 3, 4]]), np.int8([-127, 0, 5, 127])
    (tmp_path / "a.pdmodel").write_bytes(program(*ops, variables=variables))
    (tmp_path / "a.pdiparams").write_bytes(pdiparams(scales, codes))
    assert_same(run(tmp_path), {"y": X * codes * scales / 127})
    (tmp_path / "a.pdmodel").write_bytes(program(op("abs", {"X": "w"}, "y"), variables=variables))
    (tmp_path / "a.pdiparams").write_bytes(pdiparams(scales[0], codes))
    with pytest.raises(InvalidModel, match=r"its record .* is i8\[4\]"):
        run(tmp_path)


def test_onnxruntime_loads_a_sum_of_quantised_tensors(tmp_path):
    def requantised(x, y):
        return [
            op("quantize_linear", {"X": x, "Scale": "s"}, {"Y": f"{y}.codes"}, quant_axis=-1),
            op("dequantize_linear", {"X": f"{y}.codes", "Scale": "s"}, {"Y": y}, quant_axis=-1),
        ]

    ops = [*requantised("x", "a"), op("abs", {"X": "a"}, "b"), *requantised("b", "c")]
    ops += [op("elementwise_add", {"X": "a", "Y": "c"}, "d"), *requantised("d", "y")]
    source = program(*ops, variables=[variable("s", [1], persistable=True)])
    (tmp_path / "a.pdmodel").write_bytes(source)
    (tmp_path / "a.pdiparams").write_bytes(pdiparams(np.float32([127 / 16])))
    graphwright.convert(tmp_path / "a.pdmodel", tmp_path / "a.onnx")
    got = run_onnxruntime(tmp_path / "a.onnx", {"x": X}, optimising=True)
    assert_same(got, {"y": np.maximum(np.rint(X * 16), 0) / 8})


def test_a_mask_that_follows_from_sizes_stays_right_when_reshapeable(tmp_path):
    rows = {"axes": [0], "starts": [0], "ends": [2], "steps": [1]}
    ops = [
        op("fill_any_like", {"X": "x"}, "zeros", value=0.0),
        op("assign_value", {}, "rows", shape=[2, 3, 1], int32_values=[1, 2, 3, 4, 5, 6], dtype=2),
        op("set_value", {"Input": "zeros", "ValueTensor": "rows"}, "mask", **rows),
        op("elementwise_add", {"X": "x", "Y": "mask"}, "y"),
    ]
    source, out = pdmodel([variable("x", [3, 3, 1])], ops, ["x"], ["y"]), tmp_path / "out.xml"
    assert "folded-scatter" in graphwright.convert(source, out, reshapeable=True).rules_fired
    got = openvino_runner(out)({"x": np.zeros((3, 3, 1), np.float32)})
    assert got["y"].ravel().tolist() == [1, 2, 3, 4, 5, 6, 0, 0, 0]


def program(*ops, outputs=("y",), bodies=(), variables=(), **options):
    declared = [variable("x", [1, 3, -1, 4]), *variables]
    return pdmodel(declared, list(ops), ["x"], list(outputs), *bodies, **options)


def test_the_last_value_of_a_variable_has_its_name():
    ops = [
        op("scale", {"X": source}, name, scale=2.0)
        for source, name in ("xt", "tt", "ty", "yx", "xt")
    ]
    got = run(program(*ops, outputs="yt"))
    assert_same(got, {"y": 8 * X, "t": 32 * X})


def test_a_release_without_scalars_gives_vectors():
    total, declared = op("reduce_sum", {"X": "x"}, "y", reduce_all=True), [variable("y", [1])]
    assert run(program(total, variables=declared, version=2_004_000))["y"].shape == (1,)
    assert run(program(total, variables=[variable("y", [])]))["y"].shape == ()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_lone_conditional_block_overwrites_a_variable(sign):
    source = program(
        op("scale", {"X": "x"}, "y", scale=3.0),
        op("reduce_max", {"X": "x"}, "top", reduce_all=True),
        op("fill_constant", {}, "bound", shape=[1], value=99.0 * sign),
        op("less_than", {"X": "top", "Y": "bound"}, "c"),
        op("conditional_block", {"Cond": "c"}, "y", sub_block=1, is_scalar_condition=True),
        op("relu", {"X": "y"}, "other"),
        op("cast", {"X": "c"}, "mask", out_dtype=2),
        op("select_input", {"X": ["x", "other"], "Mask": "mask"}, "z"),
        outputs="yz",
        bodies=[[op("scale", {"X": "y"}, "y", bias=1.0)]],
    )
    taken = {"y": 3 * X + 1, "z": np.maximum(3 * X + 1, 0)}
    assert_same(run(source), taken if sign > 0 else {"y": 3 * X, "z": X})


@pytest.mark.parametrize("kind", ["while", "conditional_block"])
def test_a_variable_that_is_not_needed_may_change_its_type(tmp_path, kind):
    def test():
        return [
            op("reduce_max", {"X": "y"}, "top", reduce_all=True),
            op("less_than", {"X": "top", "Y": "bound"}, "c"),
        ]

    ops = [
        op("fill_constant", {}, "bound", shape=[1], value=float(X.max()) + 0.5),
        op("assign", {"X": "x"}, "y"),
        op("cast", {"X": "x"}, "_", out_dtype=2),
        *test(),
        op(kind, {"Condition": "c", "Cond": "c"}, sub_block=1, is_scalar_condition=True),
        op("abs", {"X": "_"}, "z"),
    ]
    body = [op("scale", {"X": "y"}, "y", bias=1.0), op("relu", {"X": "y"}, "_"), *test()]
    graphwright.convert(program(*ops, bodies=[body]), out := tmp_path / "out.xml")
    assert_same(openvino_runner(out)({"x": X}), {"y": X + 1})
    with pytest.raises(Unsupported, match="on one path"):
        graphwright.convert(program(*ops, bodies=[body], outputs="z"), out)


def test_an_overwritten_weight_is_noted(tmp_path):
    count = variable("y", [1], persistable=True)
    (tmp_path / "a.pdmodel").write_bytes(
        program(op("increment", {"X": "y"}, "y"), variables=[count])
    )
    (tmp_path / "a.pdiparams").write_bytes(pdiparams(np.float32([4])))
    assert "overwrites 'y'" in graphwright.load(tmp_path).notes[0]


def test_a_squeezed_dynamic_dim_is_noted():
    source = program(
        op("squeeze2", {"X": "x"}, "y", axes=[2]), variables=[variable("y", [1, 3, 4])]
    )
    assert "must be 1" in graphwright.load(source).notes[0]
    assert not graphwright.load(source, inputs="x[1,3,1,4]").notes


def test_pools_that_may_outgrow_their_input_share_one_note():
    def notes(side, pad, **options):
        window = {"ksize": [side] * 2, "strides": [2, 2], "paddings": [pad] * 2}
        ops = [op("pool2d", {"X": x}, y, pooling_type=b"max", **window) for x, y in ("xt", "ty")]
        return graphwright.load(program(*ops), **options).notes

    (note,) = notes(2, 0)
    assert "as large as its kernel" in note
    assert notes(2, 0, inputs="x[1,3,4..,4]") == notes(3, 1) == notes(3, 0) == []


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([op("relu", {"X": "x"}, "y", fuse_activation=b"tanh")], "'fuse_activation' is not"),
        ([op("relu", {"X": "x", "ResidualData": "x"}, "y")], "input 'ResidualData' is not"),
        ([op("dropout", {"X": "x"}, "y", dropout_prob=0.5)], "as in training"),
        ([op("dropout", {"X": "x"}, {"Out": "z", "Mask": "y"}, is_test=True)], "output 'y' is not"),
        ([op("squeeze2", {"X": "x"}, "y", axes=[2])], "whether axis 2 has size 1"),
        (
            [
                op("share_data", {"X": "x"}, "z"),
                op("relu", {"X": "z"}, "z"),
                op("abs", {"X": "x"}, "y"),
            ],
            "data that it shares",
        ),
    ],
)
def test_what_cannot_be_right_is_refused(tmp_path, ops, message):
    with pytest.raises(Unsupported, match=message):
        graphwright.convert(program(*ops), tmp_path / "out.xml")


def test_blocks_cannot_nest_without_end():
    def loop(index):
        return op("while", {"Condition": "x"}, sub_block=index)

    with pytest.raises(InvalidModel, match="the body of two ops"):
        run(program(loop(1), bodies=[[loop(1)]]))
    with pytest.raises(Unsupported, match="the limit is 30"):
        run(program(loop(1), bodies=[[loop(index + 2)] for index in range(40)]))


@pytest.fixture(scope="module")
def saved_json(tmp_path_factory):
    import paddle

    layer = paddle.nn.Sequential(paddle.nn.Conv2D(3, 3, 1), paddle.nn.ReLU())
    folder, spec = tmp_path_factory.mktemp("json"), paddle.static.InputSpec(X.shape, name="x")
    paddle.jit.save(paddle.jit.to_static(layer, [spec], full_graph=True), str(folder / "net"))
    return folder / "net.json"


def test_json_with_its_keys_in_another_order(saved_json):
    text = json.dumps(dict(reversed(json.loads(saved_json.read_text()).items())), indent=2)
    model = graphwright.load(text.encode(), pdiparams=saved_json.with_suffix(".pdiparams"))
    assert str(model) == str(graphwright.load(saved_json))


def test_broken_json_gets_a_clear_error(saved_json):
    text, weights = saved_json.read_text(), saved_json.with_suffix(".pdiparams")
    changes = [
        ('"I":[{', '"I":[7,{'),
        ('"%":3}', '"%":99}'),
        ('"A":[0,', '"A":['),
        ("[3]", '["3"]'),
    ]
    for broken in [text[: len(text) // 2], *(text.replace(*change) for change in changes)]:
        with pytest.raises(GraphwrightError) as raised:
            run(broken.encode(), pdiparams=weights)
        assert not isinstance(raised.value, InternalError)


def test_it_converts_where_paddle_cannot_be_imported(saved_json, tmp_path):
    script = """import sys
sys.modules["paddle"] = None
import graphwright
for source in sys.argv[2:]:
    graphwright.convert(source, sys.argv[1])
assert not {"onnx", "ml_dtypes"} & sys.modules.keys()"""
    out = tmp_path / "out.xml"
    subprocess.run([sys.executable, "-c", script, out, saved_json, net(tmp_path)], check=True)
    assert_same(openvino_runner(out)({"x": X}), {"y": convolved(X)})


def test_the_commands_take_it(saved_json, tmp_path):
    out, inputs = tmp_path / "out.onnx", tmp_path / "x.npz"
    np.savez(inputs, x=X)
    assert invoke("convert", saved_json, "-o", out)[0] == 0
    status, said = invoke("verify", saved_json, out)
    assert (status, "Paddle 3" in said) == (0, True)
    assert (
        json.loads(invoke("inspect", saved_json, "--json")[1])["outputs"][0]["name"]
        == "fetch_name_0"
    )
    assert "fetch_name_0" in invoke("run", saved_json, "--inputs", inputs)[1]
    assert invoke("diff", saved_json, net(tmp_path))[0] == 1
    assert invoke("view", saved_json, "-o", tmp_path / "net.html")[0] == 0


def test_verify_finds_other_weights(tmp_path):
    path, out = net(tmp_path), tmp_path / "out.xml"
    graphwright.convert(path, out)
    assert invoke("verify", path, out)[0] == 0
    path.with_suffix(".pdiparams").write_bytes(pdiparams(-KERNEL, BIAS))
    assert invoke("verify", path, out)[0] == 1


def test_the_options_work(tmp_path):
    path, out, batch = net(tmp_path), tmp_path / "out.xml", floats(5, 3, 4, 4)
    graphwright.convert(path, out, batch="n", mean=[1, 2, 3], scale=2, layout="x(nchw->nhwc)")
    wanted = convolved((batch - np.float32([1, 2, 3])[:, None, None]) / 2)
    assert_same(openvino_runner(out)({"x": batch.transpose(0, 2, 3, 1)}), {"y": wanted})
    graphwright.convert(path, out, fp16=True, reshapeable=True)
    assert_same(openvino_runner(out)({"x": X}), {"y": convolved(X)}, 1e-2)
    graphwright.convert(path, out, state="x->y", outputs="product,y")
    assert {"ReadValue", "Assign"} <= graphwright.load(out).op_counts().keys()


def test_mo_takes_it(tmp_path):
    from graphwright import mo

    model = mo.convert_model(str(net(tmp_path)), framework="paddle", input_shape=[2, 3, 5, 5])
    assert list(model.outputs[0].shape) == [2, 3, 5, 5]
