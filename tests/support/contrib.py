"""Models of one op of onnxruntime's own domain."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from tests.support.models import onnx_model
from tests.support.routes import check_onnx, onnx_counts, written_onnx


def contrib_model(node, inputs, outputs=("float",), dynamic=1):
    """The model and its feeds. The first `dynamic` inputs are fed, and have an unknown first dim.

    The others are weights. An input of None, or an output type of "", is left out.
    """
    arrays = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    feeds = {name: x for name, x in arrays.items() if int(name[1:]) < dynamic}
    names = ", ".join('""' if x is None else f"x{i}" for i, x in enumerate(inputs))
    results = ", ".join(f"y{i}" if dtype else '""' for i, dtype in enumerate(outputs))
    ports = ", ".join(f"{dtype}[] y{i}" for i, dtype in enumerate(outputs) if dtype)
    weights = {name: x for name, x in arrays.items() if name not in feeds}
    model = onnx_model(
        f"() => ({ports}) {{ {results} = com.microsoft.{node} ({names}) }}", **weights
    )
    for name, x in feeds.items():
        dtype, shape = onnx.helper.np_dtype_to_tensor_dtype(x.dtype), [None, *x.shape[1:]]
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, shape[: x.ndim]))
    return model, feeds


def check_contrib(node, inputs, outputs=("float",), dynamic=1, **options):
    """Every route gives what onnxruntime gives, and in ONNX the op stays whole."""
    model, feeds = contrib_model(node, inputs, outputs, dynamic)
    with tempfile.TemporaryDirectory() as folder:
        written = written_onnx(model, Path(folder) / "out.onnx")
    assert onnx_counts(written) == onnx_counts(model)
    return check_onnx(model, feeds, skip=["onnx-other-opset"], **options)  # which changes nothing
