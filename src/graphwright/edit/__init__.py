"""Query a model's graph, edit it in place, and compare it with another."""

from graphwright.edit.bounds import Bounds, value_bounds
from graphwright.edit.editor import Editor
from graphwright.edit.ports import Connection, InPort, OutPort
from graphwright.graph import DType, Fact, Node, Tensor
from graphwright.graph.compare import first_difference

__all__ = [
    "Bounds",
    "Connection",
    "DType",
    "Editor",
    "Fact",
    "InPort",
    "Node",
    "OutPort",
    "Tensor",
    "first_difference",
    "value_bounds",
]
