"""One random graph, before and after optimising."""

import tempfile
from pathlib import Path

import numpy as np

import graphwright
from tests.differential.graphs import random_inputs, random_model
from tests.support.facts import assert_facts_hold
from tests.support.runtimes import assert_same

TOLERANCE = 2e-3


def compare(seed):
    """Returns how many sets of inputs the graph accepted, and so were compared."""
    model = random_model(seed)
    runs = []
    for attempt in range(6):
        feeds = random_inputs(model, [seed, attempt])
        try:
            runs.append((feeds, graphwright.evaluate(model, feeds)))
        except graphwright.GraphwrightError:
            continue
    if not runs:
        return 0
    versions = {"as built": model, "optimised": graphwright.optimize(model)}
    target, suffix = [("ir", ".xml"), ("onnx", ".onnx")][seed % 2]
    versions[f"for {target}"] = graphwright.optimize(model, target)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model").with_suffix(suffix)
        graphwright.save(versions[f"for {target}"], path)
        versions[f"read back from {target}"] = graphwright.load(path)
        for feeds, wanted in runs:
            for label, version in versions.items():
                shapes = [np.shape(value) for value in feeds.values()]
                where = f"of seed {seed} {label}, at {shapes}:\n{model}\n{version}"
                try:
                    got = assert_facts_hold(version, feeds)
                except (AssertionError, graphwright.GraphwrightError) as error:
                    raise AssertionError(f"{error} {where}") from error
                assert_same(got, wanted, TOLERANCE, where)
    return len(runs)
