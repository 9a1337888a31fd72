"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Add HardSigmoid Multiply
    """,
    "blocks": """
        BatchToSpace SpaceToBatch SpaceToDepth
    """,
    "bounds": """
        Constant Parameter Range Slice
    """,
    "boxes": """
        NonMaxSuppression PSRoiPool RegionPooling RoiAlign RoiPool
    """,
    "broadcasts": """
        Add Divide Elementwise Expand FloorMod Maximum Minimum Mod Multiply PRelu Power Subtract
    """,
    "cached_attention": """
        ScaledDotProductAttention
    """,
    "casts": """
        Convert NonZero
    """,
    "cells": """
        Multiply Split
    """,
    "channels": """
        Concat Gather
    """,
    "comparisons": """
        Convert Greater GreaterEqual IsInf Select
    """,
    "constants": """
        Add Divide MatMul Multiply Subtract
    """,
    "control": """
        If Loop
    """,
    "ctc": """
        CTCLoss
    """,
    "decompression": """
        Gather MatMul Multiply
    """,
    "division": """
        Divide FloorDivide FloorMod Mod
    """,
    "draws": """
        RandomUniform
    """,
    "einsum": """
        Einsum
    """,
    "exact_sums": """
        Einsum MatMul ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    """,
    "experts": """
        MatMul
    """,
    "fake_quantize": """
        FakeQuantize
    """,
    "folding": """
        Loop ScatterSlices
    """,
    "fused_constants": """
        FakeQuantize MatMul ReduceMax ReduceMin Reduction Subtract
    """,
    "in_place": """
        Concat Loop MatMul ScaledDotProductAttention
    """,
    "indexing": """
        Gather GatherND ReverseSequence ScatterND
    """,
    "int8_layers": """
        Conv ConvTranspose MatMul
    """,
    "int8_levels": """
        Convert FakeQuantize
    """,
    "int8_ranges": """
        Concat FakeQuantize
    """,
    "integers": """
        Abs Add Divide Einsum FloorDivide Multiply Negative Power ReduceMean ReduceProd ReduceSum
        ShiftLeft ShiftRight Subtract
    """,
    "limits": """
        Add Conv ConvTranspose Convert Divide FloorMod Greater GreaterEqual Less LessEqual Maximum
        Minimum Mod Multiply Parameter Power ReduceMax ReduceMin ShiftRight Subtract TopK
    """,
    "lookalikes": """
        Abs Divide Erf Multiply ReduceMean Reduction Tanh
    """,
    "matmul": """
        MatMul
    """,
    "merged_heads": """
        MatMul
    """,
    "nan": """
        Clamp Exp Maximum Minimum Relu
    """,
    "negative_sizes": """
        Abs Clamp Equal Expand Minimum Mod Pad ReduceMin Resize Slice Tile
    """,
    "normalization": """
        BatchNorm GroupNorm LRN RMSNorm
    """,
    "output_head": """
        Result
    """,
    "padding": """
        AveragePool Conv ConvTranspose
    """,
    "paged_attention": """
        Result
    """,
    "pooling": """
        AdaptiveAveragePool AdaptiveMaxPool Conv MaxPool Pool
    """,
    "products": """
        Einsum MatMul ScaledDotProductAttention
    """,
    "ranks": """
        Op SqueezeDynamic
    """,
    "reductions": """
        ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ScatterElements
    """,
    "resampling": """
        CropAndResize Resize
    """,
    "resize": """
        Resize
    """,
    "rotary": """
        RotaryEmbedding
    """,
    "rounding": """
        RoundAway
    """,
    "seeds": """
        RandomUniform
    """,
    "shape": """
        Range Tile
    """,
    "signal": """
        DFT
    """,
    "slicing": """
        Pad Slice SliceDynamic
    """,
    "softplus": """
        Softplus
    """,
    "sorting": """
        TopK Unique
    """,
    "splits": """
        Concat
    """,
    "state": """
        Assign ReadValue Result
    """,
    "state_products": """
        ReadValue
    """,
    "tied": """
        Convolution Einsum Gemm MatMul
    """,
    "tiling": """
        Tile
    """,
    "weights": """
        Conv Gather MatMul
    """,
    "widening": """
        Add Divide Maximum Minimum Multiply Power Subtract
    """,
    "zeros": """
        Divide Multiply Negative
    """,
}
