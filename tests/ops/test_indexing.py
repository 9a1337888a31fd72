import numpy as np
import openvino.opset5 as ov5
import openvino.opset16 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwright
from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.ops import cumulative, indexing, sorting
from graphwright.ops.indexing import Roll
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.nodes import check_nodes, model_of
from tests.support.routes import check_onnx, needs_opset

X, M = floats(3, 4, 5), floats(3, 4)
TIES = np.float32([[2, 1, 2, 0, 2, 0], [0, 0, 3, 3, 1, 0], [2, 1, 2, 0, 2, 0]])
PAIRS = ints(0, -1, 2, 1, -2, 0).reshape(3, 2)
TWICE = ints(1, -1, 1, 0, 3, -4).reshape(3, 2)
shapes = st.lists(st.integers(0, 3), min_size=1, max_size=3)


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        ("y = GatherND(x, at)", {"x": X, "at": PAIRS}),
        ("y = GatherND<batch_dims=1>(x, at)", {"x": X, "at": PAIRS}),
        ("y = GatherND(x, at)", {"x": X, "at": PAIRS[:0]}),
        ("y = GatherElements<axis=-1>(x, i)", {"x": M, "i": PAIRS[:2]}),
        ("y = ScatterND(x, at, u)", {"x": X, "at": PAIRS, "u": floats(3, 5)}),
        ("y = ScatterND(x, at, u)", {"x": X, "at": ints(2, 0)[:, None], "u": floats(2, 4, 5)}),
        ("y = ScatterND(x, at, u)", {"x": X, "at": PAIRS[:0], "u": floats(0, 5)}),
        (
            "y = Scatter<axis=1>(x, at, u)",
            {"x": M, "at": abs(PAIRS), "u": floats(3, 2), "opset": 9},
        ),
        ("y = ScatterElements<axis=1>(x, at, u)", {"x": M, "at": PAIRS[:2], "u": floats(2, 2)}),
        *(
            case
            for how in ("add", "mul", "min", "max")
            for case in (
                (
                    f'y = ScatterND<reduction="{how}">(x, at, u)',
                    {"at": ints(1, -2, 0)[:, None], "u": M[::-1], "x": M},
                ),
                (
                    f'y = ScatterElements<axis=1, reduction="{how}">(x, at, u)',
                    {"at": TWICE, "u": floats(3, 2), "x": M},
                ),
            )
        ),
        (
            'y = TensorScatter<mode="circular">(x, u, at)',
            {"x": X, "u": floats(3, 2, 5), "at": ints(0, 3, 5), "opset": 24},
        ),
        ("y = NonZero(x)", {"x": TIES}),
        ("y = NonZero(x)", {"x": np.zeros((2, 2), bool)}),
        ("y = Compress<axis=1>(x, keep)", {"x": X, "keep": [True, False, True]}),
        ("y = Compress(x, keep)", {"x": X, "keep": [False, True, True]}),
        (
            "y = OneHot<axis=1>(x, depth, values)",
            {"x": TWICE, "depth": 3, "values": np.float32([2, 5])},
        ),
        (
            "y = OneHot(x, depth, values)",
            {"x": TIES, "depth": np.float32(3), "values": np.float32([0, 1])},
        ),
        ("y, i = TopK(x, count)", {"x": TIES, "count": ints(4)}),
        ("y, i = TopK<axis=0, largest=0>(x, count)", {"x": TIES, "count": ints(2)}),
        ("y, i = TopK(x, count)", {"x": np.round(floats(2, 300)), "count": ints(40)}),
        ("y, i = TopK<k=2>(x)", {"x": TIES, "opset": 9}),
        ("y = ArgMax<axis=1>(x)", {"x": TIES}),
        ("y = ArgMax<axis=1, keepdims=0>(x)", {"x": np.round(floats(3, 70, 20))}),
        ("y = ArgMin<axis=-1, keepdims=0, select_last_index=1>(x)", {"x": TIES}),
        *(
            (f"y, i, j, n = Unique<{attributes}>(x)", {"x": TIES})
            for attributes in ("sorted=1", "sorted=0", "axis=0", "axis=-1, sorted=0", "axis=1")
        ),
        ("y = Unique<axis=1>(x)", {"x": TIES}),
        ("u, i, y = Unique<axis=1, sorted=0>(x)\nz = Neg(y)", {"x": TIES}),
        ("y = Unique<sorted=0>(x)", {"x": TIES[0]}),
        ("y = CumSum<exclusive=1, reverse=1>(x, axis)", {"x": X, "axis": -2}),
        ("y = CumProd<exclusive=1>(x, axis)", {"x": X, "axis": 2, "opset": 26}),
        ("y = CumProd<reverse=1>(x, axis)", {"x": X, "axis": 0, "opset": 26}),
        ("y = Trilu(x, offset)", {"x": X, "offset": -1}),
        ("y = Trilu<upper=0>(x)", {"x": PAIRS}),
        ("y = EyeLike<k=1, dtype=7>(x)", {"x": M}),
        ("y = ReverseSequence(x, lengths)", {"x": X, "lengths": ints(3, 1, 2, 0)}),
        ("y = ReverseSequence<batch_axis=0, time_axis=1>(x, n)", {"x": TWICE, "n": ints(2, 1, 2)}),
    ],
)
@needs_opset(18)
def test_onnx_op(nodes, inputs):
    check_nodes(nodes, **inputs)


def test_top_none():
    model = onnx_model("(float[n] x, int64[1] k) => (float[?] y) { y, i = TopK(x, k) }")
    check_onnx(model, *({"x": floats(n), "k": ints(k)} for n, k in ((3, 0), (0, 0), (3, 2))))


def test_mean_of_integers_rounds_down():
    inputs = {"x": np.int32([1, -4, 5]), "at": ints(1, 1, 0), "u": np.int32([0, -1, 2])}
    wanted = {"y": np.int32([1, -2, 5])}
    nodes = 'y = ScatterElements<reduction="mean">(x, at, u)'
    check_nodes(nodes, opset=29, wanted=wanted, skip=["onnx"], **inputs)  # too new for onnxruntime


@pytest.mark.parametrize("x", [np.float32([[-np.inf, -np.inf, 900, 899, np.inf, 0]]), floats(2, 0)])
def test_log_cum_sum_exp(x):
    wanted = {
        "y": np.float32([[-np.inf, -np.inf, 900, 900.31326, np.inf, np.inf]]) if x.size else x
    }
    # It is too new for onnxruntime.
    check_nodes("y = LogCumSumExp<axis=1>(x)", opset=29, wanted=wanted, skip=["onnx"], x=x)


TABLE, ROWS = floats(5, 2), ints(0, 2, 3, 4)


@pytest.mark.parametrize(
    ("build", "x"),
    [
        (lambda x: ov5.gather_nd(x, np.ones((3, 4, 1), np.int64), 2), X),
        (lambda x: ov.scatter_nd_update(x, ints(1, 1)[:, None], floats(2, 4), "sub"), M),
        (lambda x: ov.scatter_update(x, ints(3, 0)[None], floats(3, 1, 2, 5), 1), X),
        *(
            (
                lambda x, how=how: ov.scatter_elements_update(
                    x, TWICE, floats(3, 2), 1, how, False
                ),
                M,
            )
            for how in ("sum", "prod", "min", "mean")
        ),
        (lambda x: ov.slice_scatter(x, floats(3, 2), [-1], [0], [-2], [1]), M),
        (lambda x: ov.non_zero(x, "i32"), TIES),
        (lambda x: ov.one_hot(x, 3, np.int32(7), np.int32(-1), 0), TWICE),
        (lambda x: ov.topk(x, 3, 1, "min", "index"), M),
        (lambda x: ov.topk(x, 2, 0, "max", "value", "i64"), M),
        (lambda x: ov.unique(x, index_element_type="i32"), TIES),
        (lambda x: ov.bucketize(x, np.float32([0, 2]), "i32"), TIES),
        (lambda x: ov.bucketize(x, np.float32([0, 2]), with_right_bound=False), TIES),
        (lambda x: ov.search_sorted(ov.constant(np.sort(TIES)), x, True), TIES),
        (lambda x: ov.reverse_sequence(x, np.int32([1, 2, 3, 3, 1]), 2, 0), X),
        (lambda x: ov.roll(x, [2, -7], [0, -1]), X),
        (lambda x: ov.eye(x, np.int32(4), np.int32(-1), "f32", np.int32([2])), np.int32(3)),
        (
            lambda x: ov.embedding_bag_offsets_sum(
                x, ROWS, ints(0, 2, 2), ov.constant(1), ov.constant(floats(4))
            ),
            TABLE,
        ),
        (lambda x: ov.embedding_bag_offsets(x, ROWS, ints(1, 1, 2), reduction="mean"), TABLE),
        (lambda x: ov.embedding_bag_packed_sum(x, ROWS.reshape(2, 2), floats(2, 2)), TABLE),
        (lambda x: ov.embedding_segments_sum(x, ROWS, ints(0, 0, 2, 2), np.int64(4)), TABLE),
    ],
)
def test_ir_layer(build, x):
    check_ir(build, x)


def test_gather_tree():
    tokens, parents = np.random.default_rng(0).integers(
        0, [[[[6]]], [[[3]]]], (2, 4, 2, 3), np.int32
    )
    lengths, end = np.int32([4, 2]), np.int32(5)
    check_ir(ov.gather_tree, tokens, parents, lengths, end, skip=["onnx"])  # ONNX has no such op


def test_sizes_that_depend_on_data_are_bounded():
    for nodes, least, most in (("y = NonZero(x)", 0, 18), ("y = Unique(x)", 1, 18)):
        (y,) = graphwright.load(model_of(nodes, {"x": TIES})).graph.outputs
        assert (dims.lowest(y.dims[-1]), dims.highest(y.dims[-1])) == (least, most)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = GatherND<batch_dims=1>(x, i)", "more axes"),
        ("y = ScatterND(x, i, x)", "the updates"),
        ("y, z = TopK(x, k)", "k is larger"),
    ],
)
def test_invalid_models(nodes, cause):
    with pytest.raises(InvalidModel, match=cause):
        graphwright.load(model_of(nodes, {"x": M, "i": PAIRS}, constants={"k": ints(5)}))


@given(shapes, st.data(), st.booleans(), st.booleans())
def test_inference(shape, data, first, second):
    x = np.round(floats(*shape))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    k = data.draw(st.integers(0, shape[axis]))

    def build(b, x, keep):
        values, places = b.node(sorting.TopK(axis, first), x, b.constant([k])).outputs
        found = b.transpose(b(indexing.NonZero(), x), [1, 0])
        return [
            values,
            b(indexing.GatherElements(axis), x, places),
            b(indexing.ScatterElements(axis, "min"), x, places, values),
            b(indexing.ScatterND(), x, found, b(indexing.GatherND(), x, found)),
            *b.node(sorting.Unique(axis if first else None, second), x).outputs,
            b(indexing.Compress(axis), x, keep),
            b(indexing.OneHot(axis, first), x, b.constant(k), b.constant([0, 1])),
            b(Roll((axis,)), x, b.constant([k])),
        ]

    values, taken, *rewritten = check_inference(build, x, floats(k) > 0)[:4]
    np.testing.assert_array_equal(values, taken)
    np.testing.assert_array_equal(rewritten, [x, x])


@given(
    st.sampled_from([cumulative.CumSum, cumulative.CumProd, cumulative.LogCumSumExp]),
    st.integers(0, 9),
    st.booleans(),
    st.booleans(),
)
def test_running_totals_decompose(kind, size, exclusive, reverse):
    op, x = kind(0, exclusive, reverse), floats(size, 2)
    (y,) = check_inference(op.decompose, x, dynamic=[])
    np.testing.assert_allclose(y, op.evaluate(x), atol=1e-5)
