"""The driver, folding and lazy weights."""

import numpy as np
import pytest

import graphwright
from graphwright.graph import DType, recipes, weights
from graphwright.graph.weights import ArrayWeight
from graphwright.ops.activations import Relu, Tanh
from graphwright.ops.elementwise import Abs
from graphwright.rewrite import rewrite, rule
from tests.checking import unchecked
from tests.support.models import floats, ints, onnx_model
from tests.support.rules import built


def test_the_text_form():
    model = built(lambda b, x: b(Relu(), b.concat([x, b.mul(x, 2)], 0)), ["n", 3])
    assert str(model).splitlines() == [
        "graph(x0: f32[n, 3]):",
        "  %3: f32[n, 3] = Multiply(x0, 2.0)",
        "  %4: f32[2 * n, 3] = Concat<axis=0>(x0, %3)",
        "  y0: f32[2 * n, 3] = Relu(%4)",
        "  return y0",
    ]


def test_names_move_to_the_tensor_that_holds_their_values():
    model = onnx_model("""(float[n,3] x) => (float[n,3] y) {
        a = Tanh(x)
        b = Tanh(x)
        turned = Transpose(b)
        back = Transpose(turned)
        y = Mul(a, back)
    }""")
    loaded = graphwright.load(model)
    text = str(loaded)
    optimised = graphwright.optimize(loaded)
    assert optimised.tensor("a").names == ["a", "b", "back"]
    assert "turned" not in optimised.tensors()
    assert str(loaded) == text


def test_random_nodes_are_neither_merged_nor_folded():
    model = onnx_model("""() => (float[4] y) {
        a = RandomNormal<shape=[4]>()
        b = RandomNormal<shape=[4]>()
        y = Sub(a, b)
    }""")
    optimised = graphwright.optimize(graphwright.load(model))
    assert sum(optimised.op_counts().values()) >= 3
    assert graphwright.evaluate(optimised, {})["y"].any()


def test_rules_that_undo_each_other_are_named():
    @rule(Tanh)
    def there(b, op, x):
        return b(Abs(), x)

    @rule(Abs)
    def back_again(b, op, x):
        return b(Tanh(), x)

    with unchecked(), pytest.raises(graphwright.GraphwrightError, match="back-again, there"):
        rewrite(built(lambda b, x: b(Tanh(), x), [3]).graph, [there, back_again])


def test_nothing_recurses_over_the_depth_of_a_graph(tmp_path):
    def chain(b, x):
        for _ in range(1500):
            x = b(Tanh(), b.add(x, 1))
        return x

    model = graphwright.optimize(built(chain, [3]))
    graphwright.save(model, tmp_path / "out.xml")
    assert graphwright.load(tmp_path / "out.xml").op_counts() == {"Tanh": 1500, "Add": 1500}


def test_every_input_of_a_wide_node_can_be_replaced():
    def wide(b, x):
        return b.concat([b.mul(b.add(x, index % 50), 1) for index in range(100)], 0)

    model = built(wide, [1])
    optimised = graphwright.optimize(model)
    assert optimised.op_counts() == {"Add": 49, "Concat": 1}
    feeds = {"x0": floats(1)}
    np.testing.assert_array_equal(
        *(graphwright.evaluate(m, feeds)["y0"] for m in (model, optimised))
    )


@pytest.mark.parametrize(("side", "folded"), [(1000, True), (1100, False)])
def test_a_fold_may_not_grow_past_its_limit(side, folded):
    text = "(float[1] x) => (float[?,?] y) { big = Expand(row, shape)\ny = MatMul(big, big) }"
    model = graphwright.load(onnx_model(text, row=floats(side), shape=ints(side, side)))
    assert (not graphwright.optimize(model).op_counts()) == folded


def test_weights_are_not_dequantised_by_folding():
    text = """(float[n,4] x) => (float[n,4] y) {
        wide = Cast<to=1>(codes)
        w = Mul(wide, scale)
        y = MatMul(x, w)
    }"""
    source = onnx_model(text, codes=np.arange(16, dtype=np.int8).reshape(4, 4), scale=floats(4))
    assert graphwright.optimize(graphwright.load(source)).tensor("codes").dtype is DType.i8


def test_a_large_fold_is_lazy_and_right():
    w, scale = floats(300, 40, 7), floats(7, 1, 1)
    text = """() => (float[2,42000] y) {
        turned = Transpose<perm=[2,0,1]>(w)
        scaled = Mul(turned, scale)
        flipped = Gather(scaled, order)
        y = Reshape(flipped, flat)
    }"""
    source = onnx_model(text, w=w, scale=scale, order=np.arange(7)[::-1], flat=ints(2, -1))
    weight = graphwright.optimize(graphwright.load(source)).tensor("y").weight
    assert weight.cost == 3
    np.testing.assert_array_equal(
        weight.array(), (w.transpose(2, 0, 1) * scale)[::-1].reshape(2, -1)
    )


@pytest.mark.parametrize("perm", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
def test_a_recipe_yields_the_same_bytes_in_small_blocks(monkeypatch, perm):
    monkeypatch.setattr(recipes, "BLOCK_BYTES", 64)
    monkeypatch.setattr(recipes.Recipe, "band_bytes", 64)
    monkeypatch.setattr(recipes.Transposed, "band_bytes", 128)
    x, row = floats(5, 9, 11), floats((5, 9, 11)[perm[2]])
    turned = recipes.Transposed(ArrayWeight(x), perm)
    weight = recipes.Mapped(DType.f32, np.add, "add", turned, ArrayWeight(row))
    blocks = [bytes(block) for block in weight.blocks()]
    assert max(map(len, blocks)) <= 64
    assert b"".join(blocks) == (x.transpose(perm) + row).tobytes()


@pytest.mark.parametrize("dtype", [DType.i4, DType.u4, DType.u2, DType.f4e2m1])
def test_packed_weights_can_be_read_from_any_element(tmp_path, dtype):
    values = (np.arange(37) * 7 % 4).astype(dtype.numpy)
    (tmp_path / "w").write_bytes(b"x" + b"".join(ArrayWeight(values).blocks()))
    weight = weights.FileWeight(dtype, (37,), weights.WeightFile(tmp_path / "w"), 1)
    assert weight.elements(3, 30).tolist() == values[3:30].tolist()
    assert weight == ArrayWeight(values)
