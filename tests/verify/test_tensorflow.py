import json

import pytest
import tensorflow as tf

import graphwright
from tests.support.models import floats


def layers(x, sign):
    hidden = tf.tanh(tf.matmul(x, floats(4, 4)), name="hidden")
    mixed = tf.matmul(hidden, sign * floats(4, 4, seed=1), name="mixed")
    return tf.sigmoid(mixed, name="y")


def saved_model(path, sign):
    module = tf.Module()
    module.call = tf.function(lambda x: {"y": layers(x, sign)}, autograph=False)
    signature = module.call.get_concrete_function(tf.TensorSpec([None, 4], name="x"))
    tf.saved_model.save(module, path, signature)


def graph_def(path, sign):
    with tf.Graph().as_default() as graph:
        layers(tf.compat.v1.placeholder(tf.float32, [None, 4], "x"), sign)
    tf.io.write_graph(graph, ".", path, as_text=False)


@pytest.mark.parametrize("write", [saved_model, graph_def])
def test_a_fault_is_found_inside_a_tensorflow_model(cli, write):
    reports = []
    for path, sign in (("right", 1), ("wrong", -1)):
        write(path, sign)
        graphwright.convert(path, "out.xml")
        _, text = cli("verify", "right", "out.xml", "--json", "--reproducer", "small")
        reports.append(json.loads(text))
    assert reports[0]["runtimes"]["source"].startswith("TensorFlow")
    assert [report["match"] for report in reports] == [True, False]
    assert reports[1]["first_wrong"]["tensor"].endswith("mixed:0")
    assert graphwright.load("small/model.onnx").op_counts() == {"MatMul": 1}


def test_a_named_checkpoint_is_also_what_the_source_runs_with(cli):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        weights = tf.compat.v1.get_variable("w", initializer=floats(4, 4))
        tf.matmul(tf.compat.v1.placeholder(tf.float32, [None, 4], "x"), weights, name="y")
        session.run(weights.initializer)
        tf.compat.v1.train.Saver().save(session, "./saved")
    tf.io.write_graph(graph, ".", "graph.pb", as_text=False)
    graphwright.convert("graph.pb", "out.xml", checkpoint="saved", outputs="y")
    status, text = cli("verify", "graph.pb", "out.xml", "--checkpoint", "saved", "--output", "y")
    assert status == 0
    assert "the evaluator ran the source" in text
