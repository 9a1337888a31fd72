"""Unknown dims pass through each kind of layer as exact formulas, with OpenVINO as the judge."""

import numpy as np
import openvino.opset1 as opset1
import openvino.opset13 as ops
import pytest

import graphwright
from graphwright import dims
from graphwright.edit import first_difference
from graphwright.ops.support.axes import with_dim
from tests.support.facts import assert_facts_hold
from tests.support.ir import save_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner

f32 = np.float32
SHAPES = [(2, 4, 6, 8), (1, 4, 10, 4)]
WINDOW = {"strides": [2, 1], "pads_begin": [1, 0], "pads_end": [0, 1]}
FILTER = {**WINDOW, "dilations": [1, 2]}


def size(x, *axes):
    return ops.gather(ops.shape_of(x), ints(*axes), 0)


def scalar(x, axis):
    return ops.gather(ops.shape_of(x), axis, 0)


def joined(*parts):
    return ops.concat([ops.constant(ints(p)) if isinstance(p, int) else p for p in parts], 0)


def filled(sizes):
    return ops.broadcast(f32(1), sizes)


def strided(x, *bounds, **masks):
    unmasked = {"begin_mask": [0] * 3, "end_mask": [0] * 3}
    return opset1.strided_slice(x, *bounds, **unmasked | masks)


LAYOUT = {
    "Reshape": lambda x: ops.reshape(x, ints(0, -1, 2), True),
    "Squeeze": lambda x: ops.squeeze(ops.reduce_max(x, [2], True), ints(2)),
    "Unsqueeze": lambda x: ops.unsqueeze(x, ints(-1, 1)),
    "Broadcast": lambda x: ops.broadcast(x, joined(3, ops.shape_of(x))),
    "Tile": lambda x: ops.tile(x, ints(1, 2, 1, 3)),
    "Concat": lambda x: ops.concat([x, x], -1),
    "Split": lambda x: ops.split(x, 2, 2),
    "VariadicSplit": lambda x: ops.variadic_split(x, 3, ints(1, -1)),
    "DepthToSpace": lambda x: ops.depth_to_space(x, "blocks_first", 2),
    "SpaceToBatch": lambda x: ops.space_to_batch(x, ints(1, 1, 2, 2), *[ints(0, 0, 1, 0)] * 2),
}
INDEXING = {
    "Slice": lambda x: ops.slice(x, ints(1), ints(-1), ints(2), ints(3)),
    "StridedSlice to an unknown bound": lambda x: strided(
        x, ints(0, 0), joined(9, size(x, 0)), ints(1, 1)
    ),
    "StridedSlice with an ellipsis and a new axis": lambda x: strided(
        x,
        ints(0, 0, 1),
        ints(0, 0, -1),
        ints(1, 1, 1),
        ellipsis_mask=[1, 0, 0],
        new_axis_mask=[0, 1, 0],
    ),
    "GatherND": lambda x: ops.gather_nd(x, ints(0, 1, 0, 3).reshape(2, 2)),
    "ScatterUpdate": lambda x: ops.scatter_update(x, ints(1), ops.gather(x, ints(2), 1), 1),
    "ScatterNDUpdate": lambda x: ops.scatter_nd_update(x, [[0]], ops.exp(ops.gather(x, [0], 0))),
}
ARITHMETIC = {
    "elementwise": lambda x: ops.multiply(x, ops.reduce_mean(x, [2], True)),
    "activation": lambda x: ops.sigmoid(x),
    "Select": lambda x: ops.select(ops.less(x, f32(0)), f32(2), x),
    "MatMul": lambda x: ops.matmul(x, x, False, True),
}
WINDOWS = {
    "Convolution": lambda x: ops.convolution(x, floats(3, 4, 3, 2), **FILTER),
    "GroupConvolution": lambda x: ops.group_convolution(x, floats(2, 3, 2, 3, 2), **FILTER),
    "same padding": lambda x: ops.convolution(
        x, floats(3, 4, 3, 2), **FILTER, auto_pad="same_upper"
    ),
    "AvgPool": lambda x: ops.avg_pool(x, **WINDOW, kernel_shape=[3, 2], exclude_pad=True),
    "Deconvolution": lambda x: ops.convolution_backprop_data(x, floats(4, 3, 3, 2), **FILTER),
    "Interpolate": lambda x: ops.interpolate(x, f32([2, 2]), "nearest", "scales", axes=ints(2, 3)),
}
GENERATORS = {
    "Range": lambda x: ops.range(0, scalar(x, 2), 2, "i64"),
    "fill": lambda x: filled(size(x, 3, 0)),
    "RandomUniform": lambda x: ops.floor(ops.random_uniform(size(x, 0, 2), f32(0), f32(1), "f32")),
}
VALUES = {
    "Concat": lambda x: joined(size(x, 2), 3),
    "StridedSlice": lambda x: strided(ops.shape_of(x), ints(1), ints(3), ints(1)),
    "Unsqueeze": lambda x: ops.unsqueeze(scalar(x, 3), ints(0)),
    "Tile": lambda x: ops.tile(size(x, 0), ints(2)),
    "Pad": lambda x: ops.pad(size(x, 2), ints(1), ints(0), "constant", np.int64(2)),
    "Select": lambda x: ops.select([True, False], size(x, 0, 2), size(x, 2, 3)),
    "MatMul": lambda x: ops.matmul(size(x, 2, 3), ints(1, 0, 1, 2).reshape(2, 2), False, False),
    "reduction": lambda x: ops.reduce_prod(size(x, 2, 3), [0], True),
    "elementwise": lambda x: ops.add(size(x, 0, 2), ints(1, 2)),
}
CASES = {**LAYOUT, **INDEXING, **ARITHMETIC, **WINDOWS, **GENERATORS}
CASES |= {f"values through {name}": lambda x, f=f: filled(f(x)) for name, f in VALUES.items()}


def assert_exact(model):
    """No size is a fresh symbol, so each is a formula that `assert_facts_hold` can work out."""
    for tensor in model.graph.outputs:
        assert not any(symbol.derived for symbol in dims.symbols_of(*tensor.dims)), tensor


@pytest.mark.parametrize("name", CASES)
def test_layers(name, tmp_path):
    source = save_ir(tmp_path / "m.xml", CASES[name], floats(*SHAPES[0]), dynamic=[0])
    model, judge = graphwright.load(source), openvino_runner(source)
    assert_exact(model)
    for shape in SHAPES:
        feeds = {"x0": floats(*shape)}
        assert_same(assert_facts_hold(model, feeds), judge(feeds))


def test_unknown_dims_are_written_read_back_and_compared(tmp_path):
    model = graphwright.load(onnx_model("(float[n, ?, 3] x) => (float[n, ?, 3] y) { y = Exp(x) }"))
    graphwright.save(model, tmp_path / "m.xml")
    assert "<dim>-1</dim><dim>-1</dim><dim>3</dim>" in (tmp_path / "m.xml").read_text()
    assert first_difference(model, graphwright.load(tmp_path / "m.xml")) is None


def test_dims_are_inserted_and_deleted_at_any_kind_of_index():
    assert with_dim("abc", -1, "x", "c") == tuple("abxc")
    assert with_dim("abc", np.int32(1)) == tuple("ac")


BRANCHES = """(float[n, 3] x{}) => (float[?, 3] y) {{
    y = If(c) <then_branch = a () => (float[?, 3] r) {{ r = Concat<axis = 0>(x, x) }},
               else_branch = b () => (float[?, 3] s) {{ s = Neg(x) }}>
}}"""
LOOP = """(float[n, k] x) => (float[n, k] last, float[?, n, k] all) {
    sizes = Shape<start = 1>(x)
    count = Squeeze(sizes)
    last, all = Loop(count, , x) <body = g (int64 i, bool c, float[n, k] v)
        => (bool d, float[n, k] w, float[n, k] u) { d = Identity(c) w = Neg(v) u = Abs(v) }>
}"""
RECURRENT = """(float[t, n, 3] x) => (float[t, 1, n, 2] y, float[1, n, 2] h) {
    y, h = RNN<hidden_size = 2>(x, w, r)
}"""
CROP = """(float[n, 3, h, w] x) => (float[n, 3, ?, ?] y) { y = Crop<border = [1, 0, 1, 2]>(x) }"""


@pytest.mark.parametrize(
    ("source", "facts"),
    [
        (onnx_model(BRANCHES.format(""), c=True), ["f32[2*n, 3]"]),
        (onnx_model(LOOP), ["f32[n, k]", "f32[k, n, k]"]),
        (
            onnx_model(RECURRENT, w=floats(1, 2, 3), r=floats(1, 2, 2)),
            ["f32[t, 1, n, 2]", "f32[1, n, 2]"],
        ),
    ],
    ids=["known condition", "trip count", "recurrent"],
)
def test_control_flow_and_sequences(source, facts):
    found = [str(tensor.fact) for tensor in graphwright.load(source).graph.outputs]
    assert [fact.replace(" * ", "*") for fact in found] == facts


def test_branches_that_differ_give_a_dynamic_dim():
    model = graphwright.load(onnx_model(BRANCHES.format(", bool c")))
    assert model.graph.outputs[0].dims[1] == 3
    for condition, rows in ((True, 4), (False, 2)):
        results = assert_facts_hold(model, {"x": floats(2, 3), "c": np.array(condition)})
        assert len(results["y"]) == rows


def test_crop():
    model = graphwright.load(onnx_model(CROP, 7))
    assert_exact(model)
    x = floats(2, 3, 5, 6)
    assert_same(assert_facts_hold(model, {"x": x}), {"y": x[:, :, :-2, 1:-1]})


def test_rewrites_keep_a_broadcast_that_may_happen():
    text = """(bool[n] c, float[k] a, float[1, 1] b) => (float[1, ?] y) {
        sizes = Shape(a)
        wide = Expand(b, sizes)
        chosen = Where(c, a, wide)
        y = Add(chosen, zero)
    }"""
    model = graphwright.optimize(graphwright.load(onnx_model(text, zero=f32([0]))))
    for n, k in ((1, 3), (3, 1), (3, 3), (1, 0)):
        c, a, b = floats(n) > 0, floats(k, seed=1), floats(1, 1)
        assert_same(assert_facts_hold(model, {"c": c, "a": a, "b": b}), {"y": np.where(c, a, b)})
