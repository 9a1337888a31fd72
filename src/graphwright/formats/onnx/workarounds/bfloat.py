"""bf16, which onnxruntime can store and cast, but not compute with on a CPU."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.graph import DType, Op, Tensor
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    *("Elementwise", "Clip", "Gated", "Reduction", "Cumulative", "AlongAxis", "TopK", "ArgExtreme"),
    *("MatMul", "Gemm", "Einsum", "Convolution", "Recurrent", "Pool", "Normalization"),
    *("ScaledDotProductAttention", "RotaryEmbedding", "Resize", "GridSample", "ScatterND"),
    *("ScatterElements", "Pad", "Tile", "Expand", "Trilu", "NonZero"),
    *("DepthToSpace", "SpaceToDepth"),
    fault="Has hardly any kernels for bf16 on a CPU, and so cannot load the model",
    remedy="The op in f32, between casts. Weights stay in bf16",
    when="The source is not ONNX",
)
def missing_bf16_kernel(b: Patcher, op: Op, *inputs: Tensor | None) -> Replacement:
    if b.model.format == FORMAT or all(x.dtype is not DType.bf16 for x in b.root.inputs):
        return None
    if is_a(op, "Convert", "BitCast"):
        return None
    wide = (b.cast(x, DType.f32) if x and x.dtype is DType.bf16 else x for x in inputs)
    results = b.node(op, *wide).outputs
    return [b.cast(y, old.dtype) for y, old in zip(results, b.root.outputs, strict=True)]
