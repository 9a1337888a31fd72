"""Constants that vary along one axis, which the plugin fuses into a layer as per-channel ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.formats.ir.workarounds.folding import is_stored
from graphwright.graph import Node, Op, Tensor
from graphwright.graph.search import downstream, upstream
from graphwright.passes.derived import known_weight
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_ARITHMETIC = "Add", "Subtract", "Multiply", "Divide", "BatchNorm"
_SEARCH_LIMIT = 12  # tensors


def _is_fusable(node: Node) -> bool:
    """Does it work on each element of one tensor, with constants at most?"""
    is_pointwise = is_a(node.op, "Elementwise", "PRelu", "BatchNorm", "FakeQuantize")
    return is_pointwise and sum(not is_stored(x) for x in node.inputs) == 1


def _is_arithmetic(node: Node) -> bool:
    return is_a(node.op, *_ARITHMETIC) and _is_fusable(node)


def _axes(node: Node) -> Iterator[int]:
    """The axis of each of a fusable node's constants that varies along just one."""
    rank = len(node.output.shape or ())
    for constant in filter(is_stored, node.inputs):
        sizes = constant.shape or ()
        varying = [axis for axis, size in enumerate(sizes, rank - len(sizes)) if size != 1]
        if len(varying) == 1:
            yield 1 if is_a(node.op, "BatchNorm") else varying[0]


def _all_axes(nodes: Iterable[Node]) -> set[int]:
    return {axis for node in nodes for axis in _axes(node)}


def _fused_to(x: Tensor) -> list[Node]:
    return [y.producer for y in downstream(x, _is_fusable, _SEARCH_LIMIT) if y is not x]


def _quantises(nodes: Iterable[Node]) -> bool:
    return any(is_a(node.op, "FakeQuantize") for node in nodes)


@workaround(
    "Reduction",
    fault="Applies per-channel constants that it fuses to a reduction along the wrong axis",
    remedy="A Maximum of the result with itself, which is not fused",
    when="Such a constant follows, and the rank is 3 or the result is quantised",
)
def constants_after_reduction(b: Patcher, op: Op, x: Tensor) -> Replacement:
    fused = _fused_to(b.root.output)
    if (len(x.shape or ()) == 3 or _quantises(fused)) and _all_axes(fused):
        return unfused(b, b(op, x))
    return None


@workaround(
    *("ReduceMax", "ReduceMin"),
    fault="Keeps the partial results of a reduction in 8 bits, if it fuses a FakeQuantize to it",
    remedy="A Maximum of the result with itself, which is not fused",
    when="A maximum or a minimum is quantised",
)
def quantized_extremum(b: Patcher, op: Op, x: Tensor) -> Replacement:
    return unfused(b, b(op, x)) if _quantises(_fused_to(b.root.output)) else None


@workaround(
    "MatMul",
    fault="Applies per-channel constants that it fuses to a product along the last axis",
    remedy="A Maximum of the result with itself, which is not fused",
    when="A constant follows that varies along another axis, as a BatchNorm's do at rank 4",
)
def constants_after_product(b: Patcher, op: Op, x: Tensor, y: Tensor) -> Replacement:
    fused, last = _fused_to(b.root.output), len(b.root.output.shape or ()) - 1
    if not (is_stored(y) or _quantises(fused)):
        return None
    scales_rows = is_stored(x) and not x.weight  # compressed weights come first
    return unfused(b, b(op, x, y)) if scales_rows or _all_axes(fused) - {last} else None


@workaround(
    "FakeQuantize",
    fault="Folds constants into a FakeQuantize's ranges, and then loses their axis or their signs",
    remedy="A Maximum of the tensor with itself, between the constants and the FakeQuantize",
    when="They vary along another axis than the channels, or the plugin may not know the number of "
    "channels, or some channel's scale is negative",
)
def constants_beside_quantization(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    if x.shape is None or is_stored(x):
        return None
    chain = [y for y in upstream(x, _is_folded, _SEARCH_LIMIT) if not is_stored(y)]
    channels = {x.rank - 1 if is_a(chain[-1].op, "MatMul", "Gemm") else 1}
    before = [y.producer for y in chain if _is_arithmetic(y.producer)]
    _, *after = (y.producer for y in downstream(b.root.output, _is_arithmetic, _SEARCH_LIMIT))
    counted = channels & _counted_axes(b, chain[-1])
    spoils_input = _all_axes(before) - counted or any(map(_flips_channels, before))
    spoils_output = _all_axes(after) - channels
    if not (spoils_input or spoils_output):
        return None
    y = b(op, unfused(b, x) if spoils_input else x, *ends)
    return unfused(b, y) if spoils_output else y


def _counted_axes(b: Patcher, x: Tensor) -> set[int]:
    """The plugin's inference is weaker than ours. In a dynamic shape, it is sure only of layers."""
    shape = declared_shape(b.model, x)
    static = {axis for axis, size in enumerate(shape) if isinstance(size, int)}
    is_sure = len(static) == len(shape) or is_a(x.op, "Convolution", "MatMul", "Gemm")
    return static if is_sure else set()


def _is_folded(node: Node) -> bool:
    return _is_arithmetic(node) or is_a(node.op, "AveragePool")


def _flips_channels(node: Node) -> bool:
    if is_a(node.op, "Add", "Subtract"):
        return False
    scale = known_weight(next(filter(is_stored, node.inputs)))
    return scale is not None and scale.size > 1 and bool((scale.array() < 0).any())


@workaround(
    "Subtract",
    fault="Takes `a - x * s` for a dequantisation in a model that has some, and mixes up its axes",
    remedy="A Maximum of the product with itself",
    when="The constants `a` and `s` vary along different axes",
)
def constant_minus_scaled(b: Patcher, op: Op, offset: Tensor, x: Tensor) -> Replacement:
    nodes = b.root, x.producer
    if is_stored(offset) and all(map(_is_arithmetic, nodes)) and len(_all_axes(nodes)) > 1:
        return b(op, offset, unfused(b, x))
    return None
