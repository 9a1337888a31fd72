"""Branches, loops and calls, in both of TensorFlow's forms."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported, UsageError
from graphwright.ops.control import Loop
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_runner
from tests.support.tensorflow import check_tf, graph_of, new_graph, normal, run_graph, tf, v1

both_forms = pytest.mark.parametrize("dataflow", [False, True], ids=["functions", "dataflow"])
FEEDS = [{"x": normal(rows, 3), "n": np.int32(n)} for rows, n in ((2, 3), (4, 0), (1, 1), (3, 6))]


@both_forms
def test_branches_nested_and_in_a_row(dataflow):
    def build(x, n):
        is_large = n > 2

        def shared():
            y = tf.tanh(x)
            return y + 1, tf.cond(n > 4, lambda: y * 2, lambda: tf.ones([1, 3]))

        first, second = tf.cond(is_large, shared, lambda: (x, x[:1]))
        again = tf.cond(is_large, lambda: tf.cond(is_large, lambda: -first, lambda: x), lambda: x)
        return again, second, tf.cond(is_large, lambda: 1, lambda: 2)

    counts = check_tf(build, *FEEDS, dataflow=dataflow)
    assert counts["Tanh"] == 1


def test_case_takes_its_last_branch_for_any_other_index():
    def build(x, n):
        return tf.switch_case(n - 1, [lambda: x + 1, lambda: x * 2, lambda: -x, lambda: x * x])

    check_tf(build, *FEEDS)


def test_if_takes_any_tensor_as_its_condition():
    def build(x, n):
        then, otherwise = (tf.function(f).get_concrete_function(x) for f in (tf.abs, tf.negative))
        branches = {"then_branch": then, "else_branch": otherwise, "Tout": [tf.float32]}
        return [tf.raw_ops.If(cond=c, input=[x], **branches)[0] for c in (n, tf.zeros([n]))]

    check_tf(build, *FEEDS)


def test_a_merge_tells_which_input_arrived():
    def build(x, n):
        otherwise, then = tf.raw_ops.Switch(data=x, pred=n > 2)
        return tuple(tf.raw_ops.Merge(inputs=[then + 1, otherwise * 2]))

    check_tf(build, *FEEDS, dataflow=True)


@both_forms
@pytest.mark.parametrize(
    "going",
    [
        lambda i, y, n: i < n,
        lambda i, y, n: n + 1 >= i,
        lambda i, y, n: tf.logical_and(i < n, tf.reduce_max(y) < 5),
        lambda i, y, n: i * i < n,
        lambda i, y, n: i < n - tf.shape(y)[0],
    ],
    ids=["bound", "inclusive", "bound-and-data", "no-bound", "moving-bound"],
)
def test_loop_conditions(dataflow, going):
    def build(x, n):
        def step(i, y):
            return i + 1, tf.concat([y * 2, tf.fill([1, 3], tf.cast(i, tf.float32))], 0)

        shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]))
        return tf.while_loop(lambda i, y: going(i, y, n), step, (1, x), shapes)

    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_loops_and_branches_inside_each_other(dataflow):
    def build(x, n):
        def repeated(y, times, step):
            return tf.while_loop(lambda i, _: i < times, lambda i, y: (i + 1, step(i, y)), (0, y))[
                1
            ]

        def inner(j, y):
            return tf.cond(j % 2 > 0, lambda: y + x, lambda: repeated(y, 2, lambda _, y: y * 0.9))

        def outer():
            return repeated(x, n, lambda i, y: repeated(tf.tanh(y), i, inner))

        return tf.cond(n > 0, outer, lambda: -x)

    counts = check_tf(build, *FEEDS, dataflow=dataflow)
    assert counts["If"] == 2


@both_forms
def test_a_loop_carries_only_what_changes_and_is_needed(dataflow):
    def build(x, n):
        def step(i, y, kept, unused):
            return i + 1, y + kept, kept, tf.math.digamma(unused)

        return tf.while_loop(lambda i, *_: i < n, step, (0, x, x * 2, x))[:2]

    graph, outputs = graph_of(build, FEEDS, dataflow=dataflow)
    nodes = graphwright.load(graph.as_graph_def(), outputs=outputs).graph.nodes
    assert [node.op.carried for node in nodes if isinstance(node.op, Loop)] == [1]
    check_tf(build, *FEEDS, dataflow=dataflow)


@both_forms
def test_loops_nest_deeply(dataflow):
    def nest(y, n, depth):
        def step(i, y):
            return i + 1, nest(y, n, depth - 1) + 1

        return tf.while_loop(lambda i, _: i < n, step, (0, y))[1] if depth else y

    feeds = [{"x": normal(2), "n": np.int32(1)}]
    graph, outputs = graph_of(lambda x, n: nest(x, n, 16), feeds, dataflow=dataflow)
    ((inputs, wanted),) = run_graph(graph, outputs, feeds)
    assert_same(graphwright.evaluate(graphwright.load(graph.as_graph_def()), inputs), wanted)


def training_graph(dataflow):
    with new_graph(dataflow=dataflow) as graph:
        x, training = v1.placeholder(tf.float32, [3], "x"), v1.placeholder(tf.bool, [], "training")
        steps = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="steps")

        def train():
            with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=steps, value=1.0)]):
                return tf.nn.dropout(x, 0.5)

        tf.identity(tf.cond(training, train, lambda: tf.tanh(tf.abs(x, "inner"))), "y")
    return graph.as_graph_def()


@pytest.fixture
def checkpoint(tmp_path):
    prefix = str(tmp_path / "steps")
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=["steps"], shape_and_slices=[""], tensors=[0.0])
    return prefix


@both_forms
def test_a_frozen_flag_removes_the_training_branch(dataflow, checkpoint, tmp_path):
    graph, path = training_graph(dataflow), tmp_path / "out.xml"
    with pytest.raises(Unsupported, match=r"AssignVariableOp.*changes a variable"):
        graphwright.convert(graph, path, checkpoint=checkpoint)
    done = graphwright.convert(graph, path, checkpoint=checkpoint, inputs=["training->False"])
    assert (list(done.inputs), dict(done.ops_after)) == (["x:0"], {"Abs": 1, "Tanh": 1})


def test_a_model_can_be_cut_inside_a_branch(checkpoint):
    graph, x = training_graph(dataflow=True), normal(3)
    head = graphwright.load(graph, inputs=["training->False"], outputs=["cond/inner"])
    assert_same(graphwright.evaluate(head, {"x:0": x}), {"cond/inner:0": np.abs(x)})
    tail = graphwright.load(graph, checkpoint=checkpoint, inputs=["training->False", "cond/inner"])
    feeds = {"x:0": x, "cond/inner:0": x}
    feeds = {parameter.name: feeds[parameter.name] for parameter in tail.graph.parameters}
    assert_same(graphwright.evaluate(tail, feeds), {"y:0": np.tanh(x)})


def test_a_model_cannot_be_cut_inside_a_loop():
    def build(x, n):
        return tf.while_loop(lambda y: y < n, lambda y: tf.add(y, 2, "inner"), [0])

    graph, _ = graph_of(build, FEEDS, dataflow=True)
    with pytest.raises(UsageError, match="'while/inner:0' is inside a loop"):
        graphwright.load(graph.as_graph_def(), outputs=["while/inner"])


def test_a_variable_that_is_assigned_is_state(tmp_path):
    module = tf.Module()
    module.total, module.scratch = tf.Variable([1.0, 2.0]), tf.Variable([0.0, 0.0])

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def accumulate(x):
        before = tf.function(lambda: module.total * 2)()
        module.scratch.assign(x * x)
        tf.function(lambda: module.total.assign_add(module.scratch) * 0)()
        after = tf.cond(x[0] > 0, lambda: module.total + 1, lambda: -x)
        module.total.assign_sub(x)  # which no output waits for
        return {"before": before, "after": after}

    tf.saved_model.save(module, str(tmp_path), accumulate)
    graphwright.convert(tmp_path, tmp_path / "out.xml")
    assert layer_counts(tmp_path / "out.xml")["Assign"] == 1
    run = openvino_runner(tmp_path / "out.xml")
    for x in np.float32([[3, 4], [-1, 5], [2, 2]]):
        assert_same(run({"x": x}), {name: y.numpy() for name, y in accumulate(x).items()})


def test_a_cut_inside_a_signature_keeps_the_updates_that_it_needs(tmp_path):
    module = tf.Module()
    module.total, module.step, module.other = (tf.Variable([1.0, n]) for n in (2.0, 3.0, 4.0))

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def accumulate(x):
        y = tf.multiply(module.total, x, name="product")
        module.total.assign_add(module.step)
        module.step.assign_add(x)
        return {"y": y, "z": module.other.assign_sub(x) + 1}

    tf.saved_model.save(module, str(tmp_path), accumulate)
    (name,) = (name for name in graphwright.load(tmp_path).tensors() if "product:" in name)
    graphwright.convert(tmp_path, tmp_path / "out.xml", outputs=name)
    assert layer_counts(tmp_path / "out.xml")["Assign"] == 2
    run = openvino_runner(tmp_path / "out.xml")
    for x in np.float32([[3, 4], [-1, 5], [2, 2]]):
        assert_same(run({"x": x}), {name: accumulate(x)["y"].numpy()})


def chain_of_calls(depth, calls, last):
    """Functions that are ops, as in TensorFlow 1. Each calls the next one so many times."""
    graph = v1.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = tf.float32.as_datatype_enum
    graph.node.add(name="y", op="f0", input=["x"])
    for level in range(depth):
        function = graph.library.function.add()
        function.signature.name, value = f"f{level}", "x"
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="y")
        for call in range(calls):
            op = f"f{level + 1}" if level + 1 < depth else last
            function.node_def.add(name=f"call{call}", op=op, input=[value])
            value = f"call{call}:y:0"
        function.ret["y"] = value
    return graph


def test_calls_have_limits():
    model = graphwright.load(chain_of_calls(3, 3, "Neg"))
    assert_same(graphwright.evaluate(model, {"x:0": normal(2)}), {"y:0": -normal(2)})
    with pytest.raises(Unsupported, match="expand to over 1000000 nodes"):
        graphwright.load(chain_of_calls(30, 2, "Neg"))
    with pytest.raises(Unsupported, match="nested over 48 deep"):
        graphwright.load(chain_of_calls(60, 1, "Neg"))
    with pytest.raises(Unsupported, match="calls itself"):
        graphwright.load(chain_of_calls(2, 1, "f0"))


def test_a_gradient_reads_what_the_forward_branch_computed():
    def build(x, n):
        y = tf.cond(n > 2, lambda: tf.square(tf.exp(x)), lambda: x * x)
        return y, tf.gradients(y * y, x)

    check_tf(build, *({**feed, "x": normal(3)} for feed in FEEDS), dataflow=True)
