"""Files as they come, and the causes that broken ones are refused with."""

import gzip
import io
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest

import graphwright
from graphwright import GraphwrightError
from tests.support.models import floats, onnx_model

X, W = floats(2, 32), floats(32, 32)
DENSE = onnx_model("(float[2,32] x) => (y) { y = MatMul(x, w) }", w=W).SerializeToString()
PBTXT = """# Größe
node { name: "x" op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Neg" input: "x" }
"""


def assert_dense(source):
    (y,) = graphwright.evaluate(graphwright.load(source), {"x": X}).values()
    np.testing.assert_allclose(y, X @ W, atol=1e-4)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def external(location):
    model = onnx.load_from_string(DENSE)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


def zipped(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(member, "")
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["NET.ONNX", "net", "net.pb", "net.xml", "mes modèles 模型/a b"])
def test_the_content_tells_the_format_of_a_file_and_of_its_folder(tmp_path, name):
    path = write(tmp_path / name, DENSE)
    write(path.with_name("config.json"), b'{"a": 1}')
    write(path.with_name("._net.onnx"), b"\0\5\x16\7")
    assert_dense(path)
    assert_dense(tmp_path)


def test_a_folder_of_ir_in_capitals(tmp_path):
    for path in graphwright.convert(DENSE, tmp_path / "net.xml").files:
        path.rename(path.with_name(path.name.upper()))
    write(tmp_path / "labels.xml", b"<?xml version='1.0'?><labels/>")
    assert_dense(tmp_path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.onnx": DENSE, "b.pbtxt": PBTXT.encode()}, "2 models\nName one: 'a.onnx', 'b.pbtxt'"),
        ({"notes": b"hello"}, "holds no Caffe, IR, .* or Transformers model"),
        ({"config.json": b'{"a": 1}', "w": b"GGUF" * 9}, "\nw: it is a GGUF file"),
        ({"a.onnx": b"version https://git-lfs.github.com/spec/v1"}, "LFS"),
    ],
)
def test_a_folder_without_one_model(tmp_path, files, cause):
    for name, data in files.items():
        write(tmp_path / name, data)
    with pytest.raises(GraphwrightError, match=cause):
        graphwright.load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(tmp_path, encoding, newline):
    xml, _ = graphwright.convert(DENSE, tmp_path / "net.xml").files
    xml.write_text(xml.read_text(), encoding, newline=newline)
    assert_dense(xml)
    model = graphwright.load(PBTXT.replace("\n", newline).encode(encoding))
    np.testing.assert_array_equal(*graphwright.evaluate(model, {"x:0": X}).values(), -X)


FOREIGN = {
    "empty": b"",
    "truncated": DENSE[:900],
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "web page": b"\n\n<!DOCTYPE html>\n<html>",
    "not IR": b"<Error><Code>AccessDenied</Code></Error>",
    "JSON": b'{\n  "error": "Entry not found"}',
    "PyTorch": zipped("model/data.pkl"),
    "pickle": pickle.dumps({}),
    "NumPy": zipped("w.npy"),
    "zip archive": zipped("model.onnx"),
    "compressed": gzip.compress(DENSE),
    "safetensors": (8).to_bytes(8, "little") + b'{"w":{}}',
    "GGUF": b"GGUF\3\0\0\0",
    "Keras": b"\x89HDF\r\n\x1a\n",
    "ONNX as text": b"ir_version: 8\n",
    "not the weights": W.tobytes(),
}


@pytest.mark.parametrize("cause", FOREIGN)
def test_what_is_no_model_of_ours_is_named(tmp_path, cause):
    with pytest.raises(GraphwrightError) as caught:
        graphwright.load(write(tmp_path / "model.onnx", FOREIGN[cause]))
    assert cause in caught.value.cause + caught.value.hint


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("gone", "cannot read its data from 'gone'"),
        ("short", "'short' has 8 bytes"),
        ("../w", "outside"),
        ("..\\w", "outside"),
        ("link", "outside"),
        ("loop", "cannot read its data from 'loop'"),
        ("/w", "not a relative path"),
        ("C:w", "not a relative path"),
        (".", "not a regular file"),
    ],
)
def test_weights_that_are_missing_or_elsewhere(tmp_path, location, cause):
    write(tmp_path / "w", W.tobytes())
    write(tmp_path / "model/short", bytes(8))
    (tmp_path / "model/link").symlink_to("../w")
    (tmp_path / "model/loop").symlink_to("loop")
    with pytest.raises(GraphwrightError, match=cause):
        graphwright.load(write(tmp_path / "model/net.onnx", external(location)))


@pytest.fixture
def hub(tmp_path):
    """Converts from a cache that is laid out as the hub's client does it, with no network."""
    repository, commit = tmp_path / "cache/models--acme--tiny", "0123456789" * 4
    xml, weights = graphwright.convert(DENSE, tmp_path / "net.xml").files
    files = {
        "onnx/net.onnx": external("parts/w"),
        "onnx/parts/w": W.tobytes(),
        "onnx/lonely.onnx": external("gone"),
        "net.xml": xml.read_bytes(),
        "net.bin": weights.read_bytes(),
    }
    for number, (name, data) in enumerate(files.items()):
        link = repository / "snapshots" / commit / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(write(repository / f"blobs/{number}", data))
    for branch in ("main", "v2"):
        write(repository / "refs" / branch, commit.encode())

    def convert(address):
        line = [sys.executable, "-m", "graphwright", "convert", address, "-o", tmp_path / "out.xml"]
        settings = {"HF_HUB_CACHE": str(repository.parent), "HF_HUB_OFFLINE": "1"}
        return subprocess.run(line, env=os.environ | settings, capture_output=True, text=True)

    return convert


@pytest.mark.parametrize("address", ["hf://acme/tiny/onnx/net.onnx", "hf://acme/tiny@v2/net.xml"])
def test_a_model_on_the_hub(tmp_path, hub, address):
    assert hub(address).stderr == ""
    assert_dense(tmp_path / "out.xml")


def test_weights_are_asked_of_the_hub(hub):
    assert "cannot fetch 'onnx/gone'" in hub("hf://acme/tiny/onnx/lonely.onnx").stderr


def test_the_hub_needs_a_repository_and_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(GraphwrightError, match="Write hf://OWNER/REPO"):
        graphwright.load("hf://acme")
    with pytest.raises(GraphwrightError, match=r'not installed\n.*install "graphwright\[hub\]"'):
        graphwright.load("hf://acme/tiny/net.onnx")
