"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Clamp Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish PRelu Relu Selu Sigmoid Softplus
        Softsign Swish Tanh
    """,
    "attention": """
        ScaledDotProductAttention
    """,
    "block_lstm": """
        tensorflow.CellLoop
    """,
    "blocks": """
        BatchToSpace DepthToSpace ShuffleChannels SpaceToBatch SpaceToDepth
    """,
    "casts": """
        BitCast openvino.FromNormalFloat
    """,
    "control": """
        If Loop OpenEndedLoop
    """,
    "convolution": """
        Conv ConvTranspose
    """,
    "crop_and_resize": """
        tensorflow.CropAndResize
    """,
    "ctc": """
        CTCGreedy CTCLoss
    """,
    "cumulative": """
        CumSum
    """,
    "detection": """
        openvino.DetectionOutput openvino.PriorBox openvino.PriorBoxClustered
    """,
    "dynamic_axes": """
        AxisDynamic CumulativeDynamic SliceDynamic SqueezeDynamic TransposeDynamic UnsqueezeDynamic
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
        openvino.EmbeddingSums openvino.GatherTree
    """,
    "indexing": """
        GatherElements GatherND NonZero OneHot ScatterElements ScatterND ScatterSlices
    """,
    "linalg": """
        Inverse
    """,
    "lists": """
        ConcatList HasValue ListErase ListInsert ListItem ListLength MakeList MakeOptional
        OptionalValue SplitToList
    """,
    "math": """
        Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cos Cosh
        IsFinite IsInf IsNaN Round RoundAway ShiftLeft ShiftRight Sign Sin Sinh Tan
    """,
    "matmul": """
        MatMul
    """,
    "nms": """
        NonMaxSuppression
    """,
    "normalization": """
        BatchNorm GroupNorm LRN LogSoftmax LpNorm MVN NormalizeL2 RMSNorm Softmax
    """,
    "packing": """
        onnx.Pack onnx.Unpack
    """,
    "pooling": """
        AdaptiveAveragePool AdaptiveMaxPool AveragePool MaxPool
    """,
    "positional": """
        ReverseSequence Roll
    """,
    "proposals": """
        openvino.ExperimentalDetectronDetectionOutput
        openvino.ExperimentalDetectronGenerateProposalsSingleImage
        openvino.ExperimentalDetectronPriorGridGenerator
        openvino.ExperimentalDetectronROIFeatureExtractor openvino.ExperimentalDetectronTopKROIs
        openvino.Proposal
    """,
    "quantization": """
        Dequantize DynamicFakeQuantize FakeConvert FakeQuantize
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
    "resize": """
        Resize
    """,
    "roi": """
        PSRoiPool RoiAlign RoiPool
    """,
    "rotary": """
        RotaryEmbedding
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
    "sorting": """
        SearchSorted TopK Unique
    """,
    "state": """
        Assign ReadValue
    """,
    "yolo": """
        ExtractImagePatches openvino.RegionYolo openvino.ReorgYolo
    """,
}
