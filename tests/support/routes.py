"""Holding every route through graphwright against a reference."""

import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import graphwright
from tests.support.facts import assert_facts_hold
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

ROUTES = ("evaluator", "ir")


def check_onnx(model, *feeds, tolerance=1e-4, skip=()):
    """Every route gives what onnxruntime gives on the source. Returns the IR's layer counts."""
    runs = [(inputs, run_onnxruntime(model, inputs)) for inputs in feeds]
    return check_routes(model, runs, tolerance=tolerance, skip=skip)


def check_routes(source, runs, *, tolerance=1e-4, skip=()):
    """`runs` are pairs of inputs and the right outputs. Say in a comment why a route is skipped."""
    assert runs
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
        for feeds, wanted in runs:
            shapes = [np.shape(value) for value in feeds.values() if not isinstance(value, list)]
            for route, run in runners.items():
                assert_same(run(feeds), wanted, tolerance, f"{route}, at {shapes}")
        return layer_counts(xml) if xml.exists() else None


def layer_counts(xml):
    types = (layer.get("type") for layer in ElementTree.parse(xml).iter("layer"))
    return Counter(kind for kind in types if kind not in ("Const", "Parameter", "Result"))
