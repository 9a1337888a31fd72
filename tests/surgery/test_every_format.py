"""Each kind of surgery, on an ONNX, a TensorFlow and an IR source."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import UsageError
from tests.support.models import floats
from tests.support.routes import layer_counts
from tests.support.runtimes import openvino_core, openvino_runner

IMAGE, GAIN, FEATURES = floats(2, 5, 6, 3), np.float32(1.5), floats(2, 5, 6, 4)
MEAN, SCALE = np.float32([1, 2, 3]), np.float32([2, 4, 8])


def assert_gives(outputs, *wanted):
    for got, want in zip(outputs, wanted, strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-3)


def declared(net, **changes):
    parameters = graphwright.load(net.path, **changes).graph.parameters
    return {p.name.removesuffix(net.suffix): str(p.declared) for p in parameters}


def test_outputs_are_cut_in_the_order_given(net):
    features = net.conv(IMAGE)
    assert_gives(net(IMAGE, outputs="active,features"), np.maximum(features, 0), features)


@pytest.mark.parametrize("place", ["features", "0:relu"])
def test_a_cut_replaces_what_came_before_it(net, place):
    assert_gives(net(FEATURES, GAIN, inputs=f"{place},gain"), np.maximum(FEATURES, 0) * GAIN)


def test_an_output_may_be_a_port_on_either_side(net):
    features = net.conv(IMAGE)
    assert_gives(net(IMAGE, outputs=["0:relu", "relu:0"]), features, np.maximum(features, 0))


def test_only_naming_every_input_changes_their_order(net):
    assert list(declared(net, inputs="gain,image")) == ["gain", "image"]
    assert list(declared(net, inputs="gain")) == list(declared(net))


def test_shapes_take_numbers_names_and_bounds(net):
    spec = "image[1,rows,4..9,3],gain"
    image = floats(1, 7, 8, 3)
    assert_gives(net(image, GAIN, inputs=spec), net.scores(image, GAIN))
    assert str(openvino_core().read_model(net.folder / "out.xml").input(0).partial_shape) == (
        "[1,?,4..9,3]"
    )
    assert declared(net, inputs=spec)["image"].startswith("f32[1, rows, ")


def test_a_frozen_input_leaves_the_interface(net):
    assert_gives(net(IMAGE, inputs="gain->2.5"), net.scores(IMAGE, 2.5))


@pytest.mark.parametrize(("batch", "shape"), [(2, "f32[2, 5, 6, 3]"), ("b", "f32[b, 5, 6, 3]")])
def test_batch(net, batch, shape):
    assert declared(net, batch=batch) == {"image": shape, "gain": "f32[]"}


def test_all_preprocessing_at_once(net):
    pixels = np.arange(2 * 3 * 5 * 6, dtype=np.uint8).reshape(2, 3, 5, 6)
    outputs = net(
        pixels,
        inputs="image{u8},gain->1",
        layout="nhwc->nchw",
        reverse_channels=True,
        mean={"image": MEAN},
        scale="[2,4,8]",
    )
    image = (pixels.transpose(0, 2, 3, 1)[..., ::-1] - MEAN) / SCALE
    assert_gives(outputs, net.scores(image, 1))
    assert str(openvino_core().read_model(net.folder / "out.xml").get_parameters()[0].layout) == (
        "[N,C,H,W]"
    )


def test_reversed_channels_go_into_the_weights(net):
    assert_gives(net(IMAGE, outputs="features", reverse_channels=True), net.conv(IMAGE[..., ::-1]))
    assert "Gather" not in layer_counts(net.folder / "out.xml")


def test_a_mean_stays_outside_a_padded_convolution(net):
    assert_gives(net(IMAGE, outputs="features", mean=3, scale=2), net.conv((IMAGE - 3) / 2))


def test_the_layout_of_an_output(net):
    outputs = net(IMAGE, outputs="features", layout="features(n...c->nc...)")
    assert_gives(outputs, net.conv(IMAGE).transpose(0, 3, 1, 2))


def test_state_is_kept_between_runs(net):
    xml = net.folder / "state.xml"
    changes = {"inputs": "features[2,5,6,4],gain", "outputs": "active,scores"}
    graphwright.convert(net.path, xml, state="features->active", **changes)
    model = openvino_core().read_model(xml)
    request = openvino_core().compile_model(model, "CPU").create_infer_request()
    assert not request.infer([GAIN])[0].any()
    (state,) = request.query_state()
    state.state = type(state.state)(FEATURES)
    assert_gives([request.infer([GAIN])[0]], np.maximum(FEATURES, 0) * GAIN)
    assert_gives([state.state.data], np.maximum(FEATURES, 0))


def test_a_reshapeable_result_declares_its_static_dims(net):
    xml = net.folder / "loose.xml"
    graphwright.convert(net.path, xml, inputs="image[1,5,6,3],gain->2", reshapeable=True)
    model = openvino_core().read_model(xml)
    assert list(model.input().shape) == [1, 5, 6, 3]
    model.reshape([2, 7, 4, 3])
    image = floats(2, 7, 4, 3)
    assert_gives([openvino_runner(model)([image])[f"scores{net.suffix}"]], net.scores(image, 2))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": "featuers"}, "closest names: 'features"),
        ({"outputs": "5:relu"}, "has no input 5"),
        ({"inputs": "active", "outputs": "features"}, "no output depends on 'active"),
        ({"inputs": "gain->[1,2]"}, "2 values do not fill"),
        ({"inputs": "gain->1,gain->2"}, "two different values"),
        ({"inputs": "gain->yes"}, "cannot hold the value 'yes'"),
        ({"mean": "image[1,2]"}, "there are 2 values"),
        ({"mean": [1, 2, 3]}, "1 lists of values for 2 inputs"),
        ({"scale": 0}, "cannot be 0"),
        ({"layout": "image(nhw)"}, "does not have 4 axes"),
        ({"layout": "image(nhwc->nchx)"}, "do not have the same axes"),
        ({"inputs": "features", "reverse_channels": True}, "three channels"),
        ({"state": "gain->scores"}, "needs one"),
        ({"batch_axis": 1}, "no batch"),
    ],
)
def test_a_request_that_does_not_fit_is_refused(net, changes, message):
    with pytest.raises(UsageError, match=message):
        graphwright.load(net.path, **changes)
