"""How the time to convert grows with the node count: python -m benchmarks.scaling."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx.helper import make_node

from benchmarks.commands import SCRATCH, command, measure

SIZES = 2_000, 20_000, 200_000


def chain(count):
    names = ["x", *(f"t{i}" for i in range(1, count)), "y"]
    kinds = "Tanh", "Sin", "Identity", "Cos"
    return [make_node(kinds[i % 4], [a], [b]) for i, (a, b) in enumerate(pairwise(names))]


def wide(count):
    """Each branch ends in a node that is removed, so every input of the Concat is replaced."""
    nodes = []
    for i in range(count // 2):
        nodes.append(make_node("LeakyRelu", ["x"], [f"a{i}"], alpha=2 + i / 8))
        nodes.append(make_node("Transpose", [f"a{i}"], [f"b{i}"], perm=[0, 1]))
    return [*nodes, make_node("Concat", [f"b{i}" for i in range(count // 2)], ["y"], axis=1)]


def shared_constant(count):
    names = ["x", *(f"t{i}" for i in range(1, count)), "y"]
    return [
        make_node("Tanh", [a], [b]) if i % 2 else make_node("Add", [a, "w"], [b])
        for i, (a, b) in enumerate(pairwise(names))
    ]


def seconds_for(nodes):
    x, y = (onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["n", 4]) for n in "xy")
    w = onnx.numpy_helper.from_array(np.arange(4, dtype=np.float32), "w")
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        source = Path(folder, "model.onnx")
        onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x], [y], [w])), source)
        return measure(command("graphwright", source, source.with_suffix(".xml")))[0]


for family in (chain, wide, shared_constant):
    times = [seconds_for(family(size)) for size in SIZES]
    listed = ", ".join(f"{n} nodes {t:.2f} s" for n, t in zip(SIZES, times, strict=True))
    growth = ", ".join(f"{after / before:.1f}x" for before, after in pairwise(times))
    print(f"{family.__name__}: {listed} ({growth})", flush=True)
