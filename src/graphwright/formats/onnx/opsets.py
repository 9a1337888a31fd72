"""The first opset of each op and IR version of each type. A test compares them with `onnx`."""

from __future__ import annotations

from graphwright.graph import DType

_NEW_OPS = {
    8: "Expand Scan",
    9: """Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool
        MeanVarianceNormalization NonZero OneHot Scatter Shrink Sign Sinh TfIdfVectorizer Where""",
    10: """ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv
        QLinearMatMul QuantizeLinear Resize ReverseSequence RoiAlign StringNormalizer
        ThresholdedRelu""",
    11: """BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND
        Range Round ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty
        SequenceErase SequenceInsert SequenceLength SplitToSequence Unique""",
    12: "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    14: "HardSwish Trilu",
    15: "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement",
    16: "GridSample",
    17: """BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT
        SequenceMap""",
    18: """BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im GroupNormalization
        Mish""",
    19: "DeformConv",
    20: "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit",
    23: "Attention RMSNormalization RotaryEmbedding",
    24: "Swish TensorScatter",
    26: "BitCast CumProd",
    27: "CausalConvWithState LinearAttention",
    28: "SwiGLU",
    29: "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack",
}
FIRST_OPSET = {op: opset for opset, ops in _NEW_OPS.items() for op in ops.split()}

_NEW_TYPES = {
    9: "f8e4m3 f8e4m3fnuz f8e5m2 f8e5m2fnuz",
    10: "u4 i4",
    11: "f4e2m1",
    12: "f8e8m0",
    13: "u2 i2",
    14: "f6e2m3 f6e3m2",
}
FIRST_IR_VERSION = {DType[t]: version for version, ts in _NEW_TYPES.items() for t in ts.split()}
FIRST_IR_VERSION[DType.optional] = 8

# Version 4 is the first in which an initialiser need not be an input.
_IR_VERSIONS = {7: 4, 10: 5, 11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13, 28: 14}


def ir_version_of(opset: int) -> int:
    return max(version for first, version in _IR_VERSIONS.items() if first <= opset)
