"""Small ONNX models and their inputs."""

import zlib

import numpy as np
import onnx


def onnx_model(text, opset=21, **weights):
    """`text` is a graph in ONNX's text syntax, less its name. Keywords become initialisers."""
    imports = f'"": {opset}' + ', "com.microsoft": 1' * ("com.microsoft." in text)
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> g {text}")
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def port_like(name, array, *, static):
    """An input or output of the array's type and rank, and if `static` of its sizes too."""
    shape = array.shape if static else [None] * array.ndim
    code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, code, shape)


def floats(*shape, seed=0):
    """Normal values, the same on every run."""
    random = np.random.default_rng([seed, zlib.crc32(repr(shape).encode())])
    return random.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)
