"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Clamp Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish PRelu Relu Selu Sigmoid Softplus
        Softsign Swish Tanh
    """,
    "adaptive": """
        AdaptiveAveragePool AdaptiveMaxPool
    """,
    "attention": """
        ScaledDotProductAttention
    """,
    "blocks": """
        BatchToSpace DepthToSpace ShuffleChannels SpaceToBatch SpaceToDepth
    """,
    "casts": """
        BitCast FromNormalFloat
    """,
    "control": """
        If Loop
    """,
    "convolution": """
        Conv ConvTranspose
    """,
    "crops": """
        CropAndResize
    """,
    "ctc": """
        CTCGreedy CTCLoss
    """,
    "cumulative": """
        CumSum
    """,
    "detection": """
        DetectionOutput PriorBox PriorBoxClustered
    """,
    "einsum": """
        Einsum
    """,
    "elementwise": """
        Abs Add And Ceiling Convert Divide Equal Exp Floor FloorDivide FloorMod Greater GreaterEqual
        Less LessEqual Log Maximum Minimum Mod Multiply Negative Not NotEqual Or Power Select Sqrt
        Subtract Xor
    """,
    "embedding": """
        EmbeddingSums GatherTree
    """,
    "indexing": """
        GatherElements GatherND NonZero OneHot ScatterElements ScatterND ScatterSlices
    """,
    "late_axes": """
        AtAxis CumulateAt SliceAt SqueezeAt TransposeAt UnsqueezeAt
    """,
    "linalg": """
        Inverse
    """,
    "lists": """
        ConcatList HasValue ListErase ListInsert ListItem ListLength MakeList MakeOptional
        OptionalValue SplitToList
    """,
    "lstm_trace": """
        CellLoop
    """,
    "maths": """
        Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cos Cosh
        IsFinite IsInf IsNaN Round RoundAway ShiftLeft ShiftRight Sign Sin Sinh Tan
    """,
    "matmul": """
        GroupedMatMul MatMul
    """,
    "normalization": """
        BatchNorm GroupNorm LogSoftmax MVN RMSNorm Softmax
    """,
    "ordering": """
        SearchSorted TopK Unique
    """,
    "packing": """
        onnx.Pack onnx.Unpack
    """,
    "pooling": """
        AveragePool MaxPool
    """,
    "positional": """
        ReverseSequence Roll
    """,
    "proposals": """
        ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage
        ExperimentalDetectronPriorGridGenerator ExperimentalDetectronROIFeatureExtractor
        ExperimentalDetectronTopKROIs Proposal
    """,
    "quantization": """
        DynamicFakeQuantize FakeConvert FakeQuantize
    """,
    "random": """
        RandomUniform
    """,
    "recurrent": """
        BatchFirst
    """,
    "reductions": """
        ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum
    """,
    "regions": """
        RoiAlign RoiPool
    """,
    "resize": """
        Resize
    """,
    "sampling": """
        DeformConv GridSample
    """,
    "shape": """
        Expand Range Reshape ShapeOf Squeeze Tile Transpose Unsqueeze
    """,
    "signal": """
        DFT
    """,
    "slicing": """
        Concat Gather Pad Slice Split
    """,
    "state": """
        Assign ReadValue
    """,
    "statistics": """
        LRN LpNorm NormalizeL2
    """,
    "suppression": """
        NonMaxSuppression
    """,
    "yolo": """
        ExtractImagePatches RegionYolo ReorgYolo
    """,
}
