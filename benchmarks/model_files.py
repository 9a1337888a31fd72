"""Looking into ONNX and IR files, and editing ONNX, without graphwright's own readers."""

import re
from collections import Counter
from xml.etree import ElementTree

import onnx


def op_counts(path):
    """Those in bodies too, without constants, inputs and outputs."""
    if path.suffix == ".xml":
        kinds = [layer.get("type") for layer in ElementTree.parse(path).iter("layer")]
    else:
        model = onnx.load(path, load_external_data=False)
        kinds = [kind for graph in (model.graph, *model.functions) for kind in _op_types(graph)]
    return Counter(k for k in kinds if k not in {"Const", "Constant", "Parameter", "Result"})


def _op_types(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from _op_types(attribute.g)


def names_in_ir(path):
    """Of the tensors outside bodies. A comma within a name has a backslash before it."""
    ports = ElementTree.parse(path).iterfind("layers/layer/output/port[@names]")
    lists = (re.split(r"(?<!\\),", port.get("names")) for port in ports)
    return {name.replace("\\,", ",") for names in lists for name in names}


def computed_names(model):
    nodes = (node for node in model.graph.node if node.op_type != "Constant")
    return [name for node in nodes for name in node.output if name]


def with_input_shapes_only(path):
    model = onnx.load(path)
    model.graph.ClearField("value_info")
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    return model


def exposing(path, names):
    """The bytes of the model, with these tensors as outputs too."""
    model = onnx.load(path)
    outputs = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
    return model.SerializeToString()
