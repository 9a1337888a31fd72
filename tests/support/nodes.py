"""ONNX models of a node or two, whose input and output types follow from arrays."""

import numpy as np
import onnx

from tests.support.models import onnx_model, port_like
from tests.support.routes import check_routes
from tests.support.runtimes import run_onnxruntime


def model_of(nodes, feeds, outputs=None, *, opset=21, dynamic=(), constants=None):
    """`nodes` is ONNX text, and the outputs are those of its last line.

    The inputs named in `dynamic` have unknown sizes. `outputs` gives their types and ranks.
    """
    names = [name.strip() for name in nodes.splitlines()[-1].partition("=")[0].split(",")]
    model = onnx_model(f"() => () {{ {nodes} }}", opset, **(constants or {}))

    model.graph.input.extend(
        port_like(name, x, static=name not in dynamic) for name, x in feeds.items()
    )
    for name in names:
        model.graph.output.append(
            port_like(name, outputs[name], static=False)
            if outputs
            else onnx.ValueInfoProto(name=name)
        )
    return model


def check_nodes(nodes, *, opset=21, wanted=None, tolerance=1e-4, skip=(), **arrays):
    """Every route agrees with onnxruntime, or with `wanted`, however much is known in advance.

    Inputs with a one-letter name are data, and the others are settings. First the data's sizes are
    static and the settings constant; then the sizes are unknown and the settings are inputs.
    """
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    data = {name: array for name, array in arrays.items() if len(name) == 1}
    settings = {name: array for name, array in arrays.items() if name not in data}
    wanted = wanted or run_onnxruntime(model_of(nodes, arrays, opset=opset), arrays)
    for feeds, constants, dynamic in ((data, settings, ()), (arrays, {}, data)):
        model = model_of(nodes, feeds, wanted, opset=opset, dynamic=dynamic, constants=constants)
        check_routes(model, [(feeds, wanted)], tolerance=tolerance, skip=skip)
