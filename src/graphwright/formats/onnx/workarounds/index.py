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
    "normalization": """
        BatchNorm GroupNorm InstanceNorm LRN LayerNorm MVN Sqrt
    """,
    "products": """
        Divide MatMul Multiply
    """,
    "quantization": """
        Conv Dequantize Gemm MatMul Quantize
    """,
    "ranks": """
        Parameter Result
    """,
    "resize": """
        Resize
    """,
    "signal": """
        DFT
    """,
}
