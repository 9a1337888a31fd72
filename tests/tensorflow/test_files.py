"""Each kind of TensorFlow file, and what is said when one is wrong."""

import subprocess
import sys
import zipfile

import numpy as np
import pytest
from onnx import parser

import graphwright
from graphwright.errors import GraphwrightError, InvalidModel, Unsupported, UsageError
from graphwright.formats.tensorflow.bundle import Bundle
from tests.support.runtimes import assert_same, openvino_runner
from tests.support.tensorflow import check_tf, new_graph, normal, session, tf, v1

W, BIAS, X = normal(40, 600), normal(600), normal(2, 40)  # W is large enough to be copied whole
Y = X @ W + BIAS


class Dense(tf.Module):
    def __init__(self):
        self.w, self.bias = tf.Variable(W, name="same"), tf.Variable(BIAS, name="same")

    @tf.function(input_signature=[tf.TensorSpec([None, 40], name="x")])
    def affine(self, x):
        y = tf.function(lambda x: tf.matmul(x, self.w, name="product"))(x) + self.bias
        return {"y": y, "again": y}

    @tf.function(input_signature=[tf.TensorSpec([None, 40], name="x")])
    def negative(self, x):
        return {"y": -x}


def dense_v1(running, *, use_resource):
    x = v1.placeholder(tf.float32, [None, 40], "x")
    w = v1.Variable(W, name="w", use_resource=use_resource)
    parts = {"partitioner": v1.fixed_size_partitioner(3), "use_resource": use_resource}
    bias = v1.get_variable("bias", [600], initializer=lambda s, **_: tf.zeros(s), **parts)
    y = tf.identity(x @ w + bias, "y")
    running.run(v1.global_variables_initializer())
    for part, values in zip(bias, np.split(BIAS, 3), strict=True):
        part.load(values, running)
    return x, y


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensorflow")
    module = Dense()
    both = {"serving_default": module.affine, "negative": module.negative}
    tf.saved_model.save(module, str(folder / "v2"), both)
    tf.saved_model.save(module, str(folder / "choice"), {"a": module.affine, "b": module.negative})
    with new_graph(), session() as running:
        x, y = dense_v1(running, use_resource=False)
        frozen = v1.graph_util.convert_variables_to_constants(running, running.graph_def, ["y"])
        v1.train.Saver().save(running, str(folder / "ckpt/model"))
        tf.io.write_graph(running.graph_def, str(folder), "unfrozen.pb", as_text=False)
    (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
    (folder / "frozen.txt").write_text(f"# A comment\n{frozen}", "utf-8-sig", newline="\r\n")
    for name, as_text in (("v1", False), ("v1-text", True)):
        with new_graph(), session() as running:
            x, y = dense_v1(running, use_resource=True)
            builder = v1.saved_model.Builder(str(folder / name))
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
            builder.add_meta_graph_and_variables(running, ["serve"], {"only": signature})
            signature = v1.saved_model.predict_signature_def({"x": x}, {"y": -x})
            builder.add_meta_graph(["serve", "gpu"], {"only": signature})
            builder.save(as_text)
    return folder


def test_each_kind_converts_where_tensorflow_cannot_be_imported(files, tmp_path):
    sources = ["v2", "v2/saved_model.pb", "v1", "v1-text"]
    sources += ["frozen.pb", "frozen.txt", "ckpt/model.meta", "unfrozen.pb"]
    script = f"""
import sys
sys.modules["tensorflow"] = sys.modules["onnx"] = None
import graphwright
for index, source in enumerate({sources}):
    options = {{"checkpoint": "ckpt"}} if source == "unfrozen.pb" else {{}}
    graphwright.convert(source, sys.argv[1] + f"/{{index}}.xml", **options)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=files, check=True)
    for index in range(len(sources)):
        port = "" if index < 4 else ":0"
        results = openvino_runner(tmp_path / f"{index}.xml")({f"x{port}": X})
        assert_same(results, {f"y{port}": Y}, where=sources[index])


def interface(model):
    return [parameter.name for parameter in model.graph.parameters], model.graph.output_names


def test_the_interface_has_no_saver_and_no_initialiser(files):
    assert interface(graphwright.load(files / "v2")) == (["x"], ["again", "y"])
    assert interface(graphwright.load(files / "ckpt/model.meta")) == (["x:0"], ["y:0"])


@pytest.mark.parametrize(
    ("source", "options"),
    [("v2", {"signature": "negative"}), ("v1", {"tags": ["gpu", "serve"]})],
)
def test_tags_and_signatures_choose_the_graph(files, source, options):
    model = graphwright.load(files / source, **options)
    assert_same(graphwright.evaluate(model, {"x": X}), {"y": -X})


def test_a_model_can_be_cut_inside_a_function(files):
    (inner,) = (n for n in graphwright.load(files / "v2").tensors() if n.endswith("/product:0"))
    head = graphwright.load(files / "v2", outputs=[inner.removesuffix(":0")])
    assert_same(graphwright.evaluate(head, {"x": X}), {inner: X @ W})
    tail = graphwright.load(files / "v2", inputs=[inner], outputs=["y"])
    assert_same(graphwright.evaluate(tail, {inner: Y}), {"y": Y + BIAS})


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("unfrozen.pb", {}, "not frozen.*\n.*--checkpoint"),
        ("unfrozen.pb", {"checkpoint": "ckpt/other"}, "--checkpoint: 'ckpt/model'"),
        ("unfrozen.pb", {"checkpoint": "v2/variables"}, "has no 'w'"),
        ("v1", {"tags": ["train"]}, "--tags: '(gpu,serve', 'serve|serve', 'serve,gpu)'"),
        ("v2", {"signature": "other"}, "--signature: 'negative', 'serving_default'"),
        ("ckpt/model.index", {}, "no graph\nName the .meta file"),
        ("choice", {}, "several signatures\n.*--signature: 'a', 'b'"),
        ("frozen.pb", {"signature": "a"}, "GraphDef has no tags and no signatures"),
        ("frozen.pb", {"outputs": ["matmol"]}, "closest names: 'matmul"),
    ],
)
def test_a_wrong_request_is_told_the_choices(files, monkeypatch, source, options, message):
    monkeypatch.chdir(files)
    with pytest.raises(UsageError, match=message):
        graphwright.load(source, **options)


def test_variables_are_found_by_name_where_there_is_no_saver(tmp_path):
    objects = tf.train.Checkpoint(layer=tf.Variable(W, name="w")).write(str(tmp_path / "objects"))
    with new_graph() as graph, session() as running:
        tf.matmul(v1.placeholder(tf.float32, [2, 40], "x"), v1.Variable(W, name="w"), name="y")
        graph_def = graph.as_graph_def()
        running.run(v1.global_variables_initializer())
        names = v1.train.Saver().save(running, str(tmp_path / "names"))
    for checkpoint in (objects, f"{names}.index"):
        model = graphwright.load(graph_def, checkpoint=checkpoint)
        assert_same(graphwright.evaluate(model, {"x:0": X}), {"y:0": X @ W})


def test_the_bundle_gives_what_tensorflow_saved(tmp_path):
    saved = {f"layer{i}/kernel": normal(i % 3, 2) for i in range(50)}
    saved |= {"flag": np.array(True), "half": normal(3, dtype=np.float16)}
    prefix, texts, rows = str(tmp_path / "all"), ["", "é" * 200], normal(9000, 2)
    names = [*saved, "texts", "rows", "rows"]
    parts = [""] * (len(saved) + 1) + ["9000 2 0,100:-", "9000 2 100,8900:-"]
    tensors = [*saved.values(), texts, rows[:100], rows[100:]]
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=parts, tensors=tensors)
    bundle = Bundle(tmp_path / "all")
    assert_same({name: bundle.weight(name).array() for name in saved}, saved, 0)
    assert bundle.weight("texts").array().tolist() == texts
    assert_same({"": bundle.weight("rows").array()}, {"": rows}, 0)
    assert_same({"": bundle.weight("rows", [(50, 99), (1, 1)]).array()}, {"": rows[50:149, 1:]}, 0)


@pytest.mark.parametrize("suffix", [".xml", ".onnx"])
@pytest.mark.parametrize("damaged", ["model.data-00000-of-00001", "model.index"])
def test_a_changed_byte_of_a_checkpoint_is_noticed(files, tmp_path, damaged, suffix):
    for file in (files / "ckpt").iterdir():
        data = bytearray(file.read_bytes())
        data[len(data) // 3] ^= file.name == damaged
        (tmp_path / file.name).write_bytes(data)
    with pytest.raises(InvalidModel, match="corrupt"):
        graphwright.convert(tmp_path / "model.meta", tmp_path / f"out{suffix}")
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.txt", "v2/saved_model.pb"])
def test_a_truncated_file_is_refused(files, name):
    data = (files / name).read_bytes()
    with pytest.raises(InvalidModel, match=r"truncated|not a valid text"):
        graphwright.load(data[: len(data) // 2])


def test_a_keras_file_is_told_how_to_export(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "3.0.0"}')
    (tmp_path / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    for name in ("model.keras", "model.h5"):
        with pytest.raises(Unsupported, match=r"load_model\(PATH\).export"):
            graphwright.load(tmp_path / name)


def test_an_onnx_file_may_be_named_pb(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
    (tmp_path / "model.pb").write_bytes(parser.parse_model(text).SerializeToString())
    assert interface(graphwright.load(tmp_path / "model.pb")) == (["x"], ["y"])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint16", "int64", "?"])
def test_constants_that_are_lists_of_values(tmp_path, dtype):
    """A list that stops early repeats its last value."""
    graph = v1.GraphDef()
    values = (np.arange(700) % 101).astype(dtype).tolist()
    for name, listed in {"none": [], "some": values[:400], "all": values}.items():
        tensor = tf.make_tensor_proto(np.zeros(1, dtype))
        (field,) = (f.name for f, _ in tensor.ListFields() if f.name.endswith("_val"))
        stored = np.array(listed, dtype)
        getattr(tensor, field)[:] = (stored.view("u2") if field == "half_val" else stored).tolist()
        tensor.tensor_shape.dim[0].size = 700
        graph.node.add(name=name, op="Const").attr["value"].tensor.CopyFrom(tensor)
    (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
    wanted = {f"{node.name}:0": tf.make_ndarray(node.attr["value"].tensor) for node in graph.node}
    model = graphwright.load(tmp_path / "model.pb", outputs=list(wanted))
    assert_same(graphwright.evaluate(model, {}), wanted, 0)


def test_an_iterator_and_a_queue_are_inputs():
    with new_graph() as graph:
        data = tf.data.Dataset.from_tensor_slices((X, np.int32([1, 2]))).batch(2)
        rows, labels = v1.data.make_one_shot_iterator(data).get_next()
        queued = tf.queue.FIFOQueue(9, [tf.float32], [[40]]).dequeue_many(2, name="queue")
        tf.add(rows * tf.cast(labels[:, None], tf.float32), queued, "y")
    model = graphwright.load(graph.as_graph_def())
    names = ["IteratorGetNext:0", "IteratorGetNext:1", "queue:0"]
    assert interface(model) == (names, ["y:0"])
    shapes = [parameter.declared.shape for parameter in model.graph.parameters]
    assert [[d if isinstance(d, int) else None for d in s] for s in shapes] == [
        [None, 40],
        [None],
        [2, 40],
    ]
    feeds = dict(zip(names, (X, np.int32([1, 2]), X), strict=True))
    assert_same(graphwright.evaluate(model, feeds), {"y:0": X * np.float32([[2], [3]])})


@pytest.mark.parametrize("dataflow", [False, True])
def test_asserts_go_away(dataflow):
    def build(x):
        with tf.control_dependencies([v1.assert_less(x, 100.0), tf.print(x[0, 0] * 0)]):
            return tf.debugging.check_numerics(tf.nn.relu(x), "bad")

    assert check_tf(build, {"x": X}, dataflow=dataflow) == {"ReLU": 1}


def refusal(tmp_path, build, **options):
    with new_graph() as graph:
        tf.identity(build(), "y")
    with pytest.raises(GraphwrightError) as caught:
        graphwright.convert(graph.as_graph_def(), tmp_path / "out.xml", **options)
    return str(caught.value)


def test_an_input_of_unknown_rank_is_named_with_the_flag(tmp_path):
    message = refusal(tmp_path, lambda: tf.squeeze(v1.placeholder(tf.float32, None, "x")))
    assert "the rank of 'x:0' is not known" in message
    assert "--input 'x:0[" in message


def test_an_attribute_that_is_not_read_is_refused(tmp_path):
    def build():
        y = tf.nn.relu(v1.placeholder(tf.float32, [2]))
        y.op._set_attr("leak", v1.AttrValue(f=0.5))
        return y

    assert "the attribute 'leak' is not supported" in refusal(tmp_path, build)


def test_an_unknown_op_can_be_cut_away(tmp_path):
    with new_graph() as graph:
        decoded = tf.io.decode_base64(v1.placeholder(tf.string, [2], "text"))
        tf.nn.relu(tf.strings.to_number(decoded, name="numbers"), "y")
    with pytest.raises(Unsupported, match="DecodeBase64"):
        graphwright.convert(graph.as_graph_def(), tmp_path / "out.xml")
    model = graphwright.load(graph.as_graph_def(), inputs=["numbers[2]{f32}"])
    assert interface(model) == (["numbers:0"], ["y:0"])


def test_a_training_graph_is_cut_down_to_inference(tmp_path):
    with new_graph(dataflow=True), session() as running:
        x, labels = (
            v1.placeholder(tf.float32, [None, n], name) for n, name in ((40, "x"), (600, "t"))
        )
        training = v1.placeholder_with_default(True, [], "training")
        y = x @ v1.Variable(W, use_resource=False)
        y = tf.identity(tf.cond(training, lambda: tf.nn.dropout(y, 0.5), lambda: y), "y")
        loss = tf.reduce_mean((y - labels) ** 2)
        v1.summary.scalar("loss", loss)
        v1.train.AdamOptimizer().minimize(loss)
        running.run(v1.global_variables_initializer())
        v1.train.Saver(sharded=True).save(running, str(tmp_path / "model"))
    model = graphwright.load(tmp_path / "model.meta", inputs=["training->False"], outputs=["y"])
    assert interface(model) == (["x:0"], ["y:0"])
    assert_same(graphwright.evaluate(model, {"x:0": X}), {"y:0": X @ W})


def test_a_signature_may_feed_any_tensor_and_reuse_a_key(tmp_path):
    with new_graph(), session() as running:
        ids = v1.sparse_placeholder(tf.float32, [None, 3])
        gain = v1.placeholder_with_default(1.0, [])
        inputs, outputs = {"ids": ids, "gain": gain}, {"gain": ids.values * gain}
        v1.saved_model.simple_save(running, str(tmp_path / "model"), inputs, outputs)
    model = graphwright.load(tmp_path / "model")
    names = ["gain", "ids/indices", "ids/values", "ids/dense_shape"]
    assert interface(model) == (names, ["gain_output"])
    values = np.float32(2), np.int64([[0, 1]]), np.float32([4]), np.int64([1, 3])
    results = graphwright.evaluate(model, dict(zip(names, values, strict=True)))
    assert_same(results, {"gain_output": np.float32([8])})
