import numpy as np
import openvino.opset8 as ov
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import graphwright
from graphwright.errors import InvalidModel
from graphwright.ops import convolution
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.support.windows import Window
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes
from tests.support.runtimes import assert_same, run_onnxruntime
from tests.support.windows import image_model, images, windows


@pytest.mark.parametrize(
    ("attributes", "weights"),
    [
        ("group=1", (6, 4, 1, 1)),
        ("strides=[2,3], pads=[0,1,2,0], dilations=[2,1]", (6, 4, 3, 2)),
        ("group=4, pads=[1,1,1,1], strides=[1,2]", (4, 1, 3, 3)),
        ('group=2, auto_pad="SAME_UPPER", strides=[2,3]', (6, 2, 4, 2)),
        ('auto_pad="SAME_LOWER", strides=[2]', (6, 4, 3)),
        ('auto_pad="VALID", group=4', (8, 1, 2, 1, 3)),
    ],
)
def test_conv(attributes, weights):
    rank = len(weights) - 2
    node = f"Conv<{attributes}>(x, w, bias)"
    model = image_model(node, rank, w=floats(*weights), bias=floats(weights[0]))
    check_onnx(model, *images(rank))


def test_same_padding_with_dilations_on_unknown_sizes():
    # onnxruntime refuses the pair, so it is given the padding of each size.
    def model(padding):
        return image_model(
            f"Conv<{padding}, dilations=[2], strides=[3]>(x, w)", 1, w=floats(2, 4, 3)
        )

    runs = []
    for size, pads in [(7, [2, 2]), (8, [1, 2]), (9, [1, 1])]:
        feeds = {"x": floats(1, 4, size)}
        runs.append((feeds, run_onnxruntime(model(f"pads={pads}"), feeds)))
    check_routes(model('auto_pad="SAME_UPPER"'), runs)


def test_same_padding_is_never_negative():
    # onnxruntime's is, so the judge is the plain stride.
    def model(padding):
        return image_model(f'Conv<auto_pad="{padding}", strides=[4]>(x, w)', 1, w=floats(2, 4, 1))

    runs = [(feeds, run_onnxruntime(model("VALID"), feeds)) for feeds in images(1)]
    check_routes(model("SAME_UPPER"), runs)


def test_a_large_input_is_multiplied_in_blocks(monkeypatch):
    monkeypatch.setattr(convolution, "_BLOCK", 2000)
    model = image_model("Conv<group=2>(x, w)", 2, w=floats(6, 2, 3, 3))
    feeds = {"x": floats(2, 4, 13, 9)}
    assert_same(graphwright.evaluate(graphwright.load(model), feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize(
    ("attributes", "groups", "kernel"),
    [
        ("strides=[2,3], pads=[0,1,2,0], dilations=[2,1], output_padding=[1,2]", 1, (3, 2)),
        ('strides=[2,3], auto_pad="SAME_UPPER"', 2, (3, 2)),
        ('strides=[2], auto_pad="SAME_LOWER"', 4, (5,)),
        ("strides=[2,1,2]", 1, (2, 2, 1)),
    ],
)
def test_conv_transpose(attributes, groups, kernel):
    node = f"ConvTranspose<{attributes}, group={groups}>(x, w, bias)"
    model = image_model(node, len(kernel), w=floats(4, 3, *kernel), bias=floats(3 * groups))
    check_onnx(model, *images(len(kernel)))


@pytest.mark.parametrize("sizes", ["h, 4", "5, 4"])
@pytest.mark.parametrize("auto_pad", ["NOTSET", "SAME_UPPER"])
def test_conv_transpose_to_a_shape(sizes, auto_pad):
    text = f"""(float[n, 2, {sizes}] x) => (float[?,?,?,?] y) {{
        y = ConvTranspose<strides=[2,3], output_shape=[10,13], auto_pad="{auto_pad}">(x, w, bias)
    }}"""
    model = onnx_model(text, w=floats(2, 3, 3, 3), bias=floats(3))
    check_onnx(model, {"x": floats(2, 2, 5, 4)})


@pytest.mark.parametrize("auto_pad", ["explicit", "valid", "same_upper", "same_lower"])
def test_ir_convolutions(auto_pad):
    def build(x):
        window = {"strides": [2, 3], "dilations": [1, 1], "auto_pad": auto_pad}
        window |= {"pads_begin": [1, 0], "pads_end": [0, 2]}
        sizes = {"explicit": ints(12, 21), "valid": ints(13, 23)}.get(auto_pad, ints(12, 20))
        return [
            ov.convolution(x, floats(3, 4, 3, 2), **window),
            ov.group_convolution(x, floats(2, 3, 2, 3, 2), **window),
            ov.convolution_backprop_data(x, floats(4, 3, 3, 5), output_padding=[1, 0], **window),
            ov.convolution_backprop_data(x, floats(4, 2, 3, 5), output_shape=sizes, **window),
            ov.group_convolution_backprop_data(x, floats(2, 2, 3, 3, 5), **window),
        ]

    check_ir(build, floats(2, 4, 6, 7))


@pytest.mark.parametrize("length", [0, 1, 5])
def test_causal_conv_with_state(length):
    text = """(float[2,3,t] x, float[2,3,4] past) => (float[2,3,t] y, float[2,3,4] present) {
        y, present = CausalConvWithState<dilation=2, activation="silu">(x, w, bias, past)
    }"""
    x, past, w, bias = floats(2, 3, length), floats(2, 3, 4), floats(3, 1, 3), floats(3)
    whole = np.concatenate([past, x], 2)
    z = sum(w[:, :, j] * whole[..., 2 * j : 2 * j + length] for j in range(3)) + bias[:, None]
    wanted = {"y": z / (1 + np.exp(-z)), "present": whole[..., length:]}
    model = onnx_model(text, 29, w=w, bias=bias)
    # onnxruntime does not load this opset.
    check_routes(model, [({"x": x, "past": past}, wanted)], skip=("onnx",))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Conv<strides=[0,1]>(x, w)", "strides"),
        ("Conv<pads=[1,1]>(x, w)", "pads"),
        ("Conv<group=0>(x, w)", "groups"),
        ("Conv<group=2>(x, w)", "channels"),
        ("Conv<kernel_shape=[2,2]>(x, w)", "kernel_shape"),
    ],
)
def test_bad_attributes_are_named(node, message):
    with pytest.raises(InvalidModel, match=message):
        graphwright.load(image_model(node, 2, w=floats(4, 4, 3, 3)))


def test_evaluation_fails_where_the_kernel_does_not_fit():
    with pytest.raises(ValueError, match="must fit"):
        Conv(Window.of(1)).evaluate(floats(1, 1, 1), floats(1, 1, 2))


@given(windows(), st.integers(0, 2), st.integers(1, 2), st.integers(1, 2))
def test_conv_transpose_is_the_adjoint_of_conv(geometry, batch, groups, depth):
    window, kernel, sizes = geometry
    outputs = window.output_sizes(sizes, kernel)
    assume(min(outputs) >= 1)
    x, w = floats(batch, groups * depth, *sizes), floats(groups * depth, depth, *kernel, seed=1)
    (y,) = check_inference(lambda b, *t: b(Conv(window, groups), *t), x, w)
    probe = floats(*y.shape, seed=2)
    (back,) = check_inference(
        lambda b, *t: b(ConvTranspose(window, groups), *t, None, b.vector(sizes)), probe, w
    )
    assert np.sum(y * probe) == pytest.approx(np.sum(x * back), abs=1e-3)
