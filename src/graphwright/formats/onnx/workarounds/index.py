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
        Conv Dequantize DequantizeLinear Gemm MatMul Quantize ReduceMean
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
