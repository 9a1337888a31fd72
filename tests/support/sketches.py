"""Models of many single ops, which share the cost of a conversion."""

import tempfile
from pathlib import Path

from tests.support.models import onnx_model, port_like
from tests.support.routes import check_routes, onnx_counts, written_onnx
from tests.support.runtimes import assert_same, run_onnxruntime


def side_by_side(calls, feeds, opset=21, static=(), **weights):
    """A model whose outputs y0, y1, ... are calls such as `Add(x, y)`.

    Its inputs are like `feeds`, with unknown sizes but for those named in `static`.
    """
    nodes = "\n".join(f"y{index} = {call}" for index, call in enumerate(calls))
    model = onnx_model(f"() => () {{ {nodes} }}", opset, **weights)
    for name, value in feeds.items():
        model.graph.input.append(port_like(name, value, static=name in static))
    for index in range(len(calls)):
        model.graph.output.add(name=f"y{index}")
    return model


def check_newest(model, feeds, wanted):
    """For ops that onnxruntime does not know yet: they stay whole, and it runs them in opset 21."""
    check_routes(model, [(feeds, wanted)], skip=["onnx"])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        assert onnx_counts(written_onnx(model, path)) == onnx_counts(model)
        assert_same(run_onnxruntime(written_onnx(model, path, opset=21), feeds), wanted)


def assert_stays_whole(model):
    """From ONNX to ONNX, it gains no node."""
    with tempfile.TemporaryDirectory() as folder:
        written = written_onnx(model, Path(folder) / "model.onnx")
    assert len(written.graph.node) <= len(model.graph.node), onnx_counts(written)
