"""Building graphs in TensorFlow itself, and holding every route against what it computes."""

import inspect
import os
from contextlib import contextmanager

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf
from tensorflow.python.framework import meta_graph

import graphwright
from graphwright.ops.opaque import Opaque
from tests.support.routes import check_routes

v1 = tf.compat.v1


def check_tf(build, *feeds, shapes=None, dataflow=False, tolerance=1e-4, skip=()):
    """Every route gives what TensorFlow gives for `build(**placeholders)`.

    `build` returns a tensor or several. Each feed is a dict of arrays by name, and a dim that
    differs between feeds is dynamic; `shapes` overrides that by name. With `dataflow`, control flow
    is TensorFlow 1's. Returns the IR's layer counts.
    """
    graph, outputs = graph_of(build, feeds, shapes, dataflow=dataflow)
    graph_def = trimmed(graph, outputs)
    unread = [n.op for n in graphwright.load(graph_def).graph.walk() if isinstance(n.op, Opaque)]
    assert not unread, [(op.kind, op.reason) for op in unread]
    # As a SavedModel is: this holds the readers' defaults against TensorFlow's.
    bare = v1.MetaGraphDef(graph_def=graph_def)
    meta_graph.strip_graph_default_valued_attrs(bare)
    used = {node.name for node in graph_def.node}
    runs = run_graph(graph, outputs, [{k: x for k, x in f.items() if k in used} for f in feeds])
    return check_routes(bare.graph_def, runs, tolerance=tolerance, skip=skip)


def graph_of(build, feeds, shapes=None, *, dataflow=False):
    """The graph, and the names of its outputs: y0:0, y1:0 and so on."""
    with new_graph(dataflow=dataflow) as graph:
        inputs = {}
        for name, first in feeds[0].items():
            sizes = zip(*(np.shape(feed[name]) for feed in feeds), strict=True)
            shape = (shapes or {}).get(name, [s[0] if len(set(s)) == 1 else None for s in sizes])
            inputs[name] = v1.placeholder(np.asarray(first).dtype, shape, name)
        results = tf.nest.flatten(build(**inputs))
        return graph, [tf.identity(y, f"y{index}").name for index, y in enumerate(results)]


def trimmed(graph, names):
    """The GraphDef of just what these tensors or nodes need."""
    nodes = [name.partition(":")[0] for name in names]
    return v1.graph_util.extract_sub_graph(graph.as_graph_def(), nodes)


@contextmanager
def new_graph(*, dataflow=False):
    (v1.disable_control_flow_v2 if dataflow else v1.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        v1.enable_control_flow_v2()


def session(graph=None):
    """It runs the graph as it is written, with none of TensorFlow's own rewrites."""
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return v1.Session(graph=graph, config=config)


def run_graph(graph, outputs, feeds):
    """Pairs of inputs and outputs, by the names of their tensors."""
    named = [{f"{name}:0": np.asarray(value) for name, value in feed.items()} for feed in feeds]
    with session(graph) as running:
        results = [running.run(outputs, feed) for feed in named]
    arrays = [dict(zip(outputs, map(np.asarray, result), strict=True)) for result in results]
    return list(zip(named, arrays, strict=True))


def applied(kind, *inputs, **attributes):
    """A raw op, with its inputs given by position."""
    op = getattr(tf.raw_ops, kind)
    names = inspect.signature(op).parameters
    return op(**dict(zip(names, map(tf.convert_to_tensor, inputs), strict=False)), **attributes)


def normal(*shape, dtype=np.float32):
    """The same numbers for the same shape."""
    return np.random.default_rng([*shape, 1]).normal(size=shape).astype(dtype)
