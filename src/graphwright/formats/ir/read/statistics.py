"""The rarer normalisations."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.formats.ir.read.normalization import known_axes
from graphwright.graph import Tensor
from graphwright.ops import statistics as ops
from graphwright.ops.builder import Builder


@reads("NormalizeL2")
def normalize_l2(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    listed = known_axes(x, axes)
    if not listed:
        raise Unsupported("it has no axes, and runtimes differ on what that means")
    adds = layer.choice("eps_mode", "add", {"add": True, "max": False})
    return b(ops.NormalizeL2(listed, layer.float("eps"), "add" if adds else "max"), x)


@reads("GRN")
def grn(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.NormalizeL2((1,), layer.float("bias"), "add"), x)


@reads("LRN")
def lrn(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    size = layer.int("size")
    if size % 2 == 0:
        raise Unsupported("its window has an even size, and runtimes differ on where that lies")
    alpha, beta, bias = layer.float("alpha"), layer.float("beta"), layer.float("bias")
    return b(ops.LRN(size, alpha, beta, bias, known_axes(x, axes)), x)
