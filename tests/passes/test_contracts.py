"""A rule may assume of an op only what its class declares."""

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

import numpy as np
import pytest

import graphwright
import graphwright.ops
from graphwright.graph import Constant, Op, Parameter, Result
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import PRelu
from graphwright.ops.composite import Composite
from graphwright.ops.sampling import DeformConv
from graphwright.ops.shape import Reshape
from graphwright.passes import fuse, simplify
from graphwright.pipeline import stages
from tests.passes.test_simplify import CASES, X
from tests.support.models import floats
from tests.support.rules import assert_becomes, built


def core_ops():
    modules = [m.name for m in walk_packages(graphwright.ops.__path__, "graphwright.ops.")]
    return [
        kind
        for name in modules
        for kind in vars(import_module(name)).values()
        if isinstance(kind, type) and Op in kind.__mro__ and kind.__module__ == name
    ]


@cache
def undeclared(kind):
    return type(f"My{kind.__name__}", (kind,), {})


def test_no_rule_has_an_undeclared_subclass_as_its_root():
    rules = [*simplify.RULES, *fuse.RULES]
    for kind in core_ops():
        if not kind.dialect:
            tried = [rule for rule in rules if rule.is_for(undeclared(kind))]
            assert all({Op, Composite} & set(rule.roots) for rule in tried), kind


def test_only_these_of_our_ops_borrow_code_without_its_contract():
    borrowers = [
        kind
        for kind in core_ops()
        if any(Op in base.__mro__ and not issubclass(kind, base) for base in kind.__mro__)
    ]
    assert set(borrowers) == {DeformConv, PRelu}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_a_pattern_of_undeclared_subclasses_is_left_alone(case):
    model = built(case[2], X)
    for node in model.graph.nodes:
        if not isinstance(node.op, Constant | Parameter | Result):
            node.op = undeclared(type(node.op))(*node.op.field_values())
    assert set(stages.optimise(model, None, ["share-sizes"])) <= {"fold-constants"}


class Lopsided(ew.Add):
    def evaluate(self, x, y):
        return x + 2 * y + 1


class ColumnMajor(Reshape):
    def evaluate(self, x, target):
        return x.reshape(target, order="F")


@pytest.mark.parametrize(
    "build",
    [
        lambda b, x: b(Lopsided(), x, b.constant(0, x.dtype)),
        lambda b, x: b.sub(b(Lopsided(), x, b.mul(x, x)), b(Lopsided(), b.mul(x, x), x)),
        lambda b, x: b(Lopsided(), b.shape_of(x), b.shape_of(x)),
        lambda b, x: b.reshape(b(ColumnMajor(), x, b.vector([2, -1])), [-1]),
        lambda b, x: b(ColumnMajor(), b.concat([b.shape_of(x)] * 2, 0), b.vector([2, 2])),
    ],
)
def test_a_subclass_with_another_meaning_keeps_it(build):
    source, feeds = built(build, ["n", 6]), {"x0": floats(4, 6)}
    wanted = graphwright.evaluate(source, feeds)["y0"]
    np.testing.assert_array_equal(
        graphwright.evaluate(graphwright.optimize(source), feeds)["y0"], wanted
    )


def test_a_subclass_that_conforms_is_optimised():
    class Cube(ew.Unary, Composite, conforms=True):
        def function(x):
            return x**3

        def decompose(self, b, x):
            return b.mul(x, b.mul(x, x))

    assert_becomes(
        "Cube", lambda b, x: b.transpose(b(Cube(), b.transpose(x, [2, 0, 1])), [1, 2, 0]), X
    )


def test_the_input_of_prelu_keeps_its_expand():
    def build(b, x):
        return b(PRelu(), b.expand(x, [2, 3, 4]), b.constant(floats(3, 1)))

    assert_becomes("Expand PRelu", build, [2, 1, 4])
