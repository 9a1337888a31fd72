"""Dropout. In training mode it draws from the runtime's generator."""

from __future__ import annotations

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder

_SELU_FLOOR = -1.7580993408473766  # the limit of SELU at minus infinity


@reads("dropout", "feature_dropout")
def dropout(b: Builder, node: TorchNode, x: Tensor, p: float, train: bool) -> Tensor:
    return _scaled_up(b, x, _kept(b, node, x, p), p) if train and p else x


@reads("native_dropout")
def native_dropout(
    b: Builder, node: TorchNode, x: Tensor, p: float, train: bool | None
) -> list[Tensor]:
    if train is False or not p:
        return [x, b.full(b.shape_of(x), True, DType.boolean)]
    kept = _kept(b, node, x, p)
    return [_scaled_up(b, x, kept, p), kept]


@reads("alpha_dropout", "feature_alpha_dropout")
def alpha_dropout(b: Builder, node: TorchNode, x: Tensor, p: float, train: bool) -> Tensor:
    """Drops to SELU's floor, and then restores a mean of 0 and a variance of 1."""
    if not train or p in (0, 1):
        return dropout(b, node, x, p, train)
    scale = ((1 + p * _SELU_FLOOR**2) * (1 - p)) ** -0.5
    return b.mul(b.sub(b.select(_kept(b, node, x, p), x, _SELU_FLOOR), p * _SELU_FLOOR), scale)


def _kept(b: Builder, node: TorchNode, x: Tensor, p: float) -> Tensor:
    """A random mask. The `feature` ops keep or drop whole channels."""
    from graphwright.ops.random import RandomUniform

    node.note("a dropout is active, so the results are random: call eval() before the export")
    drawn = min(x.rank, 2) if node.op_type.startswith("feature") else x.rank
    shape = b.vector([b.sizes(x, 0, drawn), *[1] * (x.rank - drawn)])
    return b.less(b(RandomUniform(DType.f32), shape), 1 - p)


def _scaled_up(b: Builder, x: Tensor, kept: Tensor, p: float) -> Tensor:
    return b.mul(x, b.mul(b.cast(kept, x.dtype), 1 / (1 - p) if p < 1 else 0))
