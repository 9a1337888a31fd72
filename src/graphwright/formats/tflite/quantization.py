"""Quantised tensors. Each op is built in floats, between a Dequantize and a Quantize.

That is the form from which both runtimes build their integer kernels.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tflite.tensors import Levels, TensorInfo
from graphwright.formats.tflite.wiring import Call
from graphwright.graph import DType, Tensor
from graphwright.graph.weights import ArrayWeight
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Convert
from graphwright.ops.quantization import Dequantize, Quantize
from graphwright.ops.support.known import is_zero

_LAYERS = {  # the positions of the input, the weights and the bias
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), (0, 1, 2)),
    "TRANSPOSE_CONV": (2, 1, 3),
}
# These choose or average the stored integers, and do not rescale them.
_UNSCALED = frozenset(
    """AVERAGE_POOL_2D BATCH_TO_SPACE_ND CONCATENATION EMBEDDING_LOOKUP MATRIX_SET_DIAG MAXIMUM
    MAX_POOL_2D MINIMUM PAD PADV2 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE SELECT
    SELECT_V2 SPACE_TO_BATCH_ND TOPK_V2""".split()  # noqa: SIM905
)


def input_levels(call: Call) -> list[Levels | None]:
    """How the kernel reads each input, which is not always as the file declares it."""
    kind, levels = call.operator.kind, [x.levels if x else None for x in call.inputs]
    if kind in _UNSCALED and call.outputs and (y := call.outputs[0]) and y.levels:
        if kind == "CONCATENATION" and y.dtype is DType.u8:  # only that kernel rescales
            return levels
        return [y.levels if x and x.dtype is y.dtype else None for x in call.inputs]
    if kind in _LAYERS and kind != "FULLY_CONNECTED" and len(levels) > 1:
        levels[1] = _filter_levels(call.inputs[1])
    if kind in _LAYERS and len(levels) > max(places := _LAYERS[kind]):
        x, weights, bias = levels[places[0]], levels[places[1]], call.inputs[places[2]]
        if x and weights and bias and bias.dtype.is_integer and not x.scale.shape:
            # The kernel adds the bias to its sums, and the converter may declare a stale scale.
            levels[places[2]] = Levels(
                ArrayWeight(x.scale.array() * weights.scale.array()), None, 0
            )
    return levels


def _filter_levels(filter_: TensorInfo | None) -> Levels | None:
    """The convolutions take an int8 filter to be symmetric, whatever its zero points."""
    levels = filter_.levels if filter_ else None
    if filter_ and filter_.dtype is DType.i8 and levels and levels.zero:
        return levels.replace(zero=ArrayWeight(levels.zero.array() * 0))
    return levels


def _parameters(b: Builder, levels: Levels, dtype: DType) -> tuple[Tensor, Tensor | None]:
    scale = b.cast(b.constant(levels.scale), DType.f32)
    return scale, b.cast(b.constant(levels.zero), dtype) if levels.zero else None


def dequantized(b: Builder, x: Tensor, levels: Levels) -> Tensor:
    op = Dequantize(DType.f32, levels.axis, levels.block_size)
    return b(op, x, *_parameters(b, levels, x.dtype))


def quantized(b: Builder, x: Tensor, levels: Levels, dtype: DType) -> Tensor:
    op = Quantize(dtype, levels.axis, levels.block_size, loose_ties=True)
    return b(op, b.cast(x, DType.f32), *_parameters(b, levels, dtype))


def value_range(tensor: TensorInfo | None) -> tuple[float, float] | None:
    """The least and the greatest value of a tensor that has one scale."""
    if not tensor or not (levels := tensor.levels) or levels.scale.shape:
        return None
    scale, zero = levels.scale.array().item(), levels.zero.array().item() if levels.zero else 0
    first, last = tensor.dtype.limits
    return (first - zero) * scale, (last - zero) * scale


def saturates_within(tensor: TensorInfo, low: float, high: float) -> bool:
    """Whether quantising to this tensor already clamps to these bounds, to the nearest level."""
    if not tensor.dtype.is_integer or not (ends := value_range(tensor)):
        return False
    half_step = (ends[1] - ends[0]) / (2**tensor.dtype.bits - 1) / 2
    return bool(low < ends[0] + half_step and high > ends[1] - half_step)


def transposed_weights(b: Builder, x: Tensor, perm: Sequence[int]) -> Tensor:
    """Transpose weights as they are stored, so that they stay compressed and next to their op."""
    match x:
        case Tensor(Dequantize(block_size=0) as op, [stored, scale, *zero]):
            op = op.replace(axis=perm.index(op.axis % len(perm))) if scale.shape else op
            return b(op, b.transpose(stored, perm), scale, *zero)
        case Tensor(Convert() as cast, [stored]) if stored.weight:
            return b(cast, b.transpose(stored, perm))
    return b.transpose(x, perm)


def rows_at(b: Builder, table: Tensor, indices: Tensor) -> Tensor:
    """Look up a vector of rows, and dequantise only those. No runtime gathers 4-bit integers."""
    match table:
        case Tensor(Dequantize(block_size=0) as op, [stored, *levels]) if stored.dtype.bits >= 8:
            if levels[0].shape and op.axis == 0:
                scale, *zero = (b.gather(each, indices) for each in levels)
                rows = b.cast(b.gather(stored, indices), DType.f32)
                axes = range(1, table.rank)
                rows = b.sub(rows, b.unsqueeze(b.cast(zero[0], DType.f32), *axes)) if zero else rows
                return b.mul(rows, b.unsqueeze(scale, *axes))
            return b(op, b.gather(stored, indices), *levels)
    return b.gather(table, indices)


def unless_zero(bias: Tensor | None) -> Tensor | None:
    """Converters give every layer a bias. A float one that is all zeros is left out."""
    stored = bias.operands[0] if bias and isinstance(bias.op, Convert) else bias
    return None if stored is None or is_zero(stored) else bias
