"""Normalisations, attention, and what folds into convolutions and matrix products."""

from functools import partial
from math import inf

import numpy as np
import pytest

from graphwright.graph import DType
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Relu, Tanh
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.math import IsNaN
from graphwright.ops.matmul import Gemm
from graphwright.ops.normalization import BatchNorm, InstanceNorm
from graphwright.ops.pooling import AveragePool, MaxPool
from graphwright.ops.reductions import ReduceMean
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.windows import Window
from tests.support.models import floats
from tests.support.rules import assert_becomes, assert_spared, optimised

ROWS, IMAGE, HEADS = ["n", "m", 4], ["n", 4, 5, 6], ["n", 2, "m", 4]
LOWEST = float(np.finfo(np.float32).min)


def weights(b, *shape, seed=0):
    return b.constant(floats(*shape, seed=seed))


def mean(b, x, *axes):
    return b.reduce(ReduceMean, x, axes or [-1], keep_dims=True)


def torch_norm(b, x, variance_axis=-1, leak=False):
    centred = b.sub(x, mean(b, x))
    variance = mean(b, b.apply(ew.Power(), centred, 2), variance_axis)
    normalised = b.div(centred, b(ew.Sqrt(), b.add(variance, 1e-5)))
    y = b.add(b.mul(normalised, weights(b, 4)), weights(b, 4, seed=1))
    return (y, centred) if leak else y


def keras_norm(b, x):
    centre = mean(b, x)
    centred = b.sub(x, centre)
    spread = b.apply(ew.Power(), b.add(mean(b, b.mul(centred, centred)), 1e-3), -0.5)
    gain = b.mul(spread, weights(b, 4))
    return b.add(b.mul(x, gain), b.sub(weights(b, 4, seed=1), b.mul(centre, gain)))


def moments_norm(b, x, axes=(-1,)):
    centred = b.sub(x, mean(b, x, *axes))
    variance = mean(b, b.mul(centred, centred), *axes)
    return b.mul(centred, b.div(1, b(ew.Sqrt(), b.add(1e-2, variance))))


def shifted_moments_norm(b, x):
    centred = b.sub(x, mean(b, x))
    drift = mean(b, centred)
    variance = b(Relu(), b.sub(mean(b, b.mul(centred, centred)), b.mul(drift, drift)))
    gain = b.div(weights(b, 4), b(ew.Sqrt(), b.add(variance, 1e-3)))
    return b.add(b.mul(centred, gain), weights(b, 4, seed=1))


def rms_norm(b, x, axis=-1):
    root = b(ew.Sqrt(), b.add(mean(b, b.apply(ew.Power(), x, 2), axis), 1e-6))
    return b.mul(weights(b, 4), b.mul(x, b.div(1, root)))


def group_norm(b, x, rows=0):
    grouped = b.reshape(x, [rows, 2, -1], special_zero=True)
    y = b(InstanceNorm(1e-5), grouped, b.constant([1, 1], DType.f32), b.constant([0, 0], DType.f32))
    return b.reshape(y, b.shape_of(x))


@pytest.mark.parametrize("build", [torch_norm, keras_norm, shifted_moments_norm])
def test_layer_norm(build):
    assert_becomes("LayerNorm", build, ROWS, target=17)
    assert_becomes("MVN Multiply Add", build, ROWS)


def test_other_norms():
    assert_becomes("MVN", moments_norm, ROWS)
    assert_becomes("MVN", partial(moments_norm, axes=(2, 3)), IMAGE)
    assert_becomes("RMSNorm", rms_norm, ROWS, by="fold-affine-into-norm")
    assert_becomes("GroupNorm", group_norm, IMAGE)


def test_near_misses_of_norms():
    assert_spared("fuse-mean-variance-norm", partial(torch_norm, variance_axis=1), ROWS)
    assert_spared("fuse-mean-variance-norm", partial(torch_norm, leak=True), ROWS)
    assert_spared("fuse-layer-norm", partial(moments_norm, axes=(1,)), ROWS, target=17)
    assert_spared("fuse-rms-norm", partial(rms_norm, axis=1), ROWS)
    assert_spared("fuse-group-norm", partial(group_norm, rows=1), IMAGE)


def attention(b, q, k, v, fill=None, additive=False, guard=False, axis=3, leak=False):
    """The first query sees no key at all."""
    scores = b.div(b.matmul(b.mul(q, 0.7), b.transpose(k, [0, 1, 3, 2])), 2)
    if fill is not None:
        visible = b.less(b.range(0, b.size(k, 2)), b.unsqueeze(b.range(0, b.size(q, 2)), 1))
        low = b.constant(fill, DType.f32)
        masked = b.add(scores, b.select(visible, 0, low)), b.select(visible, scores, low)
        scores = masked[not additive]
    p = b(Softmax(axis), scores)
    y = b.matmul(b.select(b(IsNaN(), p), 0, p) if guard else p, v)
    return (y, p) if leak else y


@pytest.mark.parametrize("guard", [False, True])
@pytest.mark.parametrize(
    ("fill", "additive"),
    [(None, False), (-inf, False), (-inf, True), (LOWEST, False), (-1e4, True)],
)
def test_attention_keeps_what_a_fully_masked_row_yields(fill, additive, guard):
    def build(b, *inputs):  # bounded, so that the scores cannot overflow
        bounded = (b(Tanh(), x) for x in inputs)
        return attention(b, *bounded, fill=fill, additive=additive, guard=guard)

    model, trace = optimised(build, HEADS, HEADS, HEADS)
    assert not {"MatMul", "Softmax", "Transpose"} & model.op_counts().keys()
    assert ("drop-nan-guard" in trace) == (guard and fill != -inf)


def test_attention_with_a_cache_and_grouped_heads():
    def build(b, q, past, new):
        keys = b.concat([past, new], 2)
        repeated = b.expand(b.unsqueeze(keys, 2), [1, 1, 2, 1, 1])
        keys = b.reshape(repeated, [0, 4, b.size(keys, 2), 4], special_zero=True)
        return attention(b, q, keys, keys)

    assert "fuse-attention" in optimised(build, ["n", 4, "m", 4], ["n", 2, "k", 4], HEADS)[1]


@pytest.mark.parametrize("change", [{"axis": 2}, {"leak": True}, {"fill": -1e4}])
def test_near_misses_of_attention(change):
    assert_spared("fuse-attention", partial(attention, **change), HEADS, HEADS, HEADS)


def conv(b, x, pad=0, groups=1):
    window = Window.of(2, before=[pad] * 2, after=[pad] * 2)
    return b(Conv(window, groups), x, weights(b, 4, 4 // groups, 3, 3), weights(b, 4))


def batch_norm(b, x):
    return b(BatchNorm(1e-3), x, *(b.constant(np.abs(floats(4, seed=s))) for s in range(4)))


def ring(b, x, value=0, amounts=(0, 0, 1, 1)):
    return b.pad(x, amounts, amounts, value)


def pool(kind, **attributes):
    return kind((3, 3), Window.of(2, before=[attributes.pop("pad", 0)] * 2), **attributes)


def flattened_gemm(b, x):
    rows = b.reshape(x, [-1, 4], special_zero=True)
    y = b(Gemm(transpose_b=True), rows, weights(b, 3, 4), weights(b, 3))
    return b.reshape(y, [b.sizes(x, 0, 2), 3])


def scaled_heads(b, x):
    y = b.add(b.matmul(x, weights(b, 4, 6)), weights(b, 6))
    return b.mul(b.transpose(b.reshape(y, [0, 0, 2, 3], special_zero=True), [0, 2, 1, 3]), 0.3)


@pytest.mark.parametrize(
    ("ops", "build", "shape"),
    [
        ("Conv", lambda b, x: batch_norm(b, conv(b, x, pad=1)), IMAGE),
        ("Conv", lambda b, x: b.sub(b.div(conv(b, x, groups=2), weights(b, 4, 1, 1)), 2), IMAGE),
        ("Conv", lambda b, x: conv(b, b.mul(x, weights(b, 4, 1, 1)), pad=1, groups=2), IMAGE),
        ("Conv", lambda b, x: conv(b, b.div(b.sub(x, weights(b, 4, 1, 1)), 3), groups=4), IMAGE),
        ("Conv", lambda b, x: conv(b, ring(b, x), pad=1), IMAGE),
        (
            "ConvTranspose",
            lambda b, x: batch_norm(b, b(ConvTranspose(Window.of(2)), x, weights(b, 4, 4, 2, 2))),
            IMAGE,
        ),
        ("AveragePool", lambda b, x: b(pool(AveragePool), ring(b, x)), IMAGE),
        ("Relu MaxPool", lambda b, x: b(pool(MaxPool), ring(b, b(Relu(), x))), IMAGE),
        ("Gemm", lambda b, x: batch_norm(b, b(Gemm(), x, weights(b, 4, 4))), ["n", 4]),
        (
            "MatMul",
            lambda b, x: b.mul(b.matmul(b.mul(x, 2), weights(b, 4, 3)), weights(b, 3)),
            ROWS,
        ),
        ("MatMul", lambda b, x: b.matmul(x, b.transpose(x, [0, 2, 1])), ROWS),
        ("MatMul Add", flattened_gemm, ROWS),
        ("Squeeze Relu", lambda b, x: b(Relu(), b.squeeze(b.transpose(x, [1, 0]), 0)), ["n", 1]),
    ],
)
def test_what_folds_into_a_layer(ops, build, shape):
    assert_becomes(ops, build, shape)


def test_without_an_attention_op_its_scale_goes_into_the_weights():
    assert_becomes("MatMul Add Reshape Transpose", scaled_heads, ROWS, target=17)
    assert_spared("fold-scale-past-reshapes", scaled_heads, ROWS)


def shared_output(b, x):
    y = conv(b, x)
    return batch_norm(b, y), y


@pytest.mark.parametrize(
    ("rule", "build"),
    [
        ("fold-batch-norm", shared_output),
        ("fold-scale-into-layer", lambda b, x: b.mul(conv(b, x), weights(b, 4))),
        ("fold-shift-into-bias", lambda b, x: b.add(conv(b, x), weights(b, 4))),
        ("fold-input-scale", lambda b, x: conv(b, b.mul(x, weights(b, 6)))),
        ("fold-input-shift", lambda b, x: conv(b, b.sub(x, 1), pad=1)),
        ("fold-padding-into-convolution", lambda b, x: conv(b, ring(b, x, value=1))),
        ("fold-padding-into-convolution", lambda b, x: conv(b, ring(b, x, amounts=(1, 0, 1, 1)))),
        ("fold-padding-into-pool", lambda b, x: b(pool(MaxPool), ring(b, x))),
        ("fold-padding-into-pool", lambda b, x: b(pool(AveragePool, pad=1), ring(b, x))),
        (
            "fold-transpose-into-product",
            lambda b, x: b.matmul(b.move_axis(x, 1, 3), weights(b, 4, 2)),
        ),
        (
            "unflatten-product",
            lambda b, x: b.reshape(b.matmul(b.reshape(x, [-1, 8]), weights(b, 8, 2)), [-1]),
        ),
    ],
)
def test_what_must_not_fold(rule, build):
    assert_spared(rule, build, IMAGE)
