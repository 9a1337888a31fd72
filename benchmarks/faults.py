"""Negate one weight matrix of each ONNX model, and see whether `verify` blames the right place.

It must also pass the IR that has no fault.
"""

import random
from collections import defaultdict

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

from benchmarks.child import Wrong
from benchmarks.model_files import names_in_ir
from benchmarks.per_model import converted, each_model, parser_of, report_of, samples

NEAR, FARTHEST = 4, 12  # nodes after the one that reads the weight


def consumers_in(graph):
    consumers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            consumers[name].append(node)
    return consumers


def plant(model, consumers, seed):
    """The name of the weight that was negated."""
    matrices = [
        weight
        for weight in model.graph.initializer
        if len(weight.dims) > 1
        and len(consumers[weight.name]) == 1
        and consumers[weight.name][0].op_type in ("Conv", "Gemm", "MatMul")
    ]
    weight = random.Random(seed).choice(matrices)
    weight.CopyFrom(from_array(-to_array(weight), weight.name))
    return weight.name


def tensors_near(weight, consumers, kept):
    """Fusions remove names, so the reach grows until it holds one that the IR has kept."""
    near, last = set(), {weight}
    for distance in range(FARTHEST + 1):
        nodes = (node for name in last for node in consumers[name] if node.op_type != "Shape")
        last = {name for node in nodes for name in node.output if name}
        near |= last
        if distance >= NEAR and not near.isdisjoint(kept):
            break
    return near


def check(path, folder, seed):
    ir, faulty, inputs = folder / "out.xml", folder / "faulty.onnx", folder / "inputs.npz"
    np.savez(inputs, **samples(path)[0].inputs)
    if not report_of("verify", path, converted(path, ir), "--inputs", inputs)["match"]:
        raise Wrong("verify does not pass the IR that has no fault")
    model = onnx.load(path)
    consumers = consumers_in(model.graph)
    weight = plant(model, consumers, seed)
    near = tensors_near(weight, consumers, names_in_ir(ir))
    onnx.save(model, faulty)
    fault = report_of("verify", path, converted(faulty, ir), "--inputs", inputs)["first_wrong"]
    blamed = fault and fault["tensor"]
    if blamed not in near:
        raise Wrong(f"the fault is in {weight}, and verify blames {blamed or 'nothing'}")
    return weight, blamed


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="picks the weight")
    args, count = parser.parse_args(), 0
    for model, (weight, blamed) in each_model(args.models, check, args.seed):
        count += 1
        print(f"{model}: the fault in {weight} is located at {blamed}", flush=True)
    print(f"{count} of {len(args.models)} located")


if __name__ == "__main__":
    main()
