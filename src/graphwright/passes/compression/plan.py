"""Choosing the bits of each matrix, and putting the result into the graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import gcd
from typing import TypeAlias

from graphwright.graph import DType, Graph, Model, Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.builder import Builder
from graphwright.passes.compression.matrices import Matrix, find_uses, is_lookup, prune_all
from graphwright.passes.compression.probe import probe_importance
from graphwright.passes.compression.quantization import F16_PEAK, Grids, Quantization
from graphwright.passes.compression.roles import last_products, needs_precision, reads_raw_input
from graphwright.passes.compression.survey import Survey, survey
from graphwright.passes.precision.demands import is_a
from graphwright.passes.precision.sensitivity import forget

Plan: TypeAlias = Mapping[Quantization, Sequence[Node]]  # with the nodes that read the matrix
Reader: TypeAlias = Callable[[Builder, Node, Quantization, Sequence[Node]], Tensor]
"""Builds a node's result from its quantised matrix. It also gets all nodes that read the matrix."""

_LEAST_GROUP = 16
_F32_PEAK = 2.0**120
_WIDEST_SPREAD = 256  # beside a weight this much larger, another rounds to 0 even in 8 bits
_WIDEST_RAW_SPREAD = 32  # on a model's input, the small weights may matter as much as the large
_SEARCH_LIMIT = 8  # tensors


def choose(model: Model, group: int | None, *, in_f16: bool = False) -> Plan:
    """Plan for int4 in groups of this size, or with None for int8. Notes say what is left out.

    With `in_f16`, the model's f32 ops are going to compute in f16.
    """
    graph = model.graph
    uses, surveys, left_out = find_uses(graph), dict[Matrix, Survey](), dict[str, list[Node]]()
    for matrix, nodes in uses.nodes.items():
        if matrix in uses.shared:
            reason = "other ops read the same weights"
        elif any(map(needs_precision, nodes)):
            reason = "the results are sensitive to rounding"
        else:
            surveys[matrix] = survey(matrix)
            reason = _objection(surveys[matrix], nodes, in_f16)
        if reason:
            surveys.pop(matrix, None)
            left_out.setdefault(reason, []).append(nodes[0])
    forget(graph)
    for node in uses.others:
        if not _dequantizes(node):
            left_out.setdefault(_why_not_covered(node), []).append(node)
    for reason, (first, *others) in left_out.items():
        more = f" and {len(others)} more" * bool(others)
        model.notes.append(f"the weights of {first}{more} stay floats, since {reason}")
    if not uses.nodes:
        model.notes.append("--weights found no product or embedding with a large matrix of floats")

    tables = {matrix for matrix, nodes in uses.nodes.items() if any(map(is_lookup, nodes))}
    last = last_products(graph, uses.nodes)
    heads = {matrix for matrix, nodes in uses.nodes.items() if not last.isdisjoint(nodes)}
    kept_wide = tables | heads if len(heads) < len(uses.nodes) else tables
    importance = probe_importance(model, uses.nodes, last) if tables and surveys else {}
    plan, grids = {}, Grids(tables)
    for matrix, found in surveys.items():
        size = _group_for(matrix.depth, group) if group and matrix not in kept_wide else None
        plan[Quantization(matrix, found, size, importance.get(matrix), grids)] = uses.nodes[matrix]
    return plan


def _objection(found: Survey, nodes: Sequence[Node], in_f16: bool) -> str:
    is_half = in_f16 or any(node.output.dtype is DType.f16 for node in nodes)
    if not found.peak <= (F16_PEAK if is_half else _F32_PEAK):
        return "some are NaN, infinite or nearly so"
    if not found.is_learned:
        return "they are a fixed table, and were not learned"
    is_spread = max(found.excess, found.deficit) > _WIDEST_RAW_SPREAD
    if found.excess > _WIDEST_SPREAD or (is_spread and any(map(reads_raw_input, nodes))):
        return "they differ too much in size to share a scale"
    return ""


def _dequantizes(node: Node) -> bool:
    """Then its floats are the scales of weights that are quantised already."""

    def is_step(step: Node) -> bool:
        return step is node or is_a(step.op, "Convert", "Subtract", "Reshaping")

    sources = (x for y in node.outputs for x in upstream(y, is_step, _SEARCH_LIMIT))
    return any(x.weight and x.dtype.bits <= 8 and x.dtype is not DType.boolean for x in sources)


def _why_not_covered(node: Node) -> str:
    if is_a(node.op, "Convolution", "Recurrent"):
        return "--weights leaves convolutions and recurrent layers as they are"
    return "--weights does not cover this shape, type or use of a matrix"


def _group_for(depth: int, wanted: int) -> int | None:
    """The largest power of two that divides the depth, up to the wanted one."""
    size = gcd(depth, wanted)
    return size if size >= min(wanted, _LEAST_GROUP) else None


def apply_plan(graph: Graph, plan: Plan, read: Reader) -> None:
    for stored, nodes in plan.items():
        for node in nodes:
            assert node.graph
            result = read(Builder(node.graph), node, stored, nodes)
            result.producer.origin = node.origin
            result.fact = node.output.fact.sharpened_by(result.fact)
            node.graph.replace(node.output, result)
    prune_all(graph)


def weight_counts(plan: Plan) -> Counter[str]:
    """How many weights are stored in each way."""
    counts = Counter[str]()
    for stored in plan:
        counts[str(stored)] += stored.matrix.weight.size
    return counts
