"""One small network in each source format."""

from typing import NamedTuple

import numpy as np
import onnx
import pytest

import graphwright
from tests.support.models import floats, onnx_model
from tests.support.runtimes import openvino_runner, run_onnxruntime

KERNEL = floats(3, 3, 3, 4)
NET = """(float[n,5,6,3] image, float gain) => (float[n,5,6,4] scores) {
    [first] planes = Transpose<perm=[0,3,1,2]>(image)
    [conv] maps = Conv<pads=[1,1,1,1]>(planes, w)
    [last] features = Transpose<perm=[0,2,3,1]>(maps)
    [relu] active = Relu(features)
    [amplify] scores = Mul(active, gain)
}"""


class Net(NamedTuple):
    path: object
    folder: object
    suffix: str = ""  # of every tensor's name

    def __call__(self, *values, **changes):
        """Convert to both formats, and give the outputs that they agree on, in order."""
        xml, file = self.folder / "out.xml", self.folder / "out.onnx"
        conversion = graphwright.convert(self.path, xml, **changes)
        graphwright.convert(self.path, file, **changes)
        feeds = dict(zip(conversion.inputs, map(np.array, values), strict=True))
        ours, theirs = openvino_runner(xml)(feeds), run_onnxruntime(str(file), feeds)
        for name in conversion.outputs:
            np.testing.assert_allclose(ours[name], theirs[name], 1e-4, 1e-3)
        return [theirs[name] for name in conversion.outputs]

    @staticmethod
    def conv(image):
        padded = np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
        return np.einsum("nhwcij,ijco->nhwo", windows, KERNEL).astype(np.float32)

    def scores(self, image, gain):
        return np.maximum(self.conv(image), 0) * gain


def _write_tensorflow(path):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        image = tf.compat.v1.placeholder(tf.float32, [None, 5, 6, 3], "image")
        gain = tf.compat.v1.placeholder(tf.float32, [], "gain")
        features = tf.nn.conv2d(image, KERNEL, 1, "SAME", name="features")
        tf.multiply(tf.identity(tf.nn.relu(features, "relu"), "active"), gain, "scores")
    path.write_bytes(graph.as_graph_def().SerializeToString())


@pytest.fixture(scope="session", params=["onnx", "pb", "xml"])
def net(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    path = folder / f"net.{request.param}"
    if request.param == "pb":
        _write_tensorflow(path)
        return Net(path, folder, ":0")
    onnx.save(onnx_model(NET, w=KERNEL.transpose(3, 2, 0, 1)), folder / "net.onnx")
    if request.param == "xml":
        import openvino as ov

        model = ov.convert_model(folder / "net.onnx")
        for op in model.get_ops():  # OpenVINO names the last layer after the output
            if op.get_type_name() == "Relu":
                op.set_friendly_name("relu")
        ov.save_model(model, path, compress_to_fp16=False)
    return Net(path, folder)
