"""The ops that most models have, each against TensorFlow."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.support.tensorflow import applied, check_tf, graph_of, normal, tf

ops = tf.raw_ops
IMAGES = [{"x": normal(*shape, 4)} for shape in ((1, 7, 8), (2, 10, 5))]
CUBES = [{"x": normal(*shape, 4)} for shape in ((3, 5), (2, 6))]


def test_elementwise_floats():
    def build(x, y):
        unary = "Neg Abs Floor Ceil Exp Relu Relu6 Elu Sigmoid Tanh Erf Erfc Softplus Square"
        binary = "Add AddV2 Sub Mul Div RealDiv FloorDiv Mod FloorMod TruncateMod Maximum Minimum"
        binary += " Less LessEqual Greater GreaterEqual Equal NotEqual SquaredDifference"
        results = [applied(name, x * 4) for name in unary.split()]
        results += [applied(name, tf.abs(x)) for name in ("Sqrt", "Rsqrt", "Log")]
        results += [applied(name, x, y) for name in binary.split()]
        results += [applied(name, x > 0, y > 0) for name in ("LogicalAnd", "LogicalOr")]
        return [
            *results,
            applied("LeakyRelu", x),
            tf.nn.leaky_relu(x, 1.5),
            tf.abs(x) ** y,
            tf.add_n([x, x, -x]),
            tf.where(~(x > 0), x, y),
            applied("Select", x[:, 0, 0] > 0, x, -x),
            applied("ClipByValue", x, -0.5, 0.5),
            applied("ClipByValue", x, x * x, tf.ones_like(x)),
            tf.nn.bias_add(x, y),
            tf.nn.bias_add(tf.transpose(x, [0, 2, 1]), y, "NCHW"),
            tf.cast(x * 3, tf.int32),
            tf.cast(tf.floor(x), tf.bool),
        ]

    check_tf(build, *({**feed, "y": normal(4)} for feed in CUBES))


def test_integer_division_rounds_as_each_op_says():
    x, y = np.int32([7, -7, 7, -7, 0, 2**30 + 1]), np.int32([2, 2, -2, -2, 3, 3])
    kinds = ("Div", "FloorDiv", "Mod", "FloorMod", "TruncateMod")
    check_tf(lambda x, y: [applied(kind, x, y) for kind in kinds], {"x": x, "y": y})


def test_shapes():
    def build(x):
        rows = tf.shape(x)[0]
        return (
            tf.shape_n([x, x[0]], tf.int64),
            (ops.Size(input=x), ops.Rank(input=x), tf.range(rows, -1, -2)),
            (tf.reshape(x, [-1, rows, 2]), tf.squeeze(tf.expand_dims(x, -2), [-2])),
            (tf.squeeze(x[:1, 0][0:1, None][0]), tf.transpose(x), tf.fill([rows, 2], 1.5)),
            (tf.zeros_like(x), tf.tile(x, [1, rows, 2]), tf.broadcast_to(x[0], tf.shape(x))),
        )

    check_tf(build, *CUBES)


def test_a_squeeze_whose_rank_would_vary_is_refused(tmp_path):
    graph, _ = graph_of(lambda x: tf.squeeze(x), CUBES)
    with pytest.raises(Unsupported, match="static shapes"):
        graphwright.convert(graph.as_graph_def(), tmp_path / "out.xml")


def test_strided_slices_with_every_mask_on_dynamic_shapes():
    def build(x, n):
        return (
            (x[1:, ::-1], x[..., -1], x[None, 0, ..., None, 1:3], x[:, -2:0:-2], x[-9:9, 4:2]),
            (x[n], x[:n, n:], x[..., None, -n], x[:, n::-1, ::3], x[:, : tf.shape(x)[0]]),
        )

    check_tf(build, *({**feed, "n": np.int32(n)} for feed, n in zip(CUBES, (2, 0), strict=True)))


def test_parts_and_padding():
    def build(x, n):
        pads, indices = [[0, n], [2, 1], [0, 0]], tf.fill([tf.shape(x)[0], 2], n)
        return (
            (
                tf.concat([x, -x], -2),
                ops.Concat(concat_dim=1, values=[x, x]),
                tf.stack([x, -x], -1),
            ),
            (tf.unstack(x, axis=2), tf.split(x, 2, -1), tf.split(x, [1, -1, 2], 1)),
            (tf.slice(x, [n, 1, 0], [-1, 2, 3]), tf.slice(x, [0, 1, n], [1, n - 1, 2])),
            (tf.reverse(x, [0, -1]), tf.gather(x, [[n, 0]], axis=1), tf.gather_nd(x, [[n, 1]])),
            (tf.gather(x, indices, batch_dims=1), tf.gather(x, indices, axis=2, batch_dims=1)),
            (tf.pad(x, pads), tf.pad(x, pads, constant_values=2.5)),
            (tf.pad(x, pads, "REFLECT"), tf.pad(x, pads, "SYMMETRIC")),
            (tf.where(x > 0), tf.reverse_sequence(x, indices[:, 0] + 2, 1, 0)),
        )

    check_tf(build, *({**feed, "n": np.int32(n)} for feed, n in zip(CUBES, (2, 0), strict=True)))


def test_products_reductions_and_totals():
    def build(x):
        kinds = (tf.reduce_sum, tf.reduce_prod, tf.reduce_mean, tf.reduce_max, tf.reduce_min)
        return (
            (x[0] @ normal(4, 2), tf.matmul(x[0], x[1], True), tf.matmul(x, x, adjoint_b=True)),
            (tf.einsum("btc,cd->bdt", x, normal(4, 2)), tf.nn.softmax(x), tf.nn.log_softmax(x)),
            [(kind(x), kind(x, [-1, 0], keepdims=True), kind(x, [])) for kind in kinds],
            (tf.reduce_any(x > 1, 1), tf.reduce_all(x > -1, 1), tf.math.reduce_euclidean_norm(x)),
            (tf.cumsum(x, 1), tf.cumsum(x, -1, exclusive=True, reverse=True)),
        )

    check_tf(build, *CUBES)


@pytest.mark.parametrize("padding", ["SAME", "VALID", [[0, 0], [1, 2], [0, 1], [0, 0]]], ids=str)
def test_convolutions_and_pools_on_unknown_sizes(padding):
    def build(x):
        strided = tf.nn.conv2d(x, normal(3, 2, 4, 6), [2, 3], padding)
        results = [
            strided,
            tf.nn.conv2d(x, normal(2, 2, 2, 6), 1, padding, dilations=2),
            tf.nn.depthwise_conv2d(x, normal(3, 3, 4, 2), [1, 2, 2, 1], padding),
            tf.nn.conv2d_transpose(strided, normal(3, 2, 4, 6), tf.shape(x), [2, 3], padding),
            tf.nn.max_pool2d(x, 3, 2, padding),
        ]
        if isinstance(padding, str):
            volume, steps = tf.stack([x, -x, x * x], 1), [1, 1, 2, 2, 1]
            results += [
                tf.nn.avg_pool2d(x, [3, 2], 2, padding),
                ops.MaxPoolV2(input=x, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding=padding),
                tf.nn.conv3d(volume, normal(2, 3, 2, 4, 2), steps, padding),
                tf.nn.conv3d_transpose(
                    tf.nn.avg_pool3d(volume, 2, steps, padding),
                    *(normal(2, 2, 2, 4, 4), tf.shape(volume), steps, padding),
                ),
                tf.nn.max_pool3d(volume, 2, steps, padding),
            ]
        return results

    check_tf(build, *IMAGES)


@pytest.mark.parametrize("options", [{}, {"is_training": False}, {"exponential_avg_factor": 0.25}])
def test_batch_normalisation(options):
    scale, offset, mean, variance = normal(4, 4) ** 2
    vectors = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}
    check_tf(lambda x: ops.FusedBatchNormV3(x=x, **vectors, **options)[:3], *IMAGES)


@pytest.mark.parametrize("options", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resize_conventions(options):
    def build(x):
        sizes = ([1, 3], [16, 4], tf.shape(x)[1:3] * 2, tf.shape(x)[1:3] * 2 - 1)
        kinds = (ops.ResizeBilinear, ops.ResizeNearestNeighbor)
        return [kind(images=x, size=size, **options) for kind in kinds for size in sizes]

    check_tf(build, *IMAGES)


@pytest.mark.parametrize("options", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
@pytest.mark.parametrize("shape", [[1, 14, 26, 1], [1, None, None, 1]], ids=["static", "dynamic"])
def test_nearest_picks_the_pixel_that_tensorflow_does_on_an_edge(options, shape):
    def build(x):
        sizes = [[size, size] for size in (22, 23, 41, 46, 47, 49, 82)]
        return [ops.ResizeNearestNeighbor(images=x, size=size, **options) for size in sizes]

    # OpenVINO divides by a constant by multiplying with its reciprocal, which rounds differently.
    skip = ["ir"] if None in shape else []
    check_tf(build, {"x": normal(1, 14, 26, 1)}, shapes={"x": shape}, skip=skip)


@pytest.mark.parametrize("options", [{}, {"method": "nearest"}, {"extrapolation_value": 7.0}])
def test_crop_and_resize(options):
    def build(x, boxes):
        images = tf.range(tf.shape(boxes)[0]) % tf.shape(x)[0]
        return [tf.image.crop_and_resize(x, boxes, images, s, **options) for s in ([3, 4], [1, 2])]

    boxes = np.float32([[0.1, 0.2, 0.8, 0.7], [0.9, 0.95, 0.3, 0], [-0.3, 0.41, 1.2, 1.4]])
    feeds = [{**feed, "boxes": boxes} for feed in IMAGES] + [{**IMAGES[0], "boxes": boxes[:0]}]
    check_tf(build, *feeds)
