import itertools

import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as opset13
import pytest

import graphwright
from graphwright.errors import InvalidModel, Unsupported
from tests.support.ir import check_ir
from tests.support.models import floats, onnx_model
from tests.support.routes import check_onnx, check_routes, needs_opset

EDGES = np.array([0, 0.3, -1.06, 17, 239, 447, 470, -500, 6e4, 1e6, np.inf, -np.inf], np.float32)


def through(name, attributes="", opset=21):
    code = getattr(onnx.TensorProto, name)
    return onnx_model(
        f"""(float[N] x) => (float[N] y) {{
            narrow = Cast <to = {code}{attributes}> (x)  y = Cast <to = 1> (narrow) }}""",
        opset,
    )


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", ["E4M3FN", "E5M2", "E4M3FNUZ", "E5M2FNUZ"])
def test_eight_bit_floats(name, saturate):
    skip = ["onnx-other-opset"] + ["ir"] * name.endswith("UZ")  # types that those lack
    model = through(f"FLOAT8{name}", f", saturate = {saturate}", 24)
    check_onnx(model, {"x": EDGES}, tolerance=0, skip=skip)


@pytest.mark.parametrize(
    ("attributes", "wanted"),
    [
        ("", [2.0**-127, 1, 2, 2, 4, 2.0**127]),
        (', round_mode = "down"', [2.0**-127, 1, 1, 1, 2, 2.0**127]),
        (', round_mode = "nearest", saturate = 0', [np.nan, 1, 1, 2, 4, np.nan]),
    ],
)
def test_powers_of_two(attributes, wanted):
    x = np.array([0, 1, 1.25, 1.5, 3.9, np.inf], np.float32)
    y = graphwright.evaluate(graphwright.load(through("FLOAT8E8M0", attributes, 24)), {"x": x})["y"]
    np.testing.assert_array_equal(y, np.array(wanted, np.float32))


def test_every_pair_of_types_keeps_a_one():
    skipped = {"UNDEFINED", "COMPLEX64", "COMPLEX128"}
    codes = [code for name, code in onnx.TensorProto.DataType.items() if name not in skipped]
    pairs = list(itertools.product(codes, codes))
    outputs = ", ".join(f"float[1] y{a}_{b}" for a, b in pairs)
    nodes = [f"t{a} = Cast <to = {a}> (x)" for a in codes]
    nodes += [
        f"t{a}_{b} = CastLike(t{a}, t{b})  y{a}_{b} = CastLike(t{a}_{b}, x)" for a, b in pairs
    ]
    model = graphwright.load(onnx_model(f"(float[1] x) => ({outputs}) {{ {' '.join(nodes)} }}", 28))
    results = graphwright.evaluate(model, {"x": np.ones(1, np.float32)})
    assert {name: y.item() for name, y in results.items()} == dict.fromkeys(results, 1)


@pytest.mark.parametrize(
    ("source", "target", "x"),
    [
        ("float", "string", np.array([0.1, -2, 1e-7, 3e20, np.nan, -np.inf], np.float32)),
        ("int64", "string", np.array([0, -(2**62) - 1])),
        ("string", "float", np.array(["3.14", "1E8", "+INF", "-inf", "NaN"], object)),
        ("string", "int64", np.array(["-7", "100.5", "4611686018427387905"], object)),
    ],
)
def test_text(source, target, x):
    code = getattr(onnx.TensorProto, target.upper())
    model = onnx_model(f"({source}[N] x) => ({target}[N] y) {{ y = Cast <to = {code}> (x) }}")
    check_onnx(model, {"x": x}, skip=["ir"])  # IR cannot cast strings


@pytest.mark.parametrize("name", ["u2", "u4", "i4", "nf4", "f4e2m1"])
def test_packed_weights_of_ir(name):
    packed = ov.Tensor(getattr(ov.Type, name), [2, 128])
    octets = packed.data.view(np.uint8)
    octets[...] = np.arange(octets.size).reshape(octets.shape) * 7 % 256

    def build(x):
        return opset13.add(x, opset13.convert(ov.op.Constant(packed), "f32"))

    skip = ["onnx"] * (name in ("u2", "f4e2m1"))  # which are newer than the default opset
    assert check_ir(build, floats(2, 128), dynamic=(), tolerance=1e-6, skip=skip)["Convert"] == 1


def bit_cast(source, target):
    code = getattr(onnx.TensorProto, target.upper())
    return onnx_model(f"({source}[N] x) => ({target}[N] y) {{ y = BitCast <to = {code}> (x) }}", 26)


def test_bit_cast_of_integers():
    x = np.array([0, 127, 128, 255], np.uint8)
    check_routes(bit_cast("uint8", "int8"), [({"x": x}, {"y": x.view(np.int8)})])


@needs_opset(26)
def test_bit_cast_of_floats(tmp_path):
    model = bit_cast("float", "int32")
    check_routes(model, [({"x": EDGES}, {"y": EDGES.view(np.int32)})], skip=["ir"])
    with pytest.raises(Unsupported, match="bits of f32"):
        graphwright.convert(model, tmp_path / "out.xml")
    with pytest.raises(InvalidModel, match="bits of f32"):
        graphwright.load(bit_cast("float", "int16"))
