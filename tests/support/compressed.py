"""Models with matrices for `--weights`, and what becomes of them."""

import numpy as np
import onnx

import graphwright
from tests.support.models import floats, onnx_model
from tests.support.runtimes import openvino_runner, run_onnxruntime

TARGETS = ["xml", "onnx"]
IDS = {"ids": np.array([[3, -1, 0, 77, 3], [9, 8, 7, 6, 5]])}
_FLOAT_PRODUCTS = {"session.qdq_matmulnbits_accuracy_level": "1"}

_LANGUAGE_MODEL = """(int64[b, n] ids) => (float[b, n, 320] y) {
    rows = Gather(table, ids)
    wide = MatMul(rows, up)
    active = Relu(wide)
    narrow = MatMul(active, down)
    hidden = Add(rows, narrow)
    y = MatMul(hidden, head)
}"""


def learned(*shape, seed=0):
    return floats(*shape, seed=seed) / 8


def language_model(opset=21, **changes):
    """Its head is a transposed copy of its table, as exporters store a tied one."""
    table = learned(320, 128)
    weights = {"table": table, "head": table.T, "up": learned(128, 384), "down": learned(384, 128)}
    return onnx_model(_LANGUAGE_MODEL, opset, **weights | changes)


def dense(matrix):
    text = "(float[n, {}] x) => (float[n, {}] y) {{ y = MatMul(x, w) }}"
    return onnx_model(text.format(*matrix.shape), w=matrix)


def run(path, feeds):
    """In the file's own runtime, with its optimiser, but with activations left in floats."""
    if path.suffix == ".xml":
        return openvino_runner(path)(feeds)
    return run_onnxruntime(path, feeds, optimising=True, settings=_FLOAT_PRODUCTS)


def error_of(path, source, feeds):
    """The worst output's error, relative to its norm."""
    got, wanted = run(path, feeds), run_onnxruntime(source, feeds)
    assert all((got[k].dtype, got[k].shape) == (y.dtype, y.shape) for k, y in wanted.items())
    pairs = ((got[name].astype(float), y.astype(float)) for name, y in wanted.items())
    return max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs)


def weight_bytes(path):
    if path.suffix == ".xml":
        return path.with_suffix(".bin").stat().st_size
    return sum(len(tensor.raw_data) for tensor in onnx.load(path).graph.initializer)


def rounded(matrix, path, **options):
    """The matrix that the runtime computes with."""
    conversion = graphwright.convert(dense(matrix), path, **options)
    assert conversion.weights.total() == matrix.size
    return run(path, {"x": np.eye(len(matrix), dtype=np.float32)})["y"]
