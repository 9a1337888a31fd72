"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Sigmoid
    """,
    "arithmetic": """
        Add Divide Multiply Subtract
    """,
    "draws": """
        Random
    """,
    "einsum": """
        Einsum
    """,
    "halves": """
        AffineGrid AlongAxis ArgExtreme Clip Col2Im Convolution Cumulative CumulativeDynamic DFT
        DeformConv DepthToSpace Det Einsum Elementwise Expand Gated Gemm GridSample MatMul MaxUnpool
        NonMaxSuppression NonZero Normalization OneHot PRelu Pad PadDynamic Pool Recurrent
        ReduceOver Reduction Resize ReverseSequence RoiAlign RoiPool RotaryEmbedding STFT
        ScaledDotProductAttention ScatterElements ScatterND SpaceToDepth Tile TopK Trilu Unique
    """,
    "indexing": """
        Gather ScatterND
    """,
    "integers": """
        ArgMax ArgMin Clamp Clip Convert Einsum Maximum Minimum NonZero Pad Resize Select Trilu
    """,
    "normalization": """
        BatchNorm GroupNorm InstanceNorm LRN LayerNorm MVN Sqrt
    """,
    "pooling": """
        AveragePool
    """,
    "products": """
        Divide MatMul Multiply
    """,
    "quantization": """
        Conv Convolution Dequantize DequantizeLinear Gemm MatMul Quantize ReduceMean
    """,
    "ranks": """
        Parameter Result
    """,
    "reductions": """
        ReduceMax
    """,
    "resize": """
        Resize
    """,
    "sampling": """
        GridSample
    """,
    "signal": """
        DFT STFT
    """,
}
