"""Signed zeros, NaNs, ties, scalars and empty inputs, on every route."""

import numpy as np
import pytest

from tests.formats.paddle.programs import op, pdmodel, variable
from tests.support.routes import check_routes

pytestmark = pytest.mark.filterwarnings("ignore:No ccache found")

ROWS = np.float32([[0, -0.0, 2, -1], [-3, 1, 1, -3], [4, 2, 4, 0]])


def check(function, folder, *inputs):
    import paddle

    runs = []
    for x in inputs:
        results = paddle.utils.flatten(function(paddle.to_tensor(x)))
        runs.append(({"x": x}, {f"fetch_name_{i}": y.numpy() for i, y in enumerate(results)}))
    specs = [paddle.static.InputSpec([None, 4], inputs[0].dtype.name, "x")]
    paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), str(folder / "model"))
    check_routes(folder, runs, skip=["onnx-other-opset"])


def test_signed_zeros_and_nans(tmp_path):
    import paddle
    from paddle.nn import functional

    def edges(x):
        low, roots = x - 9, x.sqrt()
        return (
            [paddle.atan2(y, low) for y in (x, -x, (-x).flip(1))],
            [paddle.atan2(x, y) for y in (x, -x)],
            [paddle.copysign(low, y) for y in (x, -x)],
            [functional.softshrink(roots), functional.thresholded_relu(roots)],
            paddle.floor_divide(low, x),
        )

    check(edges, tmp_path, ROWS)


def test_a_computed_size_of_zero_copies_no_dim(tmp_path):
    import paddle

    def pairs(x):
        found = paddle.masked_select(x, x > 3)
        rows, count = paddle.shape(x)[0], paddle.shape(found)[0]
        products = found.reshape([-1, 1, 1]) * x
        fed = (x > 3).astype("int64").sum()
        return [products.reshape([rows, n, 2, 2]).sum(1) for n in (count, fed)]

    check(pairs, tmp_path, ROWS, ROWS - 2)


def test_mixed_searches_certain_classes_and_mirrored_transforms(tmp_path):
    import paddle
    from paddle import fft
    from paddle.nn import functional

    def edges(x):
        chances = functional.one_hot(x.argmax(1), 4)
        entropy = {"use_softmax": False, "reduction": "none"}
        norms = "backward", "ortho", "forward"
        return (
            [paddle.bucketize(x / 2, paddle.arange(-1, 2), right=side) for side in (False, True)],
            functional.cross_entropy(chances, chances, soft_label=True, **entropy),
            functional.cross_entropy(chances, x.argmin(1), **entropy),
            [fft.ifft(x, norm=norm).imag() for norm in norms],
            [fft.hfft(paddle.complex(x, x.flip(1)), norm=norm) for norm in norms],
        )

    check(edges, tmp_path, ROWS)


def test_same_padding_rounds_up_where_the_stride_is_above_the_kernel(tmp_path):
    from paddle.nn import functional

    def pooled(x):
        """The last window is all padding, and its value is not defined."""
        y = functional.max_pool2d(x.reshape([-1, 1, 1, 4]), 1, 2, "SAME", ceil_mode=True)
        return y.clip(min=-9)

    check(pooled, tmp_path, ROWS)


def test_medians_and_modes(tmp_path):
    import paddle

    def middles(x):
        untied = x * 8 + paddle.arange(4, dtype="float32")
        return (
            [paddle.median(x), paddle.median(x, keepdim=True), paddle.median(x, 0, True)],
            [paddle.median(x.sqrt(), 1), paddle.median(untied.astype("int64"), 0, mode="min")],
            paddle.median((untied + 2).sqrt(), -1, True, mode="min"),
            [paddle.mode(x), paddle.mode(x.astype("int64"), 0, True)],
            [f(x.sum()) for f in (paddle.median, paddle.mode, paddle.argsort)],
            paddle.kthvalue(x.sum(), 1),
        )

    check(middles, tmp_path, ROWS, ROWS[:1], ROWS[1:])


def test_a_negative_power_of_an_integer(tmp_path):
    import paddle

    def whole(x):
        return [paddle.pow(x, x.flip(1))]

    check(whole, tmp_path, ROWS.astype(np.int64))


def test_integer_means_and_counts_of_paddle_2(tmp_path):
    """The numbers are from Paddle 2.6.2."""
    variables = [variable("x", [2], "int64"), variable("i", [-1], "int64")]
    ops = [
        op(
            "put_along_axis",
            {"Input": "x", "Index": "i", "Value": "i"},
            {"Result": "means"},
            Axis=0,
            Reduce=b"mean",
        ),
        op("bincount", {"X": "i"}, "counts", minlength=3),
    ]
    path, x = tmp_path / "model.pdmodel", np.int64([-3, 0])
    path.write_bytes(pdmodel(variables, ops, ["x", "i"], ["means", "counts"]))
    runs = [
        ({"x": x, "i": np.int64([0])}, {"means": np.int64([-1, 0]), "counts": np.int64([1, 0, 0])}),
        ({"x": x, "i": np.int64([])}, {"counts": np.int64([])}),
    ]
    check_routes(path, runs, skip=["onnx-other-opset"])
