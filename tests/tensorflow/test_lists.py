"""TensorArray, which is TensorArray*V3 under dataflow control, and TensorList* otherwise."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import InvalidModel, Unsupported
from tests.support.tensorflow import check_tf, graph_of, normal, tf

both_forms = pytest.mark.parametrize("dataflow", [False, True], ids=["list", "array"])
FEEDS = [
    {"x": normal(*shape, 3), "n": np.int32(n)} for *shape, n in ((4, 2, 3), (1, 5, 1), (7, 1, 5))
]
ops = tf.raw_ops


def filled(array, count, step, going=lambda i: True):
    """The array after `step(i, array)` for each i below the count."""

    def test(i, _):
        return i < count if going(i) is True else tf.logical_and(i < count, going(i))

    return tf.while_loop(test, lambda i, array: (i + 1, step(i, array)), (0, array))[1]


@both_forms
def test_a_list_that_is_written_at_the_counter_is_scanned(dataflow):
    def build(x, n):
        return tf.scan(lambda total, row: tf.tanh(total + row), x, tf.zeros_like(x[0]))

    counts = check_tf(build, *FEEDS, dataflow=dataflow)
    assert not {"ScatterNDUpdate", "Pad", "LogicalAnd"} & counts.keys()
    graph, outputs = graph_of(build, FEEDS, dataflow=dataflow)
    graph = graphwright.load(graph.as_graph_def(), outputs=outputs).graph
    assert graph.outputs[0].shape == graph.inputs[0].shape


@both_forms
def test_items_that_are_stacked_are_scanned_though_their_shapes_are_not_known(dataflow):
    def build(x, n):
        return tf.map_fn(lambda row: row[: tf.size(tf.where(row < 99)) // 12 + 1], x)

    assert "ScatterNDUpdate" not in check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_items_after_an_early_stop_are_zeros(dataflow):
    def build(x, n):
        array = tf.TensorArray(tf.float32, n + 2, element_shape=[3])
        return filled(array, n, lambda i, a: a.write(i, x[i, 0]), lambda i: i * i < 5).stack()

    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
@pytest.mark.parametrize("start", [0, 3])
def test_an_array_that_grows_in_a_loop(dataflow, start):
    def build(x, n):
        array = tf.TensorArray(tf.float32, start, dynamic_size=True, element_shape=[3])
        scanned = filled(array, n, lambda i, a: a.write(i, x[i, 0]))
        array = tf.TensorArray(tf.float32, start, dynamic_size=True, element_shape=[3])
        spaced = filled(array, n, lambda i, a: a.write(2 * i, x[i, 0]))
        return scanned.stack(), scanned.size(), spaced.stack(), spaced.size()

    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_the_size_is_that_after_the_writes_and_may_be_fed(dataflow):
    def build(x, n):
        grown = tf.TensorArray(tf.float32, 3, dynamic_size=True).write(6, x)
        fed = tf.TensorArray(tf.float32, n)
        return grown.size(), fed.size(), fed.write(0, x).size() + 1

    graph, _ = graph_of(build, FEEDS, dataflow=dataflow)
    size = graphwright.load(graph.as_graph_def()).graph.outputs[0].fact
    assert (str(size), size.ints) == ("i32[]", (7,))
    check_tf(build, *FEEDS, dataflow=dataflow)


def test_a_size_needs_a_handle_and_a_flow():
    graph, _ = graph_of(
        lambda x, n: tf.TensorArray(x.dtype, n, dynamic_size=True).size(), FEEDS, dataflow=True
    )
    graph = graph.as_graph_def()
    next(node for node in graph.node if node.op == "TensorArraySizeV3").input.pop()
    with pytest.raises(InvalidModel, match="needs 2 inputs"):
        graphwright.load(graph)


@both_forms
def test_a_loop_that_reads_what_it_wrote(dataflow):
    def build(x, n):
        def step(i, array):
            before = tf.cond(i > 0, lambda: array.read(i - 1), lambda: tf.zeros_like(x[0]))
            return array.write(i, before * 0.5 + x[i])

        array = tf.TensorArray(tf.float32, n, clear_after_read=False)
        return filled(array, n, step).stack()

    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_writes_backward_in_a_branch_and_in_an_inner_loop(dataflow):
    def build(x, n):
        def kept(i, array):
            return tf.cond(i % 2 < 1, lambda: array.write(array.size(), x[i]), lambda: array)

        def pair(i, array):
            return filled(array, 2, lambda j, a: a.write(2 * i + j, x[i] * tf.cast(j, x.dtype)))

        backward = filled(tf.TensorArray(x.dtype, n), n, lambda i, a: a.write(n - 1 - i, x[i]))
        some = filled(tf.TensorArray(x.dtype, 0, dynamic_size=True), n, kept)
        return (
            backward.stack(),
            some.stack(),
            filled(tf.TensorArray(x.dtype, 2 * n), n, pair).stack(),
        )

    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_items_of_different_lengths(dataflow):
    def build(x, n):
        def new():
            return tf.TensorArray(x.dtype, n, infer_shape=False, clear_after_read=False)

        growing = filled(new(), n, lambda i, a: a.write(i, x[: i + 1, 0]))
        chosen = filled(new(), n, lambda i, a: a.write(i, tf.boolean_mask(x[i], x[i, :, 0] > 0)))
        return growing.concat(), growing.read(n // 2), chosen.concat()

    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_scatter_gather_split_and_concat(dataflow):
    def build(x, n):
        count = tf.shape(x)[0]
        backward = tf.TensorArray(x.dtype, count, clear_after_read=False)
        backward = backward.scatter(tf.range(count)[::-1], x)
        parts = tf.TensorArray(x.dtype, 2, infer_shape=False, clear_after_read=False)
        parts = parts.split(x, [n, count - n])
        return backward.gather([n - 1, 0]), backward.concat(), parts.read(1), parts.concat()

    check_tf(build, *FEEDS, dataflow=dataflow)


def test_a_list_as_a_stack():
    def build(x, n):
        kind = {"element_dtype": x.dtype, "element_shape": -1}

        def push(i, items):
            return ops.TensorListPushBack(input_handle=items, tensor=x[i])

        items = filled(ops.EmptyTensorList(max_num_elements=-1, **kind), n, push)
        items, last = ops.TensorListPopBack(input_handle=push(-1, items), **kind)
        longer = ops.TensorListResize(input_handle=items, size=n + 2)
        stacked = ops.TensorListStack(input_handle=longer, **kind)
        return last, stacked, ops.TensorListLength(input_handle=items)

    check_tf(build, *FEEDS)


@both_forms
def test_an_inner_loop_reads_what_earlier_iterations_wrote(dataflow):
    def build(x, n):
        def step(i, array):
            def add(j, total):
                return j + 1, total + tf.ensure_shape(array.read(j), total.shape)

            return array.write(i, tf.while_loop(lambda j, _: j < i, add, (0, x[i]))[1])

        array = tf.TensorArray(x.dtype, n, clear_after_read=False)
        return filled(array, n, step).stack()

    check_tf(build, *FEEDS, dataflow=dataflow)


def test_a_write_that_bypasses_the_flow_is_refused():
    def build(x, n):
        array = tf.TensorArray(x.dtype, 1, element_shape=[3])
        with tf.control_dependencies([array.write(0, x[0, 0]).flow]):
            return array.read(0)

    graph, _ = graph_of(build, FEEDS, dataflow=True)
    with pytest.raises(Unsupported, match="only a control edge"):
        graphwright.load(graph.as_graph_def())
