"""A small model stays small: formulas are not expanded, and folds share one budget."""

import tracemalloc
from math import prod

import numpy as np
import pytest

import graphwright
from graphwright import dims
from graphwright.dims import SymbolTable, bounds
from graphwright.graph import Fact, Model
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.support.checked import CheckedComposite
from graphwright.passes import fold_budget
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, run_onnxruntime


def symbols(count):
    table = SymbolTable()
    return [table.named(f"n{index}", 0, 9) for index in range(count)]


def test_a_product_of_many_sums_is_exact_without_being_expanded():
    sizes = symbols(30)
    product = prod(size + 1 for size in sizes)
    values = {size.symbol: index % 3 for index, size in enumerate(sizes)}
    assert product.complexity < 2000
    assert dims.substitute(product, values) == 6**10
    assert (dims.lowest(product), dims.highest(product)) == (1, 10**30)
    assert eval(str(prod(size + 1 for size in sizes[:9])), {f"n{i}": 2 for i in range(9)}) == 3**9


def test_a_long_division_gives_up():
    sizes = symbols(12)
    assert dims.exact_quotient(prod([sizes[-1]] * 30), dims.total(sizes)) is None


def test_a_chain_of_equal_dims_ends_at_one_symbol():
    inputs = ", ".join(f"float[2, n{i}] x{i}" for i in range(300))
    names = ", ".join(f"x{i}" for i in reversed(range(300)))
    model = graphwright.load(onnx_model(f"({inputs}) => (y) {{ y = Concat<axis=0>({names}) }}"))
    assert len({tensor.shape for tensor in model.graph.inputs}) == 1


def stored_bytes(model):
    return sum(t.weight.nbytes for n in model.graph.walk() for t in n.outputs if t.weight)


def test_a_constant_that_keeps_doubling_is_left_to_the_runtime():
    steps = " ".join(f"u{i} = Neg(t{i}) t{i + 1} = Concat<axis=0>(t{i}, u{i})" for i in range(12))
    text = f"""(float[1] x) => (y) {{
        t0 = ConstantOfShape<value=float[1]{{1}}>(size) {steps} y = Add(x, t12) }}"""
    model = graphwright.optimize(graphwright.load(onnx_model(text, size=ints(2**18))))
    assert 1 << 20 < stored_bytes(model) <= fold_budget.GROWTH + (1 << 20)


def test_many_small_folds_share_the_budget(monkeypatch, tmp_path):
    monkeypatch.setattr(fold_budget, "GROWTH", 1 << 20)
    fills = (f"c{i} = ConstantOfShape<value=float[1]{{{i + 2}}}>(size)" for i in range(40))
    sums = (f"s{i} = Mul(x, c{i}) t{i} = Sin(s{i})" for i in range(40))
    total = ", ".join(f"t{i}" for i in range(40))
    text = f"(float[1] x) => (y) {{ {' '.join([*fills, *sums])} y = Sum({total}) }}"
    source, feeds = onnx_model(text, size=ints(2**15)), {"x": floats(1)}
    graphwright.convert(source, out := tmp_path / "out.onnx")
    assert out.stat().st_size < 1.1 * (1 << 20)
    assert_same(run_onnxruntime(str(out), feeds), run_onnxruntime(source, feeds))


@pytest.mark.parametrize(
    ("op", "shapes", "kind"),
    [
        ("Conv(a, b)", [(1, 1, 1000, 1000), (1, 1, 500, 500)], "Conv"),
        ("MaxPool<kernel_shape=[500,500]>(a)", [(1, 1, 1000, 1000), (1,)], "MaxPool"),
    ],
)
def test_a_fold_that_takes_too_much_work_is_left_to_the_runtime(op, shapes, kind):
    text = f"""(float[1] x) => (y) {{
        a = ConstantOfShape<value=float[1]{{1}}>(first)
        b = ConstantOfShape<value=float[1]{{2}}>(second) c = {op} y = Add(x, c) }}"""
    source = onnx_model(text, first=ints(*shapes[0]), second=ints(*shapes[1]))
    assert kind in graphwright.optimize(graphwright.load(source)).op_counts()


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("suffix", ["xml", "onnx"])
def test_an_empty_result_takes_no_memory_for_its_other_dims(suffix, optimize, tmp_path):
    text = "(int64[0] x) => (y) { y = OneHot(x, depth, values) }"
    source = onnx_model(text, depth=np.int64(2**25), values=floats(2))
    tracemalloc.start()
    try:
        graphwright.convert(source, out := tmp_path / f"out.{suffix}", optimize=optimize)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()
    assert graphwright.load(out).graph.outputs[0].shape == (0, 2**25)


class LastBelow(CheckedComposite):
    """A scalar from a scalar, through a step of any size."""

    def infer(self, ctx, stop):
        return Fact(stop.dtype, [])

    def decompose(self, b, stop):
        return b.reduce(ReduceMax, b.range(0, stop), [0])


class Nested(Composite):
    infer = LastBelow.infer

    def decompose(self, b, stop):
        return b(LastBelow(), stop)


@pytest.mark.parametrize("kind", [LastBelow, Nested])
def test_a_small_result_of_large_steps_is_left_to_folding_and_its_budget(kind, monkeypatch):
    b = Builder()
    assert b(kind(), b.constant(1000)).fact.ints == (999,)
    b.output("y", y := b(kind(), b.constant(2**21)))
    assert y.fact.ints is None
    assert graphwright.optimize(Model(b.graph)).graph.outputs[0].fact.ints == (2**21 - 1,)
    monkeypatch.setattr(fold_budget, "WORK", 2**20)
    assert graphwright.optimize(Model(b.graph)).graph.outputs[0].fact.ints is None


def test_nested_recipes_compute_their_sources_once(monkeypatch, tmp_path):
    steps = " ".join(f"u{i} = Neg(t{i}) t{i + 1} = Concat<axis=0>(u{i}, tail)" for i in range(4))
    source = onnx_model(
        f"(float[1] x) => (y) {{ {steps} y = Add(x, t4) }}", t0=floats(1 << 21), tail=floats(4)
    )
    model = graphwright.optimize(graphwright.load(source))
    (weight,) = (t.weight for n in model.graph.nodes for t in n.outputs if t.weight)
    calls, concatenate = [], np.concatenate
    monkeypatch.setattr(np, "concatenate", lambda *given: calls.append(1) or concatenate(*given))
    assert sum(chunk.size for chunk in weight.chunks()) == (1 << 21) + 16
    assert len(calls) == 4


def test_the_search_for_a_bound_is_shallower_for_a_larger_formula():
    table = SymbolTable()
    a, b, c, d, e, f, g, h, i, j = (table.named(f"n{index}") for index in range(10))
    half = dims.floordiv(d, 2)
    pairs = dims.broadcast(dims.ceildiv(d, 2), half, dims.minimum(g, half), dims.minimum(j, half))
    sizes = dims.broadcast(a, e, h), dims.broadcast(c, f, i), pairs
    gap = b * prod(map(dims.nonzero_or, (a, c, d), sizes)) - 2 * b * prod(sizes)
    bounds._least.cache_clear()
    assert dims.equal(gap, 0) is None
    assert bounds._least.cache_info().misses < 2000
