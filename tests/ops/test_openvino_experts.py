"""The spelling of a mixture of experts that OpenVINO has kernels for."""

import numpy as np

from graphwright.graph import DType, Fact, Model
from graphwright.ops.activations import Swish
from graphwright.ops.builder import Builder
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.sorting import TopK
from tests.support.workarounds import check_workaround, converted

NAME = "tile-tokens-for-experts"
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32) / 4


def mixture(others=0.0):
    """`others` is the weight of an expert that was not chosen."""
    b = Builder()
    x = b.input("x", Fact(DType.f32, [b.graph.symbols.named("tokens", 1), 16]))
    scores = b.matmul(x, b.constant(floats(16, 4)))
    shares, chosen = b.node(TopK(1), scores, b.vector([2])).outputs
    gate, up = (b.matmul(x, b.constant(floats(4, 32, 16)), transpose_b=True) for _ in range(2))
    hidden = b.mul(b(Swish(), gate), up)
    results = b.matmul(hidden, b.constant(floats(4, 16, 32)), transpose_b=True)
    weights = b(ScatterElements(1), b.full([b.size(x, 0), 4], others, DType.f32), chosen, shares)
    weighted = b.mul(results, b.unsqueeze(b.transpose(weights, (1, 0)), 2))
    b.output("y", b(ReduceSum((0,)), weighted))
    return Model(b.graph)


def test_tokens_are_tiled():
    check_workaround(NAME, mixture(), {"x": floats(1, 16)}, {"x": floats(7, 16)})


def test_not_if_every_expert_counts(tmp_path):
    assert NAME not in converted(mixture(others=0.25), tmp_path / "out.xml")
