"""Each case: the rule, the ops that are left, a graph that it fires on, and a near miss."""

import pytest

from graphwright.graph import DType
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Relu, Tanh
from graphwright.ops.reductions import ReduceSum
from tests.support.rules import assert_becomes, assert_spared, optimised

X = ["n", "m", 6]


def heads(b, x):
    return b(Relu(), b.reshape(x, [0, 0, 2, 3], special_zero=True))


def swap_through_merge(b, x, last=(3, 2)):
    flat = b.reshape(heads(b, x), [b.mul(b.size(x, 0), b.size(x, 1)), 2, 3])
    return b.reshape(b.transpose(flat, [0, 2, 1]), [b.sizes(x, 0, 2), *last])


def two_runs(b, x, second):
    return b.add(b.slice(x, 2, 0, 3), b.slice(x, 2, *second))


def joined(b, x):
    return b.concat([b(Relu(), x), b(Tanh(), x)], 2)


def stacked(b, x):
    return b.stack([b(Relu(), x), b(Tanh(), x)], 0)


def ones_like(b, x):
    return b.full(b.shape_of(x), 1, DType.f32)


def position_test(b, x, bound):
    return b.select(b.less(b.range(0, b.size(x, 1)), bound), 0, b.gather(x, 0, axis=2))


CASES = [
    (
        "drop-same-shape",
        "",
        lambda b, x: b.reshape(x, b.shape_of(x)),
        lambda b, x: b.reshape(x, b.gather(b.shape_of(x), [1, 0, 2])),
    ),
    (
        "merge-reshapes",
        "Reshape",
        lambda b, x: b.reshape(b.unsqueeze(x, 0), [-1, 3], special_zero=True),
        lambda b, x: b.reshape(b.transpose(x, [1, 0, 2]), [-1, 3], special_zero=True),
    ),
    (
        "constant-reshape-target",
        "Reshape",
        lambda b, x: b.reshape(x, [b.size(x, 0), b.size(x, 1), 2, 3]),
        lambda b, x: b.reshape(x, [b.size(x, 0), b.mul(b.size(x, 1), 6)]),  # -1 fails on no rows
    ),
    (
        "merge-transposes",
        "",
        lambda b, x: b.transpose(b.transpose(x, [1, 2, 0]), [2, 0, 1]),
        lambda b, x: b.transpose(x, [1, 0, 2]),
    ),
    (
        "transpose-without-reshapes",
        "Reshape Relu Transpose",
        swap_through_merge,
        lambda b, x: swap_through_merge(b, x, (2, 3)),
    ),
    (
        "expand-as-reshape",
        "Unsqueeze",
        lambda b, x: b.expand(x, [1, 1, 1, 6]),
        lambda b, x: b.expand(x, [2, 1, 1, 6]),
    ),
    (
        "drop-reduction-of-one",
        "",
        lambda b, x: b.reduce(ReduceSum, b.unsqueeze(x, 1), [1]),
        lambda b, x: b.reduce(ReduceSum, x, [0]),
    ),
    (
        "reshape-into-reduction",
        "ReduceSum",
        lambda b, x: b.unsqueeze(b.reduce(ReduceSum, x, [1]), 1),
        lambda b, x: b.unsqueeze(b.reduce(ReduceSum, x, [1]), 2),
    ),
    (
        "drop-whole-slice",
        "",
        lambda b, x: b.slice(x, 1, 0, b.size(x, 1)),
        lambda b, x: b.slice(x, 1, None, None, -1),
    ),
    (
        "merge-slices",
        "Slice",
        lambda b, x: b.slice(b.slice(x, 1, 1, None), 2, None, None, 2),
        lambda b, x: b.slice(b.slice(x, 2, 1, None), 2, None, None, 2),
    ),
    (
        "constant-slice-stop",
        "Slice",
        lambda b, x: b.slice(x, 1, 1, b.size(x, 1)),
        lambda b, x: b.slice(x, 1, 1, b.size(x, 0)),
    ),
    (
        "slices-as-split",
        "Split Add",
        lambda b, x: two_runs(b, x, (3, None)),
        lambda b, x: two_runs(b, x, (2, 5)),
    ),
    (
        "slice-of-concat",
        "Tanh",
        lambda b, x: b.slice(joined(b, x), 2, 6, None),
        lambda b, x: b.slice(joined(b, x), 2, 5, 11),
    ),
    (
        "simplify-concat",
        "",
        lambda b, x: b.concat([*b.split(x, 2, 2), b.slice(x, 2, 0, 0)], 2),
        lambda b, x: b.concat(b.split(x, 2, 2)[::-1], 2),
    ),
    (
        "simplify-split",
        "Relu",
        lambda b, x: b.split(joined(b, x), 2, 2)[0],
        lambda b, x: b.split(joined(b, x), 2, [5, 7])[0],
    ),
    (
        "drop-gather-in-order",
        "",
        lambda b, x: b.gather(x, b.range(0, b.size(x, 1)), 1),
        lambda b, x: b.gather(x, b.range(0, b.size(x, 0)), 1),
    ),
    (
        "gather-of-stack",
        "Tanh",
        lambda b, x: b.gather(stacked(b, x), 1),
        lambda b, x: b.gather(stacked(b, x), 0, axis=3),
    ),
    (
        "drop-empty-padding",
        "",
        lambda b, x: b.pad(x, [0, 0, 0], [0, 0, 0]),
        lambda b, x: b.pad(x, [0, 0, 1], [0, 0, -1]),
    ),
    (
        "drop-neutral-operand",
        "",
        lambda b, x: b.sub(b.mul(ones_like(b, x), x), 0),
        lambda b, x: b.sub(0, b.mul(x, b.constant([[[[1]]], [[[1]]]], DType.f32))),
    ),
    (
        "drop-double-negation",
        "",
        lambda b, x: b(ew.Negative(), b(ew.Negative(), x)),
        lambda b, x: b(ew.Not(), b.less(b(ew.Sqrt(), x), 1)),
    ),
    (
        "swap-negated-select",
        "Equal Select",
        lambda b, x: b.select(b(ew.Not(), b.equal(x, 1)), x, 2),
        lambda b, x: b.select(b.equal(x, 1), x, 2),
    ),
    (
        "decide-comparison",
        "Gather",
        lambda b, x: position_test(b, x, 0),
        lambda b, x: position_test(b, x, 1),
    ),
    (
        "drop-cast",
        "",
        lambda b, x: b.cast(b.cast(x, DType.f64), DType.f32),
        lambda b, x: b.cast(b.cast(x, DType.i32), DType.f32),
    ),
    (
        "absorb-inverse",
        "Tanh Subtract",
        lambda b, x: b.add(b(ew.Negative(), b(Tanh(), x)), x),
        lambda b, x: b.sub(b(ew.Negative(), b(Tanh(), x)), x),
    ),
    (
        "merge-scales",
        "Multiply",
        lambda b, x: b.div(b.mul(3, x), 7),
        lambda b, x: b.div(7, b.mul(3, x)),
    ),
    (
        "merge-shifts",
        "Add",
        lambda b, x: b.sub(b.add(3, x), 7),
        lambda b, x: b.sub(b.add(x, 2048), 2047),
    ),
    (
        "drop-implied-expand",
        "ReduceSum Add",
        lambda b, x: b.add(x, b.expand(b.reduce(ReduceSum, x, [0]), b.shape_of(x))),
        lambda b, x: b.add(x, b.expand(x, [2, 1, 1, 1])),
    ),
    (
        "expand-last",
        "Tanh Expand",
        lambda b, x: b(Tanh(), b.expand(x, [2, 1, 1, 1])),
        lambda b, x: b.mul(x, b.expand(x, [2, 1, 1, 1])),
    ),
    (
        "merge-expands",
        "Expand",
        lambda b, x: b.expand(b.expand(x, [2, 1, 1, 1]), [3, 2, 1, 1, 1]),
        lambda b, x: b.expand(b.expand(x, [2, 1, 1, 1]), [3, 1, 1, 1, 1]),
    ),
]


@pytest.mark.parametrize(("rule", "ops", "firing", "near_miss"), CASES, ids=[c[0] for c in CASES])
def test_rule(rule, ops, firing, near_miss):
    assert_becomes(ops, firing, X, by=rule)
    assert_spared(rule, near_miss, X)


def test_each_size_is_computed_once_from_the_earliest_tensor():
    def build(b, x):
        later = b(Tanh(), b.transpose(x, [1, 0, 2]))
        counts = [b.mul(b.size(y, 0), b.size(y, 1)) for y in (x, later)]
        return [b.full([count, width], 1, DType.f32) for width, count in enumerate(counts, 1)]

    model, _ = optimised(build, X)
    assert model.op_counts() == {"ShapeOf": 1, "Gather": 2, "Multiply": 1, "Concat": 2, "Expand": 2}


def test_equal_nodes_merge_whichever_way_round_their_operands_are():
    def build(b, x):
        y = b(Tanh(), x)
        return b.sub(b.mul(x, y), b(Relu(), b.mul(b(Tanh(), x), x)))

    assert_becomes("Tanh Multiply Relu Subtract", build, X)
