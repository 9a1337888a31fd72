"""Lookup tables, against TensorFlow once it has filled them."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.support.routes import check_routes
from tests.support.tensorflow import graph_of, normal, session, tf, trimmed, v1

WANTED = np.int64([[-9, -4, 0, 1, 2, 3], [7, 8, 20, 21, 500, 501]])
KEYS = np.int64([7, -4, 500, 2, 20, 1])


def static_table(keys, values, default):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def lookups(x):
    tables = [static_table(KEYS[:count], normal(count), -1.0) for count in (1, 2, 5, 6)]
    tables.append(static_table(KEYS, tf.cast(tf.range(tf.size(KEYS)), tf.int64), 9))
    return [table.lookup(x) for table in tables], tables[2].size()


def test_a_frozen_graph_with_its_initialisers():
    graph, outputs = graph_of(lookups, [{"x": WANTED}, {"x": WANTED[:1, 1:]}])
    with session(graph) as running:
        running.run(v1.tables_initializer())
        wanted = {name: np.asarray(running.run(name, {"x:0": WANTED})) for name in outputs}
    check_routes(graph.as_graph_def(), [({"x:0": WANTED}, wanted)])


def test_a_saved_model_with_static_and_mutable_tables(tmp_path):
    model = tf.Module()
    model.fixed = static_table(KEYS, normal(6), 0.5)
    model.single = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    model.rows = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [1.0, 2.0])
    model.empty = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 3.0)
    model.single.insert(KEYS[:3], normal(3))
    model.rows.insert(KEYS, normal(6, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, 6], tf.int64)])
    def serve(x):
        return {
            name: getattr(model, name).lookup(x) for name in ("fixed", "single", "rows", "empty")
        }

    tf.saved_model.save(model, tmp_path, serve)
    check_routes(tmp_path, [({"x": WANTED}, {k: y.numpy() for k, y in serve(WANTED).items()})])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lookups, "nothing in the graph fills this table"),
        (lambda x: static_table(KEYS, list("abcdef"), "").lookup(x), "from i64 to string"),
    ],
)
def test_refusals(build, cause, tmp_path):
    with pytest.raises(Unsupported, match=cause):
        graphwright.convert(trimmed(*graph_of(build, [{"x": WANTED}])), tmp_path / "model.xml")
