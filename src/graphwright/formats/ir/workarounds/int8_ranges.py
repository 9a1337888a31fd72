"""Quantised values that go to other levels, in a second FakeQuantize or in a Concat."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.int8_mode import (
    SEARCH_LIMIT,
    in_floats,
    passes_shifted_levels,
    quantizers,
)
from graphwright.graph import DType, Node, Op, Tensor
from graphwright.graph.search import upstream
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    "FakeQuantize",
    fault="Moves a FakeQuantize before a Transpose of levels, which keeps its old integer type",
    remedy="A Maximum with the lowest float, so that the FakeQuantize stays",
    when="Quantised values are transposed, and then quantised to other levels",
)
def requantized_transpose(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    moved = upstream(x, _moves_one_tensor, SEARCH_LIMIT)
    if not any(is_a(y.op, "Transpose") and quantizers(y) for y in moved):
        return None
    return b.become(op, in_floats(b, x), *ends)


def _moves_one_tensor(node: Node) -> bool:
    return is_a(node.op, "Rearrangement", "DepthToSpace") and not is_a(node.op, "Concat")


@workaround(
    "FakeQuantize",
    fault="Fuses a cast of 16-bit integers into a FakeQuantize, which cannot read them",
    remedy="A Maximum with the lowest float between the two",
    when="Values of 16 bits are quantised again, to 8 bits",
)
def requantized_16_bits(b: Patcher, op: Op, x: Tensor, *ends: Tensor) -> Replacement:
    casts = (y for y in upstream(x, passes_shifted_levels, SEARCH_LIMIT) if is_a(y.op, "Convert"))
    if not any(y.operands[0].dtype in (DType.i16, DType.u16) for y in casts):
        return None
    return b.become(op, in_floats(b, x), *ends)


@workaround(
    "Concat",
    fault="Gives the quantised inputs of a Concat one range, so that the finer ones lose levels",
    remedy="A warning",
    when="Their ranges differ",
)
def concat_of_other_ranges(b: Patcher, op: Op, *inputs: Tensor) -> None:
    if not inputs[0].dtype.is_float or not all(found := [*map(quantizers, inputs)]):
        return
    ranges = {
        tuple(end.fact.values for end in node.inputs[3:]) for nodes in found for node in nodes
    }
    if len(ranges) > 1:
        b.warn("OpenVINO may quantise all inputs to their widest range, which costs a few percent")
