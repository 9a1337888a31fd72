"""Kernels that onnxruntime lacks on a CPU: nearly all for bf16, and a few for f16."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.graph import DType, Op, Tensor
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

if TYPE_CHECKING:
    from graphwright.ops.indexing import ScatterElements, ScatterND


@workaround(
    *("Elementwise", "Clip", "Gated", "Reduction", "Cumulative", "AlongAxis", "TopK", "ArgExtreme"),
    *("MatMul", "Gemm", "Einsum", "Convolution", "Recurrent", "Pool", "Normalization"),
    *("ScaledDotProductAttention", "RotaryEmbedding", "Resize", "GridSample", "ScatterND"),
    *("ScatterElements", "Pad", "Tile", "Expand", "Trilu", "NonZero"),
    *("DepthToSpace", "SpaceToDepth", "PRelu", "ReverseSequence", "OneHot", "Unique", "Det"),
    *("DFT", "STFT", "Col2Im", "DeformConv", "MaxUnpool", "AffineGrid", "RoiAlign", "RoiPool"),
    *("NonMaxSuppression", "ReduceOver", "PadDynamic", "CumulativeDynamic"),
    fault="Has hardly any kernels for bf16 on a CPU, and so cannot load the model",
    remedy="The op in f32, between casts. Weights stay in bf16",
    when="The source is not ONNX",
)
def missing_bf16_kernel(b: Patcher, op: Op, *_: Tensor | None) -> Replacement:
    if b.model.format == FORMAT or all(x.dtype is not DType.bf16 for x in b.root.inputs):
        return None
    return None if is_a(op, "Convert", "BitCast") else _in_f32(b, DType.bf16)


@workaround(
    *("ScatterElements", "ScatterND"),
    fault="Fails in a run that scatters f16 values with a sum or a product",
    remedy="The op in f32, between casts",
    when="Always",
)
def missing_f16_scatter(b: Patcher, op: ScatterElements | ScatterND, *_: Tensor) -> Replacement:
    if b.root.output.dtype is not DType.f16 or op.reduction in ("none", "min", "max"):
        return None
    return _in_f32(b, DType.f16)


def _in_f32(b: Patcher, half: DType) -> Replacement:
    wide = (b.cast(x, DType.f32) if x and x.dtype is half else x for x in b.root.arguments)
    results = b.node(b.root.op, *wide).outputs
    return [b.cast(y, old.dtype) for y, old in zip(results, b.root.outputs, strict=True)]
