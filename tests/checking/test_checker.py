"""The checking mode names rules that are wrong on purpose, and passes their sound neighbours."""

from math import inf

import pytest

from graphwright.graph import DType, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Tanh
from graphwright.ops.math import IsNaN
from graphwright.ops.softmax import Softmax
from graphwright.rewrite import rewrite, rule
from graphwright.rewrite.observers import observed
from tests.checking import WrongRewrite, checking_rewrites
from tests.support.models import floats
from tests.support.rules import built


@rule(ew.Add, ew.Multiply)
def reassociate(b, op, x, y):
    match x:
        case Tensor(inner, [z, c]) if inner == op and c.weight and y.weight:
            return b(op, z, b(op, c, y))
    return None


@rule("MatMul")
def distribute(b, op, x, w):
    if isinstance(x.op, ew.Subtract):
        return b.sub(*(b.matmul(term, w) for term in x.operands))
    return None


@rule(ew.Select)
def trust_softmax(b, op, test, zero, p):
    return p if isinstance(test.op, IsNaN) else None


@rule("Expand")
def skip_expand(b, op, x, shape):
    return x


@rule(ew.Maximum)
def assume_not_empty(b, op, size, one):
    return size


@rule(Tanh)
def in_place(b, op, x):
    return b.become(ew.Abs(), x)


def centred_product(offset):
    def build(b, x):
        return b.matmul(b.sub(x, b.constant([offset] * 4, DType.f32)), b.constant(floats(4, 3)))

    return build


def guarded_softmax(fill):
    def build(b, x):
        p = b(Softmax(1), b.select(b.less(x, 0), fill, b(Tanh(), x)))
        return b.select(b(IsNaN(), p), 0, p)

    return build


def shifts(first, second):
    return lambda b, x: b.add(b.add(x, first), second)


def scales(b, x):
    return b.mul(b.mul(x, 0.1), 70)


def in_a_loop(build):
    def step(body, index, x):
        return None, [build(body, x)], []

    return lambda b, x: b.loop(b.size(x, 0), None, [x], step)


def expanded(*shape):
    return lambda b, x: b.expand(x, shape)


def at_least_one(extra):
    return lambda b, x: b.maximum(b.add(b.size(x, 0), extra), 1)


CASES = {
    "a lost epsilon": (reassociate, shifts(1, 1e-8), shifts(0.3, 0.001)),
    "in a body": (reassociate, in_a_loop(shifts(1, 1e-8)), in_a_loop(shifts(3, -7))),
    "across a Floor": (reassociate, lambda b, x: b(ew.Floor(), scales(b, x)), scales),
    "a large term cancels": (distribute, centred_product(101325), centred_product(127.5)),
    "a needed NaN guard": (trust_softmax, guarded_softmax(-inf), guarded_softmax(-1e4)),
    "a wrong shape": (skip_expand, expanded(2, 4), expanded(1, 4)),
    "an empty input": (assume_not_empty, at_least_one(0), at_least_one(1)),
}


@pytest.mark.parametrize(("suspect", "wrong", "right"), CASES.values(), ids=CASES)
def test_a_rule_is_named_only_where_it_is_wrong(suspect, wrong, right):
    with checking_rewrites() as checker:
        rewrite(built(right, ["n", 4]).graph, [suspect])
        assert checker.checked[suspect.name] == 1
        with pytest.raises(WrongRewrite, match=f"^{suspect.name} changed a result"):
            rewrite(built(wrong, ["n", 4]).graph, [suspect])


def test_a_change_in_place():
    with checking_rewrites(), pytest.raises(WrongRewrite, match=r"^in-place"):
        rewrite(built(lambda b, x: b(Tanh(), x), [3]).graph, [in_place])


def test_a_pass():
    @observed("bypass")
    def bypass(graph):
        graph.replace(graph.outputs[0], graph.inputs[0])

    with checking_rewrites(), pytest.raises(WrongRewrite, match=r"^bypass"):
        bypass(built(lambda b, x: b(Tanh(), x), [3]).graph)
