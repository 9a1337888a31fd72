"""Every simplification, bound and answer is held against plain integers."""

import operator
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphwright import dims
from graphwright.dims import Requirement, SymbolTable

TABLE = SymbolTable()
N, M, K = TABLE.named("n"), TABLE.named("m", low=1), TABLE.named("k", high=4)
POINTS = [
    dict(zip("nmk", p, strict=True)) for p in product([0, 1, 2, 3, 7, 12], [1, 2, 5], [0, 1, 4])
]


class Undefined(Exception):
    """The formula has no meaning at this point."""


def sizes_broadcast(a, b):
    if a != b and 1 not in (a, b):
        raise Undefined
    return b if a == 1 else a


def as_size(dim):
    return dims.maximum(dim, 0)


FUNCTIONS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (dims.floordiv, operator.floordiv),
    (dims.ceildiv, lambda a, b: -(-a // b)),
    (dims.mod, operator.mod),
    (dims.minimum, min),
    (dims.maximum, max),
    (
        lambda a, b: dims.broadcast(as_size(a), as_size(b)),
        lambda a, b: sizes_broadcast(max(a, 0), max(b, 0)),
    ),
    (lambda a, b: dims.nonzero_or(as_size(a), as_size(b)), lambda a, b: max(a, 0) or max(b, 0)),
]
trees = st.recursive(
    st.sampled_from("nmk") | st.integers(-4, 8),
    lambda inner: st.tuples(st.sampled_from(FUNCTIONS), inner, inner),
    max_leaves=7,
)


def fold(tree, side, leaves):
    if not isinstance(tree, tuple):
        return leaves.get(tree, tree)
    functions, left, right = tree
    return functions[side](fold(left, side, leaves), fold(right, side, leaves))


def samples(tree):
    """The dim, each point where the tree is defined, and its value there."""
    found = []
    for point in POINTS:
        try:
            found.append((point, fold(tree, 1, point)))
        except (Undefined, ZeroDivisionError):
            continue
    return (fold(tree, 0, {"n": N, "m": M, "k": K}) if found else 0), found


def at(dim, point):
    return dims.substitute(dim, {s: point[s.name] for s in dims.symbols_of(dim)})


@settings(max_examples=600)
@given(trees)
def test_simplified_forms_their_text_and_their_bounds_are_true(tree):
    dim, found = samples(tree)
    text = compile(str(dim), "dim", "eval")
    for point, value in found:
        assert at(dim, point) == value
        assert eval(text, {}, point) == value
        assert dims.lowest(dim) <= value <= dims.highest(dim)


@settings(max_examples=300)
@given(trees, trees)
def test_a_yes_or_a_no_is_true_everywhere(left, right):
    (a, a_found), (b, b_found) = samples(left), samples(right)
    pairs = [(x, y) for p, x in a_found for q, y in b_found if p is q]
    questions = {dims.equal: operator.eq, dims.at_most: operator.le, dims.less: operator.lt}
    for question, truth in questions.items():
        answer = question(a, b)
        assert answer is None or all(truth(x, y) == answer for x, y in pairs)


@settings(max_examples=150)
@given(trees, st.sampled_from(["==", ">="]), trees)
def test_the_consequences_of_a_requirement_lose_no_valid_point(left, relation, right):
    (a, a_found), (b, b_found) = samples(left), samples(right)
    requirement = Requirement(a, relation, b)
    holds = operator.eq if relation == "==" else operator.ge
    valid = [p for p, x in a_found for q, y in b_found if p is q and holds(x, y)]
    for symbol, stand_in in requirement.consequences().items() if valid else ():
        for point in valid:
            assert at(stand_in, point) == point[symbol.name]
            assert dims.lowest(stand_in) <= point[symbol.name] <= dims.highest(stand_in)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ((N + M) * (N - M), N * N - M * M),
        (dims.floordiv(N * M * 6, M * 3), N * 2),
        (dims.floordiv(N * M + M * 2, N + 2), M),
        (dims.floordiv(dims.floordiv(N + 1, 2) + 1, 2), dims.floordiv(N + 3, 4)),
        (dims.mod(N * 8 + 3, 4), 3),
        (dims.minimum(N, N + M), N),
        (dims.maximum(dims.minimum(N, 512), N), N),
        (dims.broadcast(N, dims.minimum(N, 512)), N),
        (dims.broadcast(N, dims.broadcast(M, N)), dims.broadcast(M, N)),
        (dims.nonzero_or(M, 7), M),
    ],
)
def test_equal_formulas_are_one_object(one, other):
    assert one is other


def test_what_may_go_either_way_is_unknown():
    assert dims.equal(N, M) is None
    assert dims.at_least(N, 1) is None
    assert dims.equal(dims.broadcast(N, M), N) is None
    assert dims.at_most(dims.floordiv(N, 2), N) is True
    assert dims.less(K, 5) is True


def test_a_size_from_data_keeps_its_symbolic_bound():
    count = TABLE.fresh("n", 0, N * M)
    assert dims.at_most(count, N * M) is True
    assert dims.at_most(count, N) is None


def test_requirements_are_solved_for_input_symbols():
    table = SymbolTable()
    past, new, total = map(table.named, ["past", "new", "total"])
    assert Requirement(total, "==", past + new).consequences() == {total.symbol: past + new}
    (narrowed,) = Requirement(dims.floordiv(new, 5), ">=", 80).consequences().values()
    assert dims.lowest(narrowed) == 400
    (narrowed,) = Requirement(512, ">=", new).consequences().values()
    assert dims.highest(narrowed) == 512


def test_every_label_gets_an_identifier_of_its_own():
    table = SymbolTable()
    labels = ["batch size", "batch_size", "lambda", "min", "2x", "a+b", "序列", "长度"]
    names = [str(table.named(label)) for label in labels]
    assert len(set(names)) == len(labels)
    assert all(eval(name, {}, {name: 3}) == 3 for name in names)
    assert table.named("batch size").symbol.label == "batch size"
