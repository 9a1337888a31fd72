"""Writing small .pdmodel and .pdiparams files by hand."""

import struct

from graphwright.formats.paddle.schema import SCHEMA

CODES = {"bool": 0, "int32": 2, "int64": 3, "float32": 5, "float64": 6, "int8": 21}
ATTRIBUTES = {int: (0, "i"), float: (1, "f"), bytes: (2, "s"), list: (3, "ints"), bool: (6, "b")}


def variable(name, shape, dtype="float32", *, persistable=False):
    tensor = {"data_type": CODES[dtype], "dims": shape}
    declared = {"type": 7, "dense_tensor": {"tensor": tensor}}
    return {"name": name, "type": declared, "persistable": persistable}


def op(kind, inputs, output=(), **attributes):
    """A slot holds a name or a list of them. `output` is the slot `Out`, or else all the slots."""
    outputs = output if isinstance(output, dict) else {"Out": output}
    described = {"type": kind, "inputs": slots(inputs), "outputs": slots(outputs), "attrs": []}
    for name, value in attributes.items():
        code, field = (8, "block_idx") if name == "sub_block" else ATTRIBUTES[type(value)]
        described["attrs"].append({"name": name, "type": code, field: value})
    return described


def slots(given):
    return [
        {"parameter": slot, "arguments": [names] if isinstance(names, str) else names}
        for slot, names in given.items()
    ]


def pdmodel(variables, ops, feeds, fetches, *bodies, version=2_006_002):
    """Each of `bodies` is the list of ops of a further block."""
    lists = [
        {"name": name, "type": {"type": code}, "persistable": True}
        for name, code in (("feed", 9), ("fetch", 10))
    ]
    first = [op("feed", {"X": "feed"}, name, col=place) for place, name in enumerate(feeds)]
    last = [op("fetch", {"X": name}, "fetch", col=place) for place, name in enumerate(fetches)]
    blocks = [{"idx": 0, "parent_idx": -1, "vars": lists + variables, "ops": first + ops + last}]
    blocks += [{"idx": i, "parent_idx": 0, "ops": body} for i, body in enumerate(bodies, 1)]
    return SCHEMA["ProgramDesc"](blocks=blocks, version={"version": version}).SerializeToString()


def pdiparams(*arrays):
    records = []
    for array in arrays:
        described = SCHEMA["TensorDesc"](data_type=CODES[array.dtype.name], dims=array.shape)
        header = described.SerializeToString()
        records.append(struct.pack("<IQIi", 0, 0, 0, len(header)) + header + array.tobytes())
    return b"".join(records)
