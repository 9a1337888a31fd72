"""Run ONNX's node tests by one route, and list each that does not pass.

python -m benchmarks.node_tests {evaluator,ir,onnx} [--only REGEX]
"""

import argparse
import pkgutil
import re
import tempfile
import warnings
from collections import Counter
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx

import graphwright
from benchmarks.child import in_child
from benchmarks.runtimes import OpenVino, expect, in_evaluator, native


def node_tests():
    """The name, model, inputs and outputs of each test on tensors of NumPy's own number types."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
        inputs, outputs = named(graph.input, inputs), named(graph.output, outputs)
        if all(x is not None for x in (*inputs.values(), *outputs.values())):
            yield case.name, case.model, inputs, outputs


def named(ports, values):
    return {port.name: plain(value) for port, value in zip(ports, values, strict=False)}


def plain(value):
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic):
        return None
    return np.asarray(value) if value.dtype.isbuiltin == 1 and value.dtype.kind in "biuf" else None


def check(route, folder, model, inputs, outputs):
    source = Path(folder, "source.onnx")
    onnx.save(model, source)
    if route == "evaluator":
        results = in_evaluator(source)(inputs)
    else:
        converted = Path(folder, "out.xml" if route == "ir" else "out.onnx")
        graphwright.convert(source, converted)
        results = native(converted)(inputs)
    for name, value in outputs.items():
        expect(results, {name: value}, 1e-2 if value.dtype == np.float16 else 1e-3)


def import_ahead(route):
    """Or each child would spend most of its time on imports."""
    for module in pkgutil.walk_packages(graphwright.__path__, "graphwright."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    if route == "ir":
        OpenVino.imported()
    elif route == "onnx":
        import_module("onnxruntime")


def report(title, job, cases):
    """Run `job(scratch folder, *arguments)` for each `(name, *arguments)`; list the failures."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for name, *arguments in cases:
            status, reason = in_child(job, folder, *arguments, seconds=60)
            counts[status] += 1
            if status != "ok":
                print(f"{status:6} {name}: {reason}".replace(f"{folder}/", ""), flush=True)
    print(
        f"{title}: {counts['ok']} of {counts.total()} pass,",
        f"{counts['wrong']} run and are wrong, {counts['failed']} do not run",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("route", choices=["evaluator", "ir", "onnx"])
    parser.add_argument("--only", default="", help="a regular expression for the tests' names")
    args = parser.parse_args()
    import_ahead(args.route)
    tests = [test for test in node_tests() if re.search(args.only, test[0])]
    report(args.route, partial(check, args.route), tests)


if __name__ == "__main__":
    main()
