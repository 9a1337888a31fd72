"""Sparse tensors and segment reductions, against TensorFlow."""

import numpy as np
import pytest

import graphwright
from graphwright import dims
from tests.support.routes import needs_opset
from tests.support.tensorflow import check_tf, graph_of, normal, tf

ops = tf.raw_ops


def sparse(places, shape=(4, 5)):
    indices = np.int64(places).reshape(-1, len(shape))
    return {"indices": indices, "values": normal(len(indices)), "dense_shape": np.int64(shape)}


MATRICES = [sparse([[0, 1], [2, 0], [2, 4]]), sparse([]), sparse(list(np.ndindex(4, 5)))]
UNORDERED = sparse([[3, 4], [1, 3], [3, 0], [1, 1], [0, 2]], (6, 5))


def fill(**inputs):
    return ops.SparseFillEmptyRows(**inputs, default_value=-1.5)


@needs_opset(18)
def test_fill_empty_rows():
    check_tf(fill, *MATRICES, UNORDERED, sparse([[0, 0]] * 21), sparse([], (0, 5)))
    check_tf(lambda **inputs: fill(**inputs)[::2], sparse([[1, 2, 3], [1, 0, 0]], (3, 4, 5)))


def test_filled_entries_are_bounded_by_the_given_ones_and_the_rows():
    def build(indices, values, dense_shape):
        return fill(indices=indices, values=values, dense_shape=np.int64([4, 5]))

    graph, _ = graph_of(build, [sparse([[0, 0]] * 21)])
    places, values, flags, moves = graphwright.load(graph.as_graph_def()).graph.outputs
    (count,) = values.shape
    assert (dims.lowest(count), dims.highest(count)) == (21, 25)
    assert (places.shape, flags.shape, moves.shape) == ((count, 2), (4,), (21,))


@needs_opset(18)
def test_sparse_and_dense():
    def build(**inputs):
        x = tf.SparseTensor(**inputs)
        dense, multiply = tf.sparse.to_dense(x, 7.0), tf.sparse.sparse_dense_matmul
        return [
            dense,
            tf.sparse.add(x, dense),
            multiply(x, normal(5, 3)),
            multiply(x, normal(2, 4), adjoint_a=True, adjoint_b=True),
            tf.compat.v1.sparse_to_dense(x.indices[:, 1], [6], 1, -1, validate_indices=False),
            tf.compat.v1.sparse_to_dense(x.dense_shape[0], [6], True, False),
        ]

    check_tf(build, *MATRICES)


def test_reshape_and_reorder():
    def build(indices, values, dense_shape, new):
        x = {"input_indices": indices, "input_shape": dense_shape}
        shapes = new, dense_shape, np.int64([-1]), np.int64([2, -1, 5])
        reshaped = [ops.SparseReshape(**x, new_shape=shape) for shape in shapes]
        return reshaped, ops.SparseReorder(**x, input_values=values)

    shapes = [10, 2], [-1, 4], [2, -1], [-1, 3]
    feeds = zip([*MATRICES, UNORDERED], shapes, strict=True)
    check_tf(build, *(dict(feed, new=np.int64(shape)) for feed, shape in feeds))


def test_unique():
    def build(x):
        return [
            tf.unique(x[:, 0]),
            tf.unique_with_counts(tf.cast(x[:, 1], tf.float32), tf.int64),
            ops.UniqueV2(x=x[:, 1], axis=np.int32([])),
            ops.UniqueWithCountsV2(x=x, axis=[0]),
        ]

    rows = [[3, 1], [0, 2], [3, 1], [0, -1], [3, 1]], [[1, 1]], np.zeros([0, 2])
    check_tf(build, *({"x": np.int64(x)} for x in rows))


SEGMENTS = [[1, 1, 1, 3, 4, 4], [0, 0], []]


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@needs_opset(18)
def test_sorted_and_unsorted_segments(dtype):
    def build(x, ids):
        kinds = "Sum", "Prod", "Min", "Max"
        results = [getattr(ops, f"Segment{k}")(data=x, segment_ids=ids) for k in (*kinds, "Mean")]
        for shuffled in (2 - ids, tf.cast(x[:, :, 0], tf.int64) % 3):
            inputs = {"data": x, "segment_ids": shuffled, "num_segments": 4}
            results += [getattr(ops, f"UnsortedSegment{kind}")(**inputs) for kind in kinds]
        return [tf.clip_by_value(y, -1000, 1000) for y in results]

    feeds = [{"x": dtype(normal(len(i), 2, 3) * 2), "ids": np.int32(i)} for i in SEGMENTS]
    check_tf(build, *feeds)


@needs_opset(18)
def test_an_empty_unsorted_segment_has_the_extreme_finite_value():
    def build(x):
        return [
            f(x, [0, 2], 3)[1] for f in (tf.math.unsorted_segment_max, tf.math.unsorted_segment_min)
        ]

    check_tf(build, {"x": normal(2)})


@needs_opset(18)
def test_sparse_segments():
    def build(rows, ids):
        kinds = tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n
        return [f(normal(7, 3), rows, ids, num_segments=n) for f in kinds for n in (None, 6)]

    check_tf(
        build, *({"rows": 6 - np.int64(ids) * 3 % 7, "ids": np.int32(ids)} for ids in SEGMENTS)
    )


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
@needs_opset(18)
def test_safe_embedding_lookup(combiner):
    def build(indices, values, dense_shape):
        ids = tf.SparseTensor(indices, tf.cast(values * 2 + 1, tf.int64), dense_shape)
        weights, table = ids.with_values(tf.sin(values * 9) + 0.5), tf.constant(normal(12, 3))
        look_up = tf.nn.safe_embedding_lookup_sparse
        return [
            look_up(table, ids, combiner=combiner, max_norm=1.5 if combiner == "mean" else None),
            look_up(table, ids, weights, combiner=combiner, default_id=2),
        ]

    check_tf(build, *MATRICES, UNORDERED)
