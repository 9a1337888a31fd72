"""Trigonometry, rounding, IsNaN, IsInf, bitwise ops and Mean."""

from __future__ import annotations

from graphwright.formats.onnx.node import OPERATORS, OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import math as ops
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.arithmetic import Mean

_SAME_NAME = (
    *ops.TRIGONOMETRY,
    *(ops.Expm1, ops.Log1p, ops.Reciprocal, ops.Round, ops.Sign, ops.IsNaN),
    *(ops.BitwiseNot, ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor),
)
OPERATORS.simple({kind.__name__: kind() for kind in _SAME_NAME})


@reads("IsInf")
def is_inf(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.IsInf(node.flag("detect_negative", True), node.flag("detect_positive", True)), x)


@reads("BitShift")
def bit_shift(b: Builder, node: OnnxNode, x: Tensor, count: Tensor) -> Tensor:
    shift = node.choice("direction", "", {"LEFT": ops.ShiftLeft(), "RIGHT": ops.ShiftRight()})
    return b(shift, x, count)


@reads("Mean")
def mean(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Tensor:
    return b(Mean(), first, *rest) if rest else first
