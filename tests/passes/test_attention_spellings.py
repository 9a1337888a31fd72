"""Attention with sinks, with its batch and heads merged, or with several masks."""

from functools import partial
from math import inf

import onnx
import pytest

import graphwright
from graphwright.formats.ir.writer import IrTarget
from graphwright.graph import DType
from graphwright.ops.activations import Tanh
from graphwright.ops.attention import without_nan
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.softmax import Softmax
from graphwright.passes.legalise import legalise
from tests.passes.test_layer_fusions import HEADS, LOWEST, weights
from tests.support.models import floats
from tests.support.rules import assert_spared, built, optimised
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

INPUTS = [HEADS] * 3


def causal(b, q):
    places = b.range(0, b.size(q, 2))
    return b.less(places, b.add(b.unsqueeze(places, 1), 1))


def bias(b, q, low=LOWEST):
    return b.select(causal(b, q), 0, b.constant(low, DType.f32))


def with_sinks(b, q, k, v, shape=(1, 2, 1, 1), shift=3, kept=(0, -1), masked=True):
    scores = b.matmul(q, k, transpose_b=True)
    column = b.expand(weights(b, *shape), [b.sizes(q, 0, 3), 1])
    logits = b.concat([b.add(scores, bias(b, q)) if masked else scores, column], 3)
    if shift:
        logits = b.sub(logits, b.reduce(ReduceMax, logits, [shift], keep_dims=True))
    return b.matmul(b.slice(b(Softmax(3), logits), 3, *kept), v)


def merged(b, q, k, v, floor=LOWEST, order=(0, 1), axis=2):
    """It adds a bias of the keys at rank 3, and a mask at rank 4."""
    leading, length = [b.size(q, axis) for axis in order], b.size(q, 2)
    rows = b.mul(b.size(q, 0), 2)
    q3, k3, v3 = (b.reshape(b(Tanh(), x), [rows, length, 4]) for x in (q, k, v))
    of_keys = b.reshape(b(Tanh(), b.gather(k, 0, 3)), [rows, 1, length])
    scores = b.add(b.mul(b.matmul(q3, k3, transpose_b=True), 0.5), of_keys)
    logits = b.add(b.reshape(scores, [*leading, length, length]), bias(b, q, -inf))
    logits = b.reshape(b.maximum(logits, floor), [rows, length, length])
    return b.reshape(b.matmul(b(Softmax(axis), logits), v3), b.shape_of(q))


def filled_after_a_bias(b, q, k, v):
    q, k = b(Tanh(), q), b(Tanh(), k)
    scores = b.add(b.matmul(q, k, transpose_b=True), b.unsqueeze(b.gather(k, 0, 3), 2))
    return b.matmul(b(Softmax(3), b.select(causal(b, q), scores, LOWEST)), v)


def scaled_after_a_mask(b, q, k, v, factor=0.25):
    scores = b.add(b.mul(b.matmul(q, k, transpose_b=True), 0.5), weights(b, 2, 1, 1))
    return b.matmul(b(Softmax(3), b.mul(b.add(scores, bias(b, q, -3.0)), factor)), v)


@pytest.mark.parametrize(
    "build",
    [
        with_sinks,
        partial(with_sinks, shape=(2, 1, 1), shift=None, masked=False),
        merged,
        filled_after_a_bias,
        scaled_after_a_mask,
    ],
)
def test_what_becomes_attention_at_rank_4(build):
    model, _ = optimised(build, *INPUTS)
    assert not {"MatMul", "Softmax"} & model.op_counts().keys()
    assert model.graph.outputs[0].op.kind == "ScaledDotProductAttention"


@pytest.mark.parametrize(
    ("rule", "build"),
    [
        ("fuse-attention", partial(with_sinks, kept=(1, None))),
        ("fuse-attention", partial(with_sinks, shift=2)),
        ("fuse-attention", partial(with_sinks, shape=(1, 1, 1, 1))),
        ("fuse-attention", partial(merged, floor=-1.0)),
        ("fuse-attention", partial(scaled_after_a_mask, factor=-0.5)),
        ("unmerge-heads", partial(merged, order=(1, 0))),
        ("unmerge-heads", partial(merged, axis=1)),
    ],
)
def test_near_misses(rule, build):
    assert_spared(rule, build, *INPUTS)


def test_sinks_with_queries_that_the_batch_shares():
    def build(b, q, k, v):
        column = b.expand(weights(b, 1, 2, 1, 1), [b.sizes(k, 0, 2), b.size(q, 2), 1])
        logits = b.concat([b.matmul(q, k, transpose_b=True), column], 3)
        return b.matmul(b.slice(b(Softmax(3), logits), 3, 0, -1), v)

    assert_spared("fuse-attention", build, (1, 2, "k", 4), HEADS, HEADS)


def test_masks_overflow_before_they_are_scaled():
    """A row that both masks hide is infinite, and so the guard makes it zeros."""

    def build(b, q, k, v):
        hidden = b.select(b.less(b.gather(q, [0], 3), 0), LOWEST, b.constant(0, DType.f32))
        scores = b.add(b.add(b.matmul(q, k, transpose_b=True), hidden), hidden)
        return b.matmul(without_nan(b, b(Softmax(3), b.mul(scores, 0.25))), v)

    assert "fuse-attention" in optimised(build, *INPUTS)[1]


def test_sinks_are_read_back_and_need_a_newer_release(tmp_path):
    graphwright.save(optimised(with_sinks, *INPUTS)[0], first := tmp_path / "first.xml")
    done = graphwright.convert(first, path := tmp_path / "second.xml")
    assert done.needs == "OpenVINO 2026.0"
    feeds = {f"x{n}": floats(2, 2, 5, 4, seed=n) for n in range(3)}
    expected = graphwright.evaluate(built(with_sinks, *INPUTS), feeds)
    assert_same(openvino_runner(path)(feeds), expected, 1e-4)

    model = graphwright.load(path)
    legalise(model.graph, IrTarget(release="2025.0").is_legal, ())
    assert "Softmax" in model.op_counts()
    graphwright.save(model, spelled := tmp_path / "spelled.onnx")
    assert_same(run_onnxruntime(onnx.load(spelled), feeds), expected, 1e-4)
