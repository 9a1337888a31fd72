"""Holding every route through graphwright against a reference."""

import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx

import graphwright
from graphwright.errors import Unsupported
from tests.support.facts import assert_facts_hold
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

ROUTES = ("evaluator", "ir", "ir-read-back", "onnx", "onnx-other-opset")

_NEEDED_OPSET = []


@contextmanager
def needs_opset(opset):
    """Declares that an older opset may refuse a test's models. The route then takes this one."""
    _NEEDED_OPSET.append(opset)
    try:
        yield
    finally:
        _NEEDED_OPSET.pop()


def check_onnx(model, *feeds, tolerance=1e-4, skip=()):
    """Every route gives what onnxruntime gives on the source. Returns the IR's layer counts."""
    runs = [(inputs, run_onnxruntime(model, inputs)) for inputs in feeds]
    return check_routes(model, runs, tolerance=tolerance, skip=skip)


def check_routes(source, runs, *, tolerance=1e-4, skip=()):
    """`runs` are pairs of inputs and the right outputs. Say in a comment why a route is skipped."""
    assert runs
    assert set(skip) <= set(ROUTES)
    loaded = graphwright.load(source)
    optimised = graphwright.optimize(loaded)
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder) / "model.xml"
        runners = {}
        if "evaluator" not in skip:
            runners["as loaded"] = lambda feeds: assert_facts_hold(loaded, feeds)
            runners["optimised"] = lambda feeds: assert_facts_hold(optimised, feeds)
        if "ir" not in skip:
            graphwright.convert(source, xml)
            runners["in OpenVINO"] = openvino_runner(xml)
            if "ir-read-back" not in skip:
                runners["read back from IR"] = partial(assert_facts_hold, graphwright.load(xml))
        if "onnx" not in skip:
            runners |= _onnx_runners(source, Path(folder), "onnx-other-opset" not in skip)
        for feeds, wanted in runs:
            shapes = [np.shape(value) for value in feeds.values() if not isinstance(value, list)]
            for route, run in runners.items():
                assert_same(run(feeds), wanted, tolerance, f"{route}, at {shapes}")
        return layer_counts(xml) if xml.exists() else None


def _onnx_runners(source, folder, with_other_opset):
    """The model as ONNX, in its own opset and in one more."""
    same, other = folder / "same.onnx", folder / "other.onnx"
    opset = opset_of(written_onnx(source, same))
    runners = {"as ONNX": partial(run_onnxruntime, str(same))}
    if with_other_opset:
        opset = 13 if opset >= 18 else 21
        try:
            written_onnx(source, other, opset=opset)
        except Unsupported as error:
            if not _NEEDED_OPSET or "opset" not in str(error):
                error.add_note("If this refusal is right, declare it with @needs_opset.")
                raise
            written_onnx(source, other, opset=(opset := _NEEDED_OPSET[-1]))
        runners[f"as ONNX of opset {opset}"] = partial(run_onnxruntime, str(other))
    return runners


def written_onnx(source, path, **options):
    """Convert to ONNX, and return the file's model once the checker has passed it."""
    graphwright.convert(source, path, **options)
    model = onnx.load(path)
    types = [port.type for port in (*model.graph.input, *model.graph.output)]
    if all(t.tensor_type.HasField("shape") for t in types if t.HasField("tensor_type")):
        onnx.checker.check_model(model, full_check=True)
    else:  # the checker wants a rank for each input and output, though no runtime does
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    return model


def opset_of(model):
    return next(entry.version for entry in model.opset_import if not entry.domain)


def onnx_counts(model):
    """How often each op is in an ONNX model or graph, in bodies too."""
    counts = Counter()
    for node in getattr(model, "graph", model).node:
        counts[node.op_type] += 1
        for attribute in node.attribute:
            counts += onnx_counts(attribute.g)
    return counts


def layer_counts(xml):
    types = (layer.get("type") for layer in ElementTree.parse(xml).iter("layer"))
    return Counter(kind for kind in types if kind not in ("Const", "Parameter", "Result"))
