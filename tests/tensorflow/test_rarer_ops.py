"""The long tail of numeric ops, each against TensorFlow."""

import numpy as np
import pytest
from tensorflow.python.framework import op_def_library, op_def_registry

import graphwright
from graphwright.errors import Unsupported
from tests.support.routes import check_routes, needs_opset
from tests.support.runtimes import openvino_runner, run_onnxruntime
from tests.support.tensorflow import applied, check_tf, graph_of, normal, run_graph, tf, trimmed, v1

ops = tf.raw_ops
IMAGES = [{"x": normal(*shape, 4)} for shape in ((1, 6, 8), (2, 10, 4))]
MATRICES = [{"x": normal(*shape)} for shape in ((2, 4, 6), (1, 5, 3))]


def test_functions_of_one_float():
    def build(x):
        anywhere = "Sin Cos Atan Sinh Cosh Asinh Expm1 Sign Softsign Selu Round Rint L2Loss"
        results = [applied(kind, x * 3) for kind in anywhere.split()]
        results += [applied(kind, x / 4) for kind in ("Tan", "Asin", "Acos", "Atanh", "Log1p")]
        return results + [applied(kind, x * x + 1) for kind in ("Acosh", "Reciprocal", "Inv")]

    check_tf(build, *MATRICES)


def test_halves_zeros_and_infinities():
    special = np.float32([0, -0.0, 0.5, -0.5, 1.5, 2.5, -7, np.inf, -np.inf, np.nan])

    def build(x, y):
        results = [applied(kind, y) for kind in ("Round", "IsNan", "IsInf", "IsFinite")]
        kinds = ("DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py", "Atan2", "ApproximateEqual")
        results += [applied(kind, x, tf.transpose(x)) for kind in kinds]
        results += [applied("TruncateDiv", x[2:7], x[2:7, :1] + 2.25), applied("ToBool", y[0])]
        return [*results, applied("ApproximateEqual", x, tf.transpose(x), tolerance=1.25)]

    check_tf(build, {"x": np.tile(special[:-1, None], [1, 9]), "y": special})


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
@needs_opset(18)
def test_integers(dtype):
    def build(x, y):
        kinds = ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "TruncateDiv", "RightShift")
        results = [applied(kind, x, y) for kind in kinds]
        results += [applied("Invert", x), applied("LeftShift", x, tf.minimum(y, 9))]
        return results + [applied(kind, x) for kind in ("Sign", "Round") if dtype != np.uint8]

    x, y = np.int32([7, -7, 100, -101, 0, 5]), np.int32([2, 2, -3, -2, 3, 70])
    check_tf(build, {"x": x.astype(dtype), "y": y.astype(dtype)})


def test_spaces_and_cross_products():
    def build(x, n):
        return applied("LinSpace", x[0, 0], x[1, 1], n), applied("Cross", x, x[::-1] + 1)

    check_tf(build, *({"x": normal(2, 3), "n": np.int32(n)} for n in (1, 2, 7)))


def test_ranking_with_ties():
    def build(x, k):
        x = tf.round(x)
        targets = tf.range(tf.shape(x)[1]) - 1
        return [
            applied("ArgMax", x, -1),
            applied("ArgMin", x, 1, output_type=tf.int32),
            applied("ArgMax", x > 0, 0),
            applied("TopKV2", x, k),
            applied("TopKV2", x, 2, index_type=tf.int64),
            applied("NthElement", x, k),
            applied("NthElement", x, 1, reverse=True),
            applied("InTopKV2", x[0], targets, k),
            applied("InTopK", x[0], targets, k=1),
            applied("LowerBound", tf.sort(x[0]), x[0]),
            applied("UpperBound", tf.sort(x[0]), x[0], out_type=tf.int64),
            applied("Bucketize", x, boundaries=[-1, 0, 0, 0.5]),
            applied("Bucketize", tf.cast(x, tf.int32), boundaries=[-0.5, 0.5, 1]),
            applied("InvertPermutation", tf.argsort(x[0, 0], stable=True)),
            applied("ListDiff", tf.cast(x[0, 0], tf.int32), [0, 2]),
            applied("ListDiff", x[0, 0], x[0, 0], out_idx=tf.int64),
        ]

    check_tf(build, *({**feed, "k": np.int32(k)} for k, feed in enumerate(MATRICES, 1)))


@needs_opset(18)
def test_scatters():
    def build(x, at):
        rows, once = tf.gather(x, at) + 1, tf.constant([[2, 1], [0, 3]])
        kinds = [f"TensorScatter{name}" for name in ("Add", "Sub", "Max", "Min")]
        return [
            [applied(kind, x, at[:, None], rows) for kind in kinds],
            applied("TensorScatterUpdate", x, once, [5.0, 6.0]),
            applied("ScatterNdNonAliasingAdd", x, once, [5.0, 6.0]),
            applied("ScatterNd", at[:, None], rows, tf.shape(x)),
            applied("ScatterNd", at[:, None], rows > 1, tf.shape(x)),
            applied("OneHot", at - 1, 2, 5.0, x[0, 0]),
            applied("OneHot", once, tf.shape(x)[0], True, False, axis=1),
            applied("DynamicPartition", rows, at, num_partitions=5),
            applied("DynamicPartition", x, tf.cast(x > 0, tf.int32), num_partitions=2),
            ops.DynamicStitch(indices=[[0, 1, 2], at, 1], data=[x[:3], rows, -x[0]]),
            ops.ParallelDynamicStitch(indices=[once], data=[x[:2, :2]]),
            applied("UnravelIndex", at * 5, tf.shape(x)),
            applied("UnravelIndex", at[0] + 7, [2, 3, 2]),
            applied("BroadcastArgs", tf.shape(x[:, :1]), [2, 1, 0]),
        ]

    feeds = [{"x": normal(n, 4), "at": np.int32(at)} for n, at in ((3, [2, 0, 2]), (5, [1, 3]))]
    check_tf(build, *feeds)


@needs_opset(18)
def test_bincounts():
    def build(x, size, weights):
        flat, none, ones = tf.reshape(x, [-1]), np.float32([]), np.int32([])
        return [
            applied("Bincount", flat, size, ones),
            applied("Bincount", x, size, tf.cast(x, tf.float32) / 3),
            applied("Bincount", flat, size, weights),
            applied("DenseBincount", x, size, none),
            applied("DenseBincount", x, size, tf.cast(x, tf.float32) / 3),
            applied("DenseBincount", flat, size, ones, binary_output=True),
        ]

    x = np.int32([[1, 1, 7], [0, 3, 1]])
    feeds = {"size": np.int32(4), "weights": normal(6)}, {"size": np.int32(9), "weights": normal(0)}
    check_tf(build, *({"x": x, **feed} for feed in feeds))


def test_blocks():
    def build(x, flags):
        batched = applied("SpaceToBatchND", x, [2, 3], [[1, 1], [2, -tf.shape(x)[2] % 3 + 1]])
        return [
            batched,
            applied("BatchToSpaceND", batched, [3, 2], [[1, 0], [0, 2]]),
            applied(
                "BatchToSpaceND", applied("SpaceToBatchND", x[0], [2], [[2, 0]]), [2], [[0, 1]]
            ),
            applied("SpaceToBatch", x, [[0, 2], [1, 1]], block_size=2),
            applied("BatchToSpace", tf.tile(x, [4, 1, 1, 1]), [[0, 1], [1, 1]], block_size=2),
            applied("SpaceToDepth", x, block_size=2),
            applied("DepthToSpace", tf.concat([x, -x], 3), block_size=2),
            applied("Roll", x, [1, -13, 2], [1, -2, 1]),
            applied("Roll", x, tf.shape(x)[0], 3),
            applied("Reverse", x, [False, True, False, True]),
            applied("Reverse", x, flags),
        ]

    check_tf(build, *({**feed, "flags": np.array([True, False, True, False])} for feed in IMAGES))


@pytest.mark.parametrize("feeds", [IMAGES[:1], IMAGES], ids=["static", "dynamic"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_dilated_convolution_in_blocks_becomes_one(feeds, padding):
    def build(x):
        def blocked(x, rates, kernel, convolve):
            op = lambda x, _, padding: convolve(x, normal(*kernel), padding)  # noqa: E731
            return tf.nn.with_space_to_batch(x, rates, padding, op, filter_shape=kernel)

        return [
            blocked(x, [2, 3], [3, 2, 4, 5], lambda x, w, p: tf.nn.conv2d(x, w, 1, p)),
            blocked(
                x, [2, 2], [2, 2, 4, 2], lambda x, w, p: tf.nn.depthwise_conv2d(x, w, [1] * 4, p)
            ),
            blocked(x[:, :, 0], [2], [3, 4, 2], lambda x, w, p: tf.nn.conv1d(x, w, 1, p)),
        ]

    counts = check_tf(build, *feeds)
    assert counts["Convolution"] + counts["GroupConvolution"] == 3
    assert not counts.keys() & {"SpaceToBatch", "BatchToSpace", "Pad"}


def test_other_convolutions_between_blocks():
    def build(x):
        batched = applied("SpaceToBatchND", x, [2, 2], [[2, 0], [0, 2]])

        def around(y, crops=((0, 0), (0, 0)), blocks=(2, 2)):
            return applied("BatchToSpaceND", y, blocks, crops)

        def conv(x, strides=1, padding="VALID"):
            return tf.nn.conv2d(x, normal(2, 2, 4, 3), strides, padding)

        return [
            around(conv(batched), [[0, 1], [1, 0]]),
            around(conv(batched), blocks=[4, 1]),
            around(conv(batched, strides=2)),
            around(conv(batched, padding="SAME")),
            around(conv(tf.transpose(batched, [0, 2, 1, 3]))),
        ]

    check_tf(build, *IMAGES)


def test_windows():
    def build(x):
        window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1]}
        patches = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, 2, 1, 1]}
        gradient = tf.concat([x, -x], 3)[:, ::2, ::2]
        return [
            applied("LRN", x),
            applied("LRN", x, depth_radius=1, bias=2.0, alpha=0.3, beta=0.75),
            applied("MaxPoolWithArgmax", x, **window, padding="SAME"),
            applied("MaxPoolWithArgmax", x, **window, padding="VALID", include_batch_in_index=True),
            [applied("ExtractImagePatches", x, **patches, padding=p) for p in ("SAME", "VALID")],
            applied(
                "DepthwiseConv2dNativeBackpropInput",
                *(tf.shape(x), normal(3, 2, 4, 2), gradient),
                strides=[1, 2, 2, 1],
                padding="SAME",
            ),
        ]

    check_tf(build, *IMAGES)


def test_resizing_with_wide_kernels():
    def build(x):
        size = [7, 5]
        for flags in ({}, {"align_corners": True}):
            yield [applied(kind, x, size, **flags) for kind in ("ResizeBicubic", "ResizeArea")]
        yield applied("ResizeBicubic", x, tf.shape(x)[2:], half_pixel_centers=True)
        yield applied("ScaleAndTranslate", x, size, [0.7, 1.3], [1.2, -0.4], antialias=False)
        cubics = "keyscubic", "mitchellcubic"
        for kernel in ("lanczos1", "lanczos5", "gaussian", "box", "triangle", *cubics):
            yield applied("ScaleAndTranslate", x, size, [0.7, 1.3], [0.1, 0], kernel_type=kernel)

    check_tf(lambda x: list(build(x)), *IMAGES)


def test_cross_entropies():
    def build(x):
        classes = tf.argmin(x[0, ::-1], 1)
        return [
            applied("SoftmaxCrossEntropyWithLogits", x[0], tf.nn.softmax(-x[0])),
            applied("SparseSoftmaxCrossEntropyWithLogits", x[0], classes),
        ]

    check_tf(build, *MATRICES)


def test_diagonals():
    def build(x, n):
        square = x[:, :3, :3]
        results = [applied("MatrixBandPart", x, *ends) for ends in ((-1, 0), (1, -1), (n, 2))]
        part = applied("MatrixDiagPart", x)
        results += [part, applied("MatrixSetDiag", x, -part), applied("MatrixDiag", x)]
        results += [
            applied("Diag", x[0]),
            applied("DiagPart", tf.reshape(x[0, :4, :1] * x[0, :4, 0], [2] * 4)),
        ]
        results += [applied("MatrixInverse", square, adjoint=flag) for flag in (False, True)]
        return [*results, applied("MatrixDeterminant", square)]

    check_tf(build, *({**feed, "n": np.int32(n)} for n, feed in enumerate(MATRICES, -1)))


@pytest.mark.parametrize("align", [None, "RIGHT_LEFT", "LEFT_RIGHT"])
def test_bands(align):
    def build(x):
        version, extra = ("V3", {"align": align}) if align else ("V2", {})
        for k in (1, [-2, 1], [-2, -1]):
            band = applied(f"MatrixDiagPart{version}", x, k, 9.0, **extra)
            vague = v1.placeholder_with_default(-band, None)  # or TensorFlow infers a wrong rank
            yield band, applied(f"MatrixSetDiag{version}", x, vague, k, **extra)
            for sizes in ((-1, -1), (tf.shape(x)[1], -1)):
                yield applied(f"MatrixDiag{version}", band, k, *sizes, 7.0, **extra)

    check_tf(lambda x: list(build(x)), *MATRICES)


def test_fake_quantisation():
    def build(x, top):
        ranges = (-1.0, 1.0), (0.3, 2.0), (-3.0, -0.5), (-0.7, top), (0.0, 0.0)
        lows, highs = [-1.0, 0.0, -0.2, -2.0], [1.0, 1.5, 3.0, 0.1]
        kernel = normal(2, 2, 4, 4)
        weights = applied(
            "FakeQuantWithMinMaxVarsPerChannel", kernel, lows, highs, narrow_range=True
        )
        return [
            applied("FakeQuantWithMinMaxArgs", x * 4),
            applied("FakeQuantWithMinMaxArgs", x, min=-1, max=1.5, narrow_range=True),
            applied("FakeQuantWithMinMaxArgs", x, min=-1, max=1, num_bits=3, narrow_range=True),
            [applied("FakeQuantWithMinMaxVars", x, *ends) for ends in ranges],
            [applied("FakeQuantWithMinMaxVars", x, *ends, num_bits=2) for ends in ranges],
            applied("FakeQuantWithMinMaxVarsPerChannel", x, lows, highs),
            tf.nn.conv2d(x, weights, 1, "SAME"),
        ]

    counts = check_tf(build, *({**feed, "top": np.float32(1.3)} for feed in IMAGES))
    assert counts["FakeQuantize"] >= 12


def test_colour():
    def build(x):
        return [
            applied("RGBToHSV", x),
            applied("HSVToRGB", x),
            [applied("AdjustHue", x * 255, turn) for turn in (0.3, -0.9)],
            [applied("AdjustSaturation", x, factor) for factor in (0.4, 3.0)],
            applied("AdjustContrastv2", x, 1.7),
        ]

    levels = np.stack(np.meshgrid(*[np.float32([0, 0.3, 0.55, 1])] * 3), -1)
    check_tf(build, {"x": levels}, {"x": np.abs(normal(1, 5, 2, 3)) % 1})


def parts(*values):
    return [(tf.math.real(z), tf.math.imag(z)) for z in values]


def test_complex_numbers():
    def build(x):
        z, w = tf.complex(x, x[::-1, ::-1] + 0.5), tf.complex(2.0, x[0])
        twisted = applied("ConjugateTranspose", z, [0, 2, 1])
        moved = tf.concat(tf.split(tf.pad(z, [[0, 0], [1, 0], [0, 0]])[:, :4], 2, 1)[::-1], 2)
        return [
            parts(z + w, z - 1j, z * w, z / w, -z, tf.exp(z), tf.math.conj(z), twisted, moved),
            parts(z @ twisted, tf.einsum("bij,ij->bj", z, w), tf.reduce_sum(z, 1), tf.square(z)),
            parts(tf.cast(x, tf.complex64) * w, tf.where(x > 0, z, w), tf.roll(z, 1, 1)),
            [tf.abs(z * 1e30), tf.abs(z * 0), tf.math.angle(z), tf.shape(z), tf.equal(z, z[:1])],
            [applied("Cast", z, DstT=tf.float32), applied("ConjugateTranspose", x, [2, 0, 1])],
        ]

    check_tf(build, *MATRICES)


@pytest.mark.parametrize("feeds", [IMAGES[:1], IMAGES], ids=["static", "dynamic"])
@needs_opset(18)
def test_fourier_transforms(feeds):
    def build(x):
        z = tf.complex(x, x * x)
        for suffix, lengths in (("", [4]), ("", [3]), ("2D", [3, 4]), ("3D", [5, 4, 3])):
            yield parts(*(applied(f"{kind}FFT{suffix}", z) for kind in ("", "I")))
            spectrum = applied(f"RFFT{suffix}", x, lengths)
            yield parts(spectrum), applied(f"IRFFT{suffix}", spectrum * 2, lengths)
        yield tf.signal.irfft(z), tf.signal.irfft2d(z), parts(tf.signal.rfft2d(x))

    check_tf(lambda x: list(build(x)), *feeds)


@needs_opset(18)
def test_a_spectrogram():
    def build(x):
        spectrum = tf.signal.stft(x, 12, 5)
        return tf.abs(spectrum), tf.signal.inverse_stft(spectrum, 12, 5)

    check_tf(build, {"x": normal(1, 40)}, {"x": normal(2, 53)})


def test_fused_ops():
    """They have no Python function."""

    def fused(kind, inputs, steps, **attributes):
        arguments = [tf.float32] * (len(inputs) - 2)
        attributes |= {"T": tf.float32, "fused_ops": steps.split(), "num_args": len(arguments)}
        if kind == "_FusedConv2D":
            attributes |= {"strides": [1, 2, 1, 1], "padding": "SAME", "TArgs": arguments}
            attributes["num_host_args"] = 0
        types = {attribute.name: attribute.type for attribute in op_def_registry.get(kind).attr}
        encoded = {
            name: op_def_library.value_to_attr_value(value, types[name], name)
            for name, value in attributes.items()
        }
        inputs = list(map(tf.convert_to_tensor, inputs))
        return v1.get_default_graph().create_op(kind, inputs, name="fused", attrs=encoded).outputs

    def build(x):
        kernel, bias = normal(3, 2, 4, 3), tf.constant(normal(3))
        norm = [bias, -bias, bias / 2, bias * bias]
        return [
            [
                fused("_FusedConv2D", [x, kernel, bias], f"BiasAdd {step}")
                for step in ("", "Relu", "Relu6", "Elu", "LeakyRelu")
            ],
            fused("_FusedConv2D", [x, kernel, *norm], "FusedBatchNorm Relu", epsilon=0.1),
            fused("_FusedMatMul", [x[0, 0], normal(4, 3), bias], "BiasAdd Relu"),
            fused(
                "_FusedMatMul",
                [x[0, 0], normal(3, 4), bias],
                "BiasAdd LeakyRelu",
                transpose_b=True,
                leakyrelu_alpha=0.5,
            ),
        ]

    check_tf(build, *IMAGES)


def test_random_numbers(tmp_path):
    def build(n):
        logits = tf.math.log([[0.25, 0.0, 0.75]])
        return [
            applied("RandomUniform", [n], dtype=tf.float32, seed=3, seed2=-4),
            applied("RandomUniformInt", [n], -2, 3, seed=5),
            applied("RandomUniformInt", [n], -2, n // 1000),
            applied("RandomStandardNormal", [n], dtype=tf.float32),
            applied("Multinomial", logits, n),
            applied("Multinomial", logits, 4000, output_dtype=tf.int32, seed=1),
        ]

    graph, outputs = graph_of(build, [{"n": np.int32(4000)}])
    ((feeds, wanted),) = run_graph(graph, outputs, [{"n": np.int32(4000)}])
    for name in ("model.xml", "model.onnx"):
        graphwright.convert(trimmed(graph, outputs), tmp_path / name)
    in_openvino = openvino_runner(tmp_path / "model.xml")(feeds)
    for got in (in_openvino, run_onnxruntime(str(tmp_path / "model.onnx"), feeds)):
        for name, want in wanted.items():
            assert (got[name].shape, got[name].dtype) == (want.shape, want.dtype)
            moments = [(x.mean(), x.std()) for x in (got[name], want)]
            np.testing.assert_allclose(*moments, atol=0.2 * want.std())
            assert want.dtype.kind == "f" or set(got[name].flat) == set(want.flat)
    for name in outputs[:2]:  # with a seed, these are TensorFlow's very numbers
        np.testing.assert_array_equal(in_openvino[name], wanted[name])


@needs_opset(18)
def test_a_complex_input_or_output_has_an_axis_for_its_parts():
    z = (normal(2, 4) + 1j * normal(4)).astype(np.complex64)
    graph, outputs = graph_of(lambda z: [tf.signal.fft(z), z], [{"z": z}, {"z": z[:1]}])
    ((feeds, wanted),) = run_graph(graph, outputs, [{"z": z}])

    def paired(arrays):
        return {name: np.stack([x.real, x.imag], -1) for name, x in arrays.items()}

    check_routes(trimmed(graph, outputs), [(paired(feeds), paired(wanted))])
    assert "'z:0', 'y0:0', 'y1:0'" in graphwright.load(trimmed(graph, outputs)).notes[-1]


def test_complex_numbers_that_cannot_be_split_are_refused(tmp_path):
    graph, outputs = graph_of(lambda x: tf.abs(tf.sqrt(tf.complex(x, x))), MATRICES)
    for name in ("model.xml", "model.onnx"):
        with pytest.raises(Unsupported, match=r"Sqrt.*complex numbers"):
            graphwright.convert(trimmed(graph, outputs), tmp_path / name)


def test_what_only_keeps_house_goes_away():
    def build(x):
        array = ops.TensorArrayV3(size=1, dtype=tf.float32)
        with tf.control_dependencies([ops.TensorArrayCloseV3(handle=array.handle)]):
            return tf.identity_n([tf.abs(x), -x])

    assert check_tf(build, *MATRICES).total() == 2
