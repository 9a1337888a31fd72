"""Each op against the interpreter."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

import graphwright
from graphwright.errors import Unsupported
from tests.formats.tflite.cases import CASES, postprocess
from tests.formats.tflite.nets import Net, check, interpreter, normal, options, record, schema
from tests.support.routes import check_routes
from tests.support.runtimes import assert_same


@pytest.mark.parametrize("name", CASES)
def test_ops_give_the_interpreters_results(name):
    check(CASES[name]())


def test_a_bitcast_of_floats_is_evaluated():
    net = Net()
    net.show("BITCAST", net.show("BITCAST", net.fed(normal(3)), out="int16"), out="float32")
    got = graphwright.evaluate(graphwright.load(net.content()), net.feeds)
    assert_same(got, interpreter(net.content())(net.feeds), 0)


def test_rows_that_fast_nms_leaves_unwritten_are_zeros():
    postprocess(net := Net(), regular=False, floor=1.0)
    net.feeds["x1"][0, 3:] = 0
    *want, (count,) = interpreter(net.content())(net.feeds).values()
    *got, (found,) = graphwright.evaluate(graphwright.load(net.content()), net.feeds).values()
    assert 0 < found == count < 6
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours[0, : int(count)], theirs[0, : int(count)], atol=1e-6)
        assert not ours[0, int(count) :].any()


def test_dynamic_images_keep_only_the_outer_transposes():
    net = Net()
    x, same = net.input("x", (None, None, None, 3)), {"stride_h": 2, "stride_w": 2}
    half = net.op("DEQUANTIZE", normal(8, 3, 3, 3).astype("f2"), out="float32")
    y = net.op("CONV_2D", x, half, normal(8), opt=options("Conv2D", **same))
    y = net.op("PAD", net.op("PRELU", y, normal(1, 1, 8)), [[0, 0], [0, 0], [1, 0], [0, 2]])
    net.show("MAX_POOL_2D", y, opt=options("Pool2D", filter_height=2, filter_width=2, **same))
    counts = check(net, {"x": normal(2, 9, 6, 3)}, {"x": normal(1, 1, 4, 3)})
    assert (counts["Transpose"], counts["Convert"]) == (2, 1)  # the weights stay f16


def test_one_dimensional_convolutions_share_their_transposes():
    net = Net()
    y, opt = net.fed(normal(2, 9, 4)), options("Conv2D", stride_h=1, stride_w=1)
    for seed in range(3):
        y = net.op("EXPAND_DIMS", y, 1)
        y = net.op("CONV_2D", y, normal(4, 1, 3, 4, seed=seed), np.zeros(4, "f4"), opt=opt)
        y = net.op("TANH", net.op("RESHAPE", y, [2, 9, 4]))
    net.output(y)
    counts = check(net)
    assert (counts["Transpose"], counts["Add"]) == (2, 0)


def sparse(net, dense, block):
    """A matrix as rows of compressed blocks."""
    rows, columns = np.array(dense.shape) // block
    blocks = dense.reshape(rows, block[0], columns, block[1]).swapaxes(1, 2)
    kept = blocks.any((2, 3))
    compressed = record(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=record("Int32Vector", values=[0, *kept.sum(1).cumsum()]),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=record("Uint8Vector", values=list(kept.nonzero()[1])),
    )
    axes = [axis for axis, size in enumerate(block) if size > 1]
    first, *inner = (record("DimensionMetadata", denseSize=n) for n in (rows, *block) if n > 1)
    sparsity = record("SparsityParameters", blockMap=axes or None)
    sparsity.traversalOrder = list(range(2 + len(axes)))
    sparsity.dimMetadata = [first, compressed, *inner]
    return net.tensor(shape=dense.shape, data=blocks[kept], sparsity=sparsity)


def test_sparse_weights():
    net, dense = Net(), normal(6, 8) * np.kron(normal(3, 2) > 0, np.ones((2, 4), "f4"))
    x = net.fed(normal(2, 8))
    for block in (1, 1), (1, 4):
        net.show(
            "FULLY_CONNECTED",
            x,
            sparse(net, dense, block),
            normal(6),
            opt=options("FullyConnected"),
        )
    net.show(
        "MUL", net.op("DENSIFY", sparse(net, dense, (2, 4))), net.fed(normal(8)), opt=options("Mul")
    )
    check(net)


def test_random_ops_have_their_distributions():
    net, opt = Net(), options("Random", seed=1, seed2=2)
    net.show("RANDOM_UNIFORM", [4000], opt=opt, out="float32")
    net.show("RANDOM_STANDARD_NORMAL", [4000], opt=opt, out="float32")
    net.show("MULTINOMIAL", [[0.0, 1.0, -1.0]], 4000, opt=opt, out="int64")
    got = graphwright.evaluate(graphwright.load(net.content()), {})
    for name, want in interpreter(net.content())({}).items():
        assert (got[name].shape, got[name].dtype) == (want.shape, want.dtype)
        moments = [(each.mean(), each.std()) for each in (got[name], want)]
        np.testing.assert_allclose(*moments, atol=0.08)


def test_mediapipes_windows_give_xnnpacks_results():
    net = Net()
    x, pool = net.fed(normal(2, 4, 6, 3)), struct.pack("<10i", 2, 3, 2, 3, 2, *[0] * 5)
    y, places = net.op(
        "MaxPoolingWithArgmax2D", x, opt=pool, out=["float32"] * 2, shape=(2, 2, 2, 3)
    )
    net.show("MaxUnpooling2D", y, places, opt=pool, shape=(2, 4, 6, 3))
    for padding, size in (1, (8, 12)), (2, (9, 13)):
        opt, operands = struct.pack("<3i", padding, 2, 2), (x, normal(5, 3, 3, 3), normal(5))
        net.show("Convolution2DTransposeBias", *operands, opt=opt, shape=(2, *size, 5))
    check(net, xnnpack=True)


def test_mediapipes_crop_is_upright_and_maps_back():
    """No installed runtime has these kernels, so this checks their geometry."""
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    corners = np.array([[0, 0], [4, 0], [4, 2], [0, 2]]) @ turn + [5, 4]
    landmarks = np.float32(np.pad(corners, [(0, 0), (0, 1)], constant_values=7))[None]
    ramp = np.float32(np.mgrid[:12, :12][::-1].transpose(1, 2, 0))[None]  # a pixel holds its (x, y)
    size = {"output_width": 8, "output_height": 2}
    box = {"left_rotation_idx": 0, "right_rotation_idx": 1, "subset_idxs": [0, 1, 2, 3]}
    net, opt = Net(), flexbuffers.Dumps(box | size | {"scale_x": 1.0, "scale_y": 1.0})
    matrix = net.op("Landmarks2TransformMatrix", net.fed(landmarks), opt=opt, version=2)
    crop = np.float32([[[0, 0, 7], [8, 0, 7], [8, 2, 7], [0, 2, 7]]])
    net.show("TransformLandmarks", crop, matrix, name="back", version=2)
    image, opt = net.fed(ramp), flexbuffers.Dumps(size)
    places = net.show("TransformTensorBilinear", image, matrix, opt=opt, name="crop", version=2)
    net.show("Resampler", image, places, name="again")
    centres = (np.mgrid[:2, :8][::-1].transpose(1, 2, 0) + 0.5) * [0.5, 1] @ turn + [4.5, 3.5]
    want = {"back": landmarks, "crop": np.float32([centres]), "again": np.float32([centres])}
    check_routes(net.content(), [(net.feeds, want)], skip=["onnx-other-opset"])


@pytest.mark.parametrize(
    ("kind", "opt", "cause"),
    [
        ("FlexErf", b"\3Erf\0", "Flex op"),
        ("LSH_PROJECTION", None, "hash function"),
        ("ADD", options("Add", act="TANH"), "fused activation is TANH"),
        ("FULLY_CONNECTED", options("FullyConnected", weights_format=1), "'weights_format'"),
    ],
)
def test_a_refusal_names_its_cause(kind, opt, cause, tmp_path):
    net = Net()
    net.show(kind, net.fed(normal(2, 2)), normal(2, 2), opt=opt)
    with pytest.raises(Unsupported, match=cause):
        graphwright.convert(net.content(), tmp_path / "out.xml")
