"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        HardSigmoid
    """,
    "blocks": """
        BatchToSpace SpaceToBatch
    """,
    "boxes": """
        NonMaxSuppression RegionPooling
    """,
    "casts": """
        Convert
    """,
    "control": """
        If Loop
    """,
    "ctc": """
        CTCLoss
    """,
    "division": """
        Divide FloorDivide FloorMod Mod
    """,
    "indexing": """
        ReverseSequence
    """,
    "integers": """
        Abs Add Divide FloorDivide Multiply Negative Power ReduceMean ReduceProd ReduceSum ShiftLeft
        ShiftRight Subtract
    """,
    "matmul": """
        MatMul
    """,
    "normalization": """
        GroupNorm LRN RMSNorm
    """,
    "pooling": """
        MaxPool
    """,
    "reductions": """
        ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    """,
    "resize": """
        Resize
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
        Pad
    """,
    "sorting": """
        TopK Unique
    """,
    "state": """
        Assign ReadValue Result
    """,
}
