"""Weights that several layers read in different ways."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import islice

from graphwright.dims import highest
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.formats.ir.workarounds.folding import is_fed, is_stored
from graphwright.graph import Node, Op, Tensor
from graphwright.graph.search import reachable
from graphwright.ops.elementwise import Convert, Multiply, Subtract
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.shape import Reshaping
from graphwright.passes.captures import captured, captures
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_SEARCH_LIMIT = 64  # tensors


@workaround(
    *(MatMul, Gemm, "Convolution", "Einsum"),
    fault="Packs a weight once for all layers, even if only one of them transposes it",
    remedy="PReLUs of slope 1, so that each layer has a copy of its own",
    when="Products or convolutions read a square or grouped weight in different ways. It may be "
    "computed from other weights, or captured by a body",
)
def tied_weight(b: Patcher, op: Op, *inputs: Tensor | None) -> Replacement:
    operands = [x for x in b.root.inputs if _way_of_reading(b.root, x) and _may_be_confused(x)]
    untied = [_untie(b, _source_of(x)) for x in operands]
    return b.root.outputs if any(untied) else None


def _untie(b: Patcher, source: Tensor) -> bool:
    readers: dict[Hashable, list[tuple[Node, Tensor]]] = {}
    forms = islice(reachable(_with_twins(b, source), _later_forms), _SEARCH_LIMIT)
    for x in filter(_may_be_confused, forms):
        for user in x.consumers:
            if way := _way_of_reading(user, x):
                readers.setdefault(way, []).append((user, x))
    if len(readers) < 2 or is_fed(source):
        return False
    # Equal barriers would be merged, so each way of reading gets one more than the last.
    for count, uses in enumerate(readers.values(), 1):
        for user, x in uses:
            assert user.graph
            there = b if user.graph is b.graph else b.inside(user.graph)
            copy = x
            for _ in range(count):
                copy = barrier(there, copy)
            user.rewire([copy if operand is x else operand for operand in user.inputs])
    return True


def _with_twins(b: Patcher, source: Tensor) -> list[Tensor]:
    """A body may have a constant of its own whose bytes the file holds once for several graphs."""
    if not source.weight or not b.graph.owner:
        return [source]
    return b.constants_of(source.weight)


def _source_of(x: Tensor) -> Tensor:
    """The tensor in whose memory the plugin may look for the values of `x`."""
    while earlier := _earlier_form(x):
        x = earlier
    return x


def _earlier_form(x: Tensor) -> Tensor | None:
    """What `x` is before it is captured, reshaped or dequantised."""
    if isinstance(x.op, Convert | Reshaping):
        return x.operands[0]
    if isinstance(x.op, Multiply | Subtract) and x.fact.static_shape and is_stored(x):
        return max(x.operands, key=lambda operand: highest(operand.fact.size))
    return captured(x)


def _later_forms(x: Tensor) -> Iterator[Tensor]:
    for user in x.consumers:
        yield from (y for y in user.outputs if _earlier_form(y) is x)
        yield from captures(user, x)


def _way_of_reading(node: Node, weights: Tensor) -> Hashable:
    if isinstance(node.op, MatMul | Gemm) and node.inputs[1] is weights:
        return MatMul(transpose_b=node.op.transpose_b)
    if is_a(node.op, "Convolution") and node.inputs[1] is weights:
        return node.op.kind
    return node.op if is_a(node.op, "Einsum", "Transpose") else None


def _may_be_confused(x: Tensor) -> bool:
    if x.shape is None or x.rank < 2 or not x.dtype.is_float:
        return False
    return len(set(x.shape)) < x.rank or isinstance(x.op, Reshaping)
