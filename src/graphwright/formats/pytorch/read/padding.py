"""Padding. The amounts come in pairs, from the last axis back, and a negative one crops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Literal

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.slicing import PadMode
from graphwright.ops.support.known import is_never_negative


@reads("pad")
def pad_in_mode(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    pad: Sequence[Size],
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    value: Scalar | None = None,
) -> Tensor:
    if mode == "constant":
        return constant_pad(b, node, x, pad, 0 if value is None else value)
    if mode == "circular":
        return circular_pad(b, node, x, pad)
    return _from_border(b, x, pad, "reflect" if mode == "reflect" else "edge")


@reads("constant_pad_nd")
def constant_pad(
    b: Builder, node: TorchNode, x: Tensor, pad: Sequence[Size], value: Scalar = 0
) -> Tensor:
    return b.pad(x, *_amounts(b, x, pad), as_type(b, value, x.dtype)) if pad else x


@reads("_pad_circular")
def circular_pad(b: Builder, node: TorchNode, x: Tensor, pad: Sequence[Size]) -> Tensor:
    return b.pad(x, *_amounts(b, x, pad), mode="wrap")


@reads("reflection_pad1d", "reflection_pad2d", "reflection_pad3d")
def reflection_pad(b: Builder, node: TorchNode, x: Tensor, padding: Sequence[Size]) -> Tensor:
    return _from_border(b, x, padding, "reflect")


@reads("replication_pad1d", "replication_pad2d", "replication_pad3d")
def replication_pad(b: Builder, node: TorchNode, x: Tensor, padding: Sequence[Size]) -> Tensor:
    return _from_border(b, x, padding, "edge")


def _from_border(b: Builder, x: Tensor, pad: Sequence[Size], mode: PadMode) -> Tensor:
    """torch crops last, so one side's padding may repeat elements that the other side drops."""
    before, after = _amounts(b, x, pad)
    if is_never_negative(before) and is_never_negative(after):
        return b.pad(x, before, after, mode=mode)
    grown = b.pad(x, b.maximum(before, 0), b.maximum(after, 0), mode=mode)
    return b.pad(grown, b.minimum(before, 0), b.minimum(after, 0))


def _amounts(b: Builder, x: Tensor, pad: Sequence[Size]) -> tuple[Tensor, Tensor]:
    if len(pad) % 2 or len(pad) > 2 * x.rank:
        raise InvalidModel(f"{len(pad)} amounts of padding do not fit {x.fact}")
    zeros = [0] * (x.rank - len(pad) // 2)
    return b.vector([*zeros, *pad[-2::-2]]), b.vector([*zeros, *pad[::-2]])


@reads("pad_sequence")
def pad_sequence(
    b: Builder,
    node: TorchNode,
    sequences: Sequence[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: Literal["left", "right"] = "right",
) -> Tensor:
    if not sequences:
        raise InvalidModel("it has no sequences")
    longest, padded = reduce(b.maximum, [b.size(x, 0) for x in sequences]), []
    for x in sequences:
        missing = b.sub(longest, b.size(x, 0))
        ends: list[Size] = [missing, 0] if padding_side == "left" else [0, missing]
        amounts = [*[0, 0] * (x.rank - 1), *ends]
        padded.append(constant_pad(b, node, b.cast(x, node.result_type), amounts, padding_value))
    return b.stack(padded, 0 if batch_first else 1)
