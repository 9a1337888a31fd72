"""Whole models, as TensorFlow's own exporters write them."""

import keras
import numpy as np
import pytest
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from tests.support.routes import check_routes
from tests.support.tensorflow import normal, tf

SEQUENCES = [normal(2, 5, 4), normal(1, 2, 4), normal(3, 7, 4)]


def recurrent():
    keras.utils.set_random_seed(0)
    x = keras.Input((None, 4))
    y = layers.Dropout(0.5)(layers.Conv1D(6, 3, padding="causal")(x))
    y, *state = layers.LSTM(5, return_sequences=True, return_state=True)(y)
    y = layers.Bidirectional(layers.GRU(3))(layers.BatchNormalization()(y))
    model = keras.Model(x, layers.Concatenate()([y, *state]))
    return model, model


def scripted():
    module = tf.Module()
    module.w = tf.Variable(normal(4, 4))

    def run(x):
        rows, h = tf.TensorArray(x.dtype, 0, dynamic_size=True), x[:, 0]
        for t in tf.range(tf.shape(x)[1]):
            if t > 4:
                break
            branches = [lambda h=h: h @ module.w, lambda h=h: -h, lambda h=h, t=t: h + x[:, t]]
            h = tf.tanh(tf.switch_case(t, branches))
            rows = rows.write(t, h)
        return tf.map_fn(lambda row: row if row[0, 0] > 0 else row * 2, rows.stack())

    return module, run


@pytest.mark.parametrize("build", [recurrent, scripted])
def test_saved_and_frozen(build, tmp_path):
    """Freezing turns functions, While, If and Case into dataflow control."""
    owner, run = build()
    function = tf.function(
        lambda x: run(x), input_signature=[tf.TensorSpec([None, None, 4], name="x")]
    )
    results = [np.asarray(function(x)) for x in SEQUENCES]
    tf.saved_model.save(owner, str(tmp_path), function)
    check_routes(
        tmp_path, [({"x": x}, {"output_0": y}) for x, y in zip(SEQUENCES, results, strict=True)]
    )

    frozen = convert_variables_to_constants_v2(function.get_concrete_function())
    graph = frozen.graph.as_graph_def()
    assert "Enter" in {node.op for node in graph.node}
    pairs = zip(SEQUENCES, results, strict=True)
    check_routes(graph, [({"x:0": x}, {frozen.outputs[0].name: y}) for x, y in pairs])
