"""Write the first inputs of every target: `python -m fuzz.seeds FOLDER`."""

import re
import shutil
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf
from onnx import numpy_helper, parser

import graphwright
from fuzz import caffe, kaldi, mxnet, paddle, pytorch, tflite
from graphwright.formats.tensorflow.bundle import _varint

v1 = tf.compat.v1

ONNX_GRAPHS = {
    "image": """(float[N,2,8,8] x) => (y) <float[4] s = {1, 1, 2, 2}, float[2] c = {1, 2},
            float[2,2,1,1] k = {1, 2, 3, 4}> {
        a = Conv <strides = [2, 2], pads = [0, 1, 0, 1], group = 1> (x, k)
        n = BatchNormalization (a, c, c, c, c)
        p = MaxPool <kernel_shape = [2, 2], ceil_mode = 1> (n)
        r = Resize <mode = "linear"> (p, "", s)
        t = ConvTranspose <strides = [2, 2]> (r, k)
        y = AveragePool <kernel_shape = [2, 2], auto_pad = "SAME_UPPER"> (t) }""",
    "shapes": """(float[N,6] x) => (y, z) <int64[1] a = {0}, int64[1] e = {1},
            int64[3] s = {-1, 2, 3}, int64[4] pads = {0, 1, 0, 1}, int64[2] twice = {2, 1}> {
        r = Reshape (x, s)
        t = Transpose <perm = [1, 0, 2]> (r)
        l, m = Split <axis = 0, num_outputs = 2> (t)
        c = Concat <axis = 2> (l, m)
        q = Squeeze (c, a)
        p = Pad <mode = "edge"> (q, pads)
        w = Tile (p, twice)
        u = Slice (w, a, e, e)
        y, i = TopK <axis = 1> (u, e)
        h = Shape (x)
        f = ConstantOfShape (h)
        z = Gather <axis = 1> (f, i) }""",
    "dense": """(float[N,16] x) => (y) <float[1] g = {2}, int64[1] a = {1}, float s = {0.5}> {
        m = Gemm <transB = 1> (x, large)
        n = LayerNormalization <axis = -1> (m, g)
        e = Einsum <equation = "ij,ik->ij"> (n, x)
        q = QuantizeLinear (e, s)
        d = DequantizeLinear (q, s)
        o = Softmax (d)
        r = ReduceSum <keepdims = 0> (o, a)
        y = Cast <to = 10> (r) }""",
    "control": """(float[2] x, bool c, int64 n) => (y, z) {
        y = If (c) <then_branch = t () => (a) { a = Relu (x) },
                    else_branch = e () => (b) { b = local.Twice <slope = 0.5> (x) }>
        w, z = Loop (n, c, y) <body = l (int64 i, bool go, float[2] v) => (on, next, out) {
            on = Identity (go)
            next = Add (v, x)
            out = Neg (v) }> }
        <domain: "local", opset_import: ["" : 20]> Twice <slope> (p) => (r) {
            q = LeakyRelu <alpha: float = @slope> (p)
            r = Add (q, q) }""",
    "recurrent": """(float[3,1,1] x) => (y, z, u) <float[1,4,1] w = {1, 2, 3, 4}, int64 i = {0}> {
        y, h = LSTM <hidden_size = 1> (x, w, w)
        s = SplitToSequence (x)
        t = SequenceInsert (s, h)
        z = SequenceAt (t, i)
        u = local.Unknown <mode = "a"> (x) }""",
    "options": "(float[N,3,4,4] x, float[1] b) => (y) { h = Add (x, b)\n y = Relu (h) }",
}
OPTIONS = (
    *("x[1,3,?,1..8]{f32},b->[1.5]", "h[n=1..4 3 4 4],b{f32}[1]->2", "in,put:0,a[0],0:y,h:0"),
    *("[1,3,..8,-1],(1)", "x[1,2,3],b(255)", "nhwc->nchw", "x(nhwc->nchw),y(n...c)", "x->y,a->b"),
    *("x[n,h,w,c]->[n,c,h,w]", "b{boolean}->True", "b[1]{i64}->[[7]]", "1e3"),
)


def onnx_models():
    large = numpy_helper.from_array(np.ones((16, 16), np.float32), "large")  # stays in its file
    for name, text in ONNX_GRAPHS.items():
        model = parser.parse_model(f'<opset_import: ["" : 20, "local" : 1]> g {text}')
        model.graph.initializer.extend([large] * (name == "dense"))
        yield name, model


def tensorflow_graphs():
    def image(x):
        y = tf.nn.conv2d(tf.reshape(x, [-1, 2, 2, 1]), tf.ones([1, 1, 1, 2]), 1, "SAME")
        y = tf.image.resize(tf.nn.max_pool2d(y, 2, 1, "VALID"), [3, 3])
        return tf.reduce_mean(tf.concat(tf.unstack(y[:, ::-1, ..., None], axis=3), 1), 1)

    def dense(x):
        y = tf.nn.softmax(x @ np.arange(256, dtype=np.float32).reshape(4, 64))
        return tf.gather(tf.pad(y, [[0, 0], [1, 1]]), tf.argmax(x, 1), axis=1)

    def control(x):
        y = tf.cond(x[0, 0] > 0, lambda: x + 1, lambda: -x)
        return tf.map_fn(tf.nn.relu, y)

    for build, functional in ((image, True), (dense, True), (control, True), (control, False)):
        (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
        with tf.Graph().as_default() as graph:
            tf.identity(build(v1.placeholder(tf.float32, [None, 4], "x")), "y")
        yield f"tf_{build.__name__}_{functional}", graph.as_graph_def()


def save_checkpoint(weights):
    with tf.Graph().as_default(), v1.Session() as session:
        for name, value in {"dense": np.ones((4, 2)), "half": np.ones(3, "f2")}.items():
            v1.Variable(value, name=name)
        v1.Variable(["a", "bc"], name="words")
        v1.Variable(7, name="scalar")
        v1.get_variable("parts", [4, 2], partitioner=v1.fixed_size_partitioner(2))
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(weights / "saved"), write_meta_graph=False)
    index = (weights / "saved.index").read_bytes()
    first_block_end = _varint(BytesIO(index[-48:])) - 5
    return {"index": index, "block": index[:first_block_end]}


def save_module(weights):
    module = tf.Module()
    module.w = tf.Variable([1.0, 2.0])
    module.f = tf.function(lambda x: x * module.w, input_signature=[tf.TensorSpec([None, 2])])
    tf.saved_model.save(module, str(weights), module.f)
    return (weights / "saved_model.pb").read_bytes()


def main(folder):
    weights = folder / "weights"
    weights.mkdir(parents=True, exist_ok=True)
    protobuf = {"saved_model": save_module(weights)}
    (weights / "saved_model.pb").unlink()
    graphs, models = dict(tensorflow_graphs()), dict(onnx_models())
    protobuf |= {name: proto.SerializeToString() for name, proto in (graphs | models).items()}
    protobuf["text"] = str(graphs["tf_image_True"]).encode()
    (weights / "options.onnx").write_bytes(protobuf["options"])

    # The IR seeds share one .bin, so each one's offsets are moved to where its part starts.
    ir, shared = {}, b""
    for name in ("image", "shapes", "dense", "control", "tf_image_True", "tf_control_True"):
        graphwright.convert(protobuf[name], folder / "ir-draft/model.xml")
        ir[name] = shifted((folder / "ir-draft/model.xml").read_bytes(), len(shared))
        shared += (folder / "ir-draft/model.bin").read_bytes()
    (weights / "model.bin").write_bytes(shared)
    shutil.rmtree(folder / "ir-draft")

    onnx.save(models["dense"], weights / "e.onnx", save_as_external_data=True, location="e.data")
    protobuf["external"] = (weights / "e.onnx").read_bytes()
    grammar = {str(number): text.encode() for number, text in enumerate(OPTIONS)}
    checkpoint = save_checkpoint(weights)
    seeds = {"protobuf": protobuf, "ir": ir, "grammar": grammar, "checkpoint": checkpoint}
    for module in caffe, mxnet, kaldi, tflite, paddle, pytorch:
        seeds |= module.seeds(folder)
    for target, inputs in seeds.items():
        (folder / target).mkdir(exist_ok=True)
        for name, data in inputs.items():
            (folder / target / name).write_bytes(data)


def shifted(xml, start):
    return re.sub(rb'(?<= offset=")\d+', lambda found: b"%d" % (int(found[0]) + start), xml)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
