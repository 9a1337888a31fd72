"""The target for TFLite files, with the models of the tests as its seeds."""

import copy

import numpy as np

import graphwright
from fuzz.mutators import NUMBERS, rearrange, structured
from tests.formats.tflite import test_ops, test_quantization, test_state
from tests.formats.tflite.cases import CASES, cells
from tests.formats.tflite.nets import Net, normal, packed, schema


def seeds(folder):
    """Each output of a large case is a model of its own."""
    stored = Net()
    stored.show("DENSIFY", test_ops.sparse(stored, normal(4, 8), (2, 4)))
    stored.show("DEQUANTIZE", test_quantization.blockwise(stored, 2, 32), out="float32")
    stored.sign("first", {}, {})
    whole = stored, cells(), test_state.accumulator(), test_quantization.residual_network("int8")
    models = {f"whole-{index}": net.content() for index, net in enumerate(whole)}
    for name, build in CASES.items():
        model = build().model
        for output in model.subgraphs[0].outputs:
            models[f"{name}-{output}"] = packed(pruned(model, output))
    return {"tflite": models}


def pruned(model, output):
    """The part of a model that one output needs. Its other subgraphs stay whole."""
    model = copy.deepcopy(model)
    graph, needed, kept = model.subgraphs[0], {output}, []
    for op in reversed(graph.operators):
        if needed & set(op.outputs):
            needed |= {*op.inputs, *op.outputs} - {-1}
            kept.insert(0, op)
    places = {-1: -1} | {old: new for new, old in enumerate(sorted(needed))}
    for op in kept:
        op.inputs, op.outputs = [places[i] for i in op.inputs], [places[i] for i in op.outputs]
    graph.tensors, graph.operators = [graph.tensors[i] for i in sorted(needed)], kept
    graph.inputs, graph.outputs = [places[i] for i in graph.inputs if i in places], [places[output]]
    return model


def tflite(data, scratch, folder):
    model = graphwright.load(data)
    for tensor in model.tensors().values():
        if tensor.weight:
            next(tensor.weight.chunks(), None)


def tables_in(table):
    yield table
    for value in vars(table).values():
        for inner in value if isinstance(value, list) else [value]:
            if hasattr(inner, "Pack"):
                yield from tables_in(inner)


@structured
def mutate(data, rng):
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    graph = rng.choice([model.subgraphs[0], *model.subgraphs])
    codes = [model.operatorCodes[op.opcodeIndex] for op in graph.operators]
    buffers = [model.buffers[tensor.buffer] for tensor in graph.tensors]
    table = rng.choice([*tables_in(graph), *codes, *buffers, *model.signatureDefs])
    name, value = rng.choice([item for item in vars(table).items() if item[1] is not None])
    if isinstance(value, list):
        rearrange(value, rng, value.append)
    elif isinstance(value, np.ndarray):
        items = value.tolist()
        if items and rng.random() < 0.7:
            items[rng.randrange(len(items))] = rng.choice(NUMBERS)
        else:
            items = rng.choice([items[1:], [*items, rng.choice(NUMBERS)]])
        setattr(table, name, np.array(items).astype(value.dtype))
    elif name == "builtinCode":
        table.builtinCode, table.deprecatedBuiltinCode = rng.randrange(212), 0
    else:
        setattr(table, name, rng.choice(NUMBERS) if isinstance(value, int | float) else None)
    return packed(model)


TARGETS = {"tflite": (tflite, mutate)}
