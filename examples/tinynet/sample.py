"""The contract suite's network as a TinyNet file."""

import json

TENSOR = "{}"  # how the format names the output of a node


def write(folder, weights, last_op=None):
    nodes = {
        "w": {"op": "weight", "values": weights.tolist()},
        "product": {"op": "dense", "of": ["x", "w"]},
        "active": {"op": "relu", "of": ["product"]},
        "y": {"op": last_op or "add", "of": ["active", "active"]},
    }
    heads = {"main": ["y"], "features": ["active"]}
    net = {"tinynet": 1, "inputs": {"x": ["n", len(weights)]}, "nodes": nodes, "heads": heads}
    (folder / "net.json").write_text(json.dumps(net))
    return folder / "net.json"
