"""Rotary embeddings are fused from any spelling, and OpenVINO runs each as one kernel."""

from itertools import product

import numpy as np
import pytest

import graphwright
from graphwright.ops.elementwise import Negative
from tests.kv_cache.support import kernels
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import onnx_counts, written_onnx
from tests.support.rules import assert_becomes, assert_spared, built
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround

X, TABLE = ["n", 3, "m", 8], ["n", 1, "m", 8]
INPUTS = X, TABLE, TABLE


def rotation(b, x, turned, cos, sin):
    return b.add(b.mul(x, cos), b.mul(turned, sin))


def halves(b, x, cos, sin):
    first, second = b.split(x, -1, 2)
    return rotation(b, x, b.concat([b(Negative(), second), first], -1), cos, sin)


def sliced_halves(b, x, cos, sin):
    turned = b.concat([b.mul(-1, b.slice(x, 3, -4, None)), b.slice(x, 3, 0, 4)], 3)
    return b.add(b.mul(sin, turned), b.mul(cos, x))


def by_members(b, x, cos, sin, sizes=(4, 4)):
    p, q, *rest = b.split(x, 3, sizes)
    cos, sin = (b.slice(table, 3, 0, sizes[0]) for table in (cos, sin))
    first, second = b.sub(b.mul(p, cos), b.mul(q, sin)), b.add(b.mul(p, sin), b.mul(q, cos))
    return b.concat([first, second, *rest], 3)


def partial_by_members(b, *inputs):
    return by_members(b, *inputs, (3, 3, 2))


def _stacked(b, even, odd):
    return b.reshape(b.stack([b(Negative(), odd), even], 4), [0, 0, 0, 8], special_zero=True)


def strided_pairs(b, x, cos, sin):
    turned = _stacked(b, b.slice(x, 3, 0, None, 2), b.slice(x, 3, 1, None, 2))
    return rotation(b, x, turned, cos, sin)


def unbound_pairs(b, x, cos, sin):
    pairs = b.reshape(x, [0, 0, 0, 4, 2], special_zero=True)
    return rotation(b, x, _stacked(b, b.gather(pairs, 0, 4), b.gather(pairs, 1, 4)), cos, sin)


def partial(b, x, cos, sin):
    head = halves(b, *(b.slice(y, 3, 0, 6) for y in (x, cos, sin)))
    return b.concat([head, b.slice(x, 3, 6, None)], 3)


SPELLINGS = [
    *(halves, sliced_halves, by_members, strided_pairs, unbound_pairs),
    *(partial, partial_by_members),
]


def check_kernel(source, path, *all_feeds):
    """Also where the IR is converted again."""
    again = path.with_stem("again")
    graphwright.convert(source, path)
    graphwright.convert(path, again)
    for xml in (path, again):
        assert kernels(xml).count("RoPE") == 1
        runner = openvino_runner(xml)
        for feeds in all_feeds:
            wanted, given = (
                run_onnxruntime(source, feeds),
                {name: x.copy() for name, x in feeds.items()},
            )
            assert_same(runner(given), wanted)
            assert_same(given, feeds, 0)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gets_the_kernel(spelling, is_transposed, tmp_path):
    def build(b, x, cos, sin):
        doubled = b.add(x, x)
        heads = b.transpose(doubled, (0, 2, 1, 3)) if is_transposed else doubled
        y = spelling(b, heads, cos, sin)
        return y, b.add(doubled, b.transpose(y, (0, 2, 1, 3)) if is_transposed else y)

    shapes = ["n", "m", 3, 8] if is_transposed else X, TABLE, TABLE
    all_feeds = [
        {
            f"x{index}": floats(*({"n": n, "m": m}.get(d, d) for d in shape), seed=index)
            for index, shape in enumerate(shapes)
        }
        for n, m in [(2, 5), (1, 1), (2, 0)]
    ]
    graphwright.save(built(build, *shapes), tmp_path / "m.onnx")
    check_kernel(tmp_path / "m.onnx", tmp_path / "m.xml", *all_feeds)


@pytest.mark.parametrize(
    ("x", "table"), [(X, ["m", 8]), (["n", "m", 3, 8], ["m", 1, 8]), (["m", 3, 8], ["m", 1, 8])]
)
def test_other_ranks_and_layouts(x, table):
    others = "Unsqueeze Unsqueeze" + " Unsqueeze Squeeze" * (len(x) == 3)
    assert_becomes(f"RotaryEmbedding {others}", halves, x, table, table)


def test_what_is_no_rotation_or_may_broadcast_its_input_is_spared():
    def unswapped(b, x, cos, sin):
        first, second = b.split(x, 3, 2)
        return rotation(b, x, b.concat([b(Negative(), first), second], 3), cos, sin)

    def uneven(b, x, cos, sin):
        first, second = b.split(x, 3, [2, 6])
        return rotation(b, x, b.concat([b(Negative(), second), first], 3), cos, sin)

    def unswapped_pairs(b, x, cos, sin):
        turned = _stacked(b, b.slice(x, 3, 1, None, 2), b.slice(x, 3, 0, None, 2))
        return rotation(b, x, turned, cos, sin)

    for build in (unswapped, uneven, unswapped_pairs):
        assert_spared("fuse-rotary-embedding", build, *INPUTS)
    assert_spared("fuse-rotary-embedding", halves, ["n", 3, "k", 8], TABLE, TABLE)
    assert_spared("fuse-rotary-embedding", halves, X, ["n", 1, "m", 1], TABLE)


@pytest.mark.parametrize(("interleaved", "width"), [*product([0, 1], [8, 4])])
def test_the_op_of_onnx_gets_the_kernel(interleaved, width, tmp_path):
    text = f"""(float[n, m, 16] x, int64[n, m] at) => (float[n, m, 16] y) {{
        y = RotaryEmbedding<num_heads=2, interleaved={interleaved}, rotary_embedding_dim={width}>
            (x, cos, sin, at) }}"""
    model = onnx_model(text, 23, cos=floats(9, width // 2), sin=floats(9, width // 2, seed=1))
    feeds = {"x": floats(2, 3, 16), "at": ints([0, 1, 2], [8, 3, 3])}
    check_kernel(model, tmp_path / "m.xml", feeds)


def test_interleaved_pairs_of_a_transposed_input():
    text = """(float[n, m, 3, 8] x, float[n, m, 4] cos, float[n, m, 4] sin) => (y) {
        heads = Transpose<perm=[0, 2, 1, 3]>(x)
        y = RotaryEmbedding<interleaved=1>(heads, cos, sin) }"""
    feeds = {"x": floats(2, 5, 3, 8), "cos": floats(2, 5, 4), "sin": floats(2, 5, 4, seed=1)}
    check_workaround("interleaved-rotation", onnx_model(text, 23), feeds)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_onnx_keeps_the_spelling_of_the_source(dtype, tmp_path):
    kind = "float16" if dtype is np.float16 else "float"
    text = f"""({kind}[n, 3, m, 8] x, {kind}[n, 1, m, 8] c, {kind}[n, 1, m, 8] s) => (y) {{
        first, second = Split<axis=3, num_outputs=2>(x)  minus = Neg(second)
        turned = Concat<axis=-1>(minus, first)  p = Mul(x, c)  q = Mul(turned, s)
        y = Add(p, q) }}"""
    model = onnx_model(text)
    assert onnx_counts(written_onnx(model, tmp_path / "m.onnx")) == onnx_counts(model)
    graphwright.convert(model, tmp_path / "m.xml")
    assert "RoPE" in kernels(tmp_path / "m.xml")
