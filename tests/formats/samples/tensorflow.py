import tensorflow as tf

TENSOR = "{}:0"


def write(folder, weights, last_op=None):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 4], "x")
        active = tf.nn.relu(tf.matmul(x, weights, name="product"), "active")
        tf.add(active, active, "y")
    proto = graph.as_graph_def()
    proto.node[-1].op = last_op or proto.node[-1].op
    (folder / "net.pb").write_bytes(proto.SerializeToString())
    return folder / "net.pb"
