"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Sigmoid
    """,
    "arithmetic": """
        Add Divide Multiply Subtract
    """,
    "bfloat": """
        AlongAxis ArgExtreme Clip Convolution Cumulative DepthToSpace Einsum Elementwise Expand
        Gated Gemm GridSample MatMul NonZero Normalization Pad Pool Recurrent Reduction Resize
        RotaryEmbedding ScaledDotProductAttention ScatterElements ScatterND SpaceToDepth Tile TopK
        Trilu
    """,
    "draws": """
        Random
    """,
    "einsum": """
        Einsum
    """,
    "indexing": """
        Gather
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
