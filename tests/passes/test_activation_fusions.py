from math import pi, sqrt

import pytest

from graphwright.ops import activations as act
from graphwright.ops import elementwise as ew
from graphwright.ops.reductions import ReduceMax, ReduceSum
from tests.support.rules import assert_becomes, assert_spared

X = ["n", "m"]


def erf(b, x, divisor=sqrt(2)):  # noqa: B008
    return b(act.Erf(), b.div(x, divisor))


def tanh_gate(b, x, cube, factor=0.044715):
    return b.add(b(act.Tanh(), b.mul(b.add(x, b.mul(cube, factor)), sqrt(2 / pi))), 1)


def nested_tanh_gelu(b, x):
    inner = b.mul(b.mul(x, 0.7978845608), b.add(1, b.mul(b.mul(x, 0.044715), x)))
    return b.mul(b.mul(x, 0.5), b.add(b(act.Tanh(), inner), 1))


def relu6_gate(b, x, shift=3):
    return b(act.Clamp(0.0, 6.0), b.add(x, shift))


def softmax(b, x, peak_axis=1, sum_axis=1):
    powers = b(ew.Exp(), b.sub(x, b.reduce(ReduceMax, x, [peak_axis], keep_dims=True)))
    return b.div(powers, b.reduce(ReduceSum, powers, [sum_axis], keep_dims=True))


def unshifted_softmax(b, x):
    powers = b(ew.Exp(), x)
    return b.div(powers, b.reduce(ReduceSum, powers, [1], keep_dims=True))


def with_gate_as_output(gate_of, finish):
    def build(b, x):
        gate = gate_of(b, x)
        return finish(b, x, gate), gate

    return build


SPELLINGS = [
    ("Gelu", lambda b, x: b.mul(b.mul(x, b.add(erf(b, x), 1)), 0.5)),
    ("Gelu", lambda b, x: b.mul(b.mul(0.5, x), b.add(1, b(act.Erf(), b.mul(x, sqrt(0.5)))))),
    ("Gelu", lambda b, x: b.mul(x, b.add(0.5, b.div(erf(b, x), 2)))),
    ("Gelu", lambda b, x: b.div(b.add(x, b.mul(erf(b, x), x)), 2)),
    ("Gelu", lambda b, x: b.mul(b.mul(x, 0.5), tanh_gate(b, x, b.apply(ew.Power(), x, 3)))),
    ("Gelu", lambda b, x: b.mul(x, b.mul(tanh_gate(b, x, b.mul(x, b.mul(x, x))), 0.5))),
    ("Gelu", nested_tanh_gelu),
    ("Gelu", lambda b, x: b.mul(b.mul(0.5, x), b.sub(1, erf(b, b(ew.Negative(), x))))),
    ("Swish", lambda b, x: b.mul(b(act.Sigmoid(), x), x)),
    ("Swish", lambda b, x: b.mul(x, b(act.Sigmoid(), b.mul(1.702, x)))),
    ("Swish", lambda b, x: b.div(x, b.add(b(ew.Exp(), b(ew.Negative(), x)), 1))),
    ("Sigmoid", lambda b, x: b.div(1, b.add(1, b(ew.Exp(), b.mul(x, -1))))),
    ("Mish", lambda b, x: b.mul(x, b(act.Tanh(), b(act.Softplus(), x)))),
    ("Mish", lambda b, x: b.mul(b(act.Tanh(), b(ew.Log(), b.add(b(ew.Exp(), x), 1))), x)),
    ("HardSwish", lambda b, x: b.div(b.mul(x, relu6_gate(b, x)), 6)),
    ("HardSwish", lambda b, x: b.mul(x, b.mul(relu6_gate(b, x), 1 / 6))),
    ("HardSwish", lambda b, x: b.mul(x, b(act.HardSigmoid(1 / 6, 0.5), x))),
    ("HardSwish", lambda b, x: b.mul(b.div(x, 6), b.minimum(b(act.Relu(), b.add(x, 3)), 6))),
    ("HardSigmoid", lambda b, x: b.div(relu6_gate(b, x), 6)),
    ("HardSigmoid", lambda b, x: b(act.Clamp(0.0, 1.0), b.add(b.mul(x, 0.2), 0.5))),
    ("Relu", lambda b, x: b.maximum(0, x)),
    ("Clamp", lambda b, x: b.maximum(b.minimum(x, 1), -0.5)),
    ("LeakyRelu", lambda b, x: b.maximum(b.mul(x, 0.1), x)),
    ("LeakyRelu", lambda b, x: b.select(b.less(x, 0), b.mul(x, 3), x)),
    (
        "LeakyRelu",
        lambda b, x: b.sub(b(act.Relu(), x), b.mul(b(act.Relu(), b(ew.Negative(), x)), 0.2)),
    ),
    ("Softmax", softmax),
]

NEAR_MISSES = [
    ("fuse-gelu", lambda b, x: b.mul(b.mul(x, b.add(erf(b, x, 1.4141), 1)), 0.5)),
    ("fuse-gelu", lambda b, x: b.mul(b.mul(x, b.add(erf(b, x), 1.001)), 0.5)),
    ("fuse-gelu", lambda b, x: b.mul(b.mul(b(ew.Abs(), x), b.add(erf(b, x), 1)), 0.5)),
    ("fuse-gelu", lambda b, x: b.mul(b.mul(x, 0.5), tanh_gate(b, x, b.mul(x, x)))),
    ("fuse-gelu", with_gate_as_output(erf, lambda b, x, g: b.mul(b.mul(x, b.add(g, 1)), 0.5))),
    ("fuse-swish", lambda b, x: b.mul(x, b(act.Sigmoid(), b.add(x, 1)))),
    ("fuse-swish", with_gate_as_output(lambda b, x: b(act.Sigmoid(), x), lambda b, *x: b.mul(*x))),
    ("fuse-sigmoid", lambda b, x: b.div(1, b.add(1.01, b(ew.Exp(), b.mul(x, -1))))),
    ("fuse-mish", lambda b, x: b.mul(x, b(act.Tanh(), b(act.Softplus(), b(ew.Abs(), x))))),
    ("fuse-hard-swish", lambda b, x: b.div(b.mul(x, relu6_gate(b, x, 2.9)), 6)),
    ("fuse-hard-swish", lambda b, x: b.mul(x, b(act.HardSigmoid(0.2, 0.5), x))),
    ("fuse-hard-sigmoid", lambda b, x: b.div(relu6_gate(b, x), 5)),
    ("fuse-clamps", lambda b, x: b.maximum(b.minimum(x, -1), 1)),
    ("fuse-leaky-relu", lambda b, x: b.maximum(b.mul(x, 2), x)),
    ("fuse-leaky-relu", lambda b, x: b.select(b.less(x, 1), b.mul(x, 0.1), x)),
    ("fuse-softmax", lambda b, x: softmax(b, x, peak_axis=0)),
    ("fuse-softmax", unshifted_softmax),
]


@pytest.mark.parametrize(("op", "build"), SPELLINGS)
def test_each_spelling_becomes_one_op(op, build):
    assert_becomes(op, build, X)


@pytest.mark.parametrize(("rule", "build"), NEAR_MISSES)
def test_a_near_miss_is_left_alone(rule, build):
    # OpenVINO itself takes 1.4141 for the square root of 2, which moves a small result by 6e-4.
    assert_spared(rule, build, X, runtime_tolerance=1e-3 if rule == "fuse-gelu" else 1e-4)


def test_nothing_is_fused_that_the_target_lacks():
    assert_spared("fuse-gelu", SPELLINGS[0][1], X, target=17)
    assert_becomes("Gelu", SPELLINGS[0][1], X, target=20)


def test_a_scale_that_follows_does_not_take_an_activations_own_constant():
    assert_becomes(
        "HardSwish Multiply", lambda b, x: b.mul(b.div(b.mul(x, relu6_gate(b, x)), 6), 0.7), X
    )
