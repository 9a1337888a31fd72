"""Models, graphs, nodes and tensors: the representation that every stage works on."""

from graphwright.graph.builder import NodeBuilder
from graphwright.graph.dtypes import DType
from graphwright.graph.facts import VALUE_LIMIT, Element, Fact, Ratio, Shape
from graphwright.graph.inference import Inference
from graphwright.graph.model import Model
from graphwright.graph.op import Constant, Effect, Op, Parameter, Result
from graphwright.graph.structure import ABSENT, Graph, Node, Origin, Tensor
from graphwright.graph.weights import Array, Weight

__all__ = [
    "ABSENT",
    "VALUE_LIMIT",
    "Array",
    "Constant",
    "DType",
    "Effect",
    "Element",
    "Fact",
    "Graph",
    "Inference",
    "Model",
    "Node",
    "NodeBuilder",
    "Op",
    "Origin",
    "Parameter",
    "Ratio",
    "Result",
    "Shape",
    "Tensor",
    "Weight",
]
