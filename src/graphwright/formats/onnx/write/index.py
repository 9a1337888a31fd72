"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Celu Clamp Clip Elu Erf Gated Gelu HardSigmoid HardSwish LeakyRelu Mish PRelu Relu Selu
        Shrink Sigmoid Softplus Softsign Swish Tanh ThresholdedRelu
    """,
    "blocks": """
        CenterCropPad DepthToSpace SpaceToDepth
    """,
    "casts": """
        BitCast FormatNumber ParseNumber SaturatingConvert ToPowerOfTwo
    """,
    "causal": """
        CausalConvWithState
    """,
    "control": """
        If Loop
    """,
    "convolution": """
        Conv ConvTranspose
    """,
    "cumulative": """
        CumProd CumSum LogCumSumExp
    """,
    "dialects": """
        microsoft.Attention microsoft.BiasGelu microsoft.DequantizeLinear
        microsoft.DynamicQuantizeMatMul microsoft.EmbedLayerNormalization microsoft.FastGelu
        microsoft.FusedConv microsoft.FusedGemm microsoft.FusedMatMul microsoft.GatherBlockQuantized
        microsoft.Gelu microsoft.GroupQueryAttention microsoft.MatMulIntegerToFloat
        microsoft.MatMulNBits microsoft.MultiHeadAttention microsoft.QAttention microsoft.QGemm
        microsoft.QLinearAdd microsoft.QLinearAveragePool microsoft.QLinearConcat
        microsoft.QLinearGlobalAveragePool microsoft.QLinearLeakyRelu microsoft.QLinearMul
        microsoft.QLinearSigmoid microsoft.QLinearSoftmax microsoft.QuantizeLinear
        microsoft.QuickGelu microsoft.RotaryEmbedding microsoft.SkipLayerNormalization
        microsoft.SkipSimplifiedLayerNormalization onnx.Attention onnx.ConvInteger
        onnx.DequantizePacked onnx.LinearAttention onnx.MatMulInteger onnx.Pack onnx.QLinearConv
        onnx.QLinearMatMul onnx.RotaryEmbedding onnx.SimplifiedLayerNormalization onnx.Unpack
    """,
    "dropout": """
        Dropout
    """,
    "einsum": """
        Einsum
    """,
    "elementwise": """
        Abs Add And Ceiling Convert Divide Equal Exp Floor FloorDivide FloorMod Greater GreaterEqual
        Less LessEqual Log Maximum Minimum Mod Multiply Negative Not NotEqual Or Power Select Sqrt
        Subtract Xor
    """,
    "images": """
        ImageDecoder
    """,
    "indexing": """
        Compress GatherElements GatherND NonZero OneHot ScatterElements ScatterND TensorScatter
    """,
    "late_axes": """
        CumulateAt PadAt SliceAt SqueezeAt UnsqueezeAt
    """,
    "linalg": """
        Det Inverse
    """,
    "lists": """
        ConcatList HasValue ListErase ListInsert ListItem ListLength MakeList MakeOptional
        OptionalValue SplitToList
    """,
    "losses": """
        NegativeLogLikelihood SoftmaxCrossEntropy
    """,
    "maths": """
        Acos Acosh Asin Asinh Atan Atanh Average BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Chain
        Cos Cosh Expm1 IsInf IsNaN Log1p MixedPower Reciprocal Round ShiftLeft ShiftRight Sign Sin
        Sinh Tan
    """,
    "matmul": """
        Gemm GroupedMatMul MatMul
    """,
    "normalization": """
        BatchNorm EarlyLayerNorm GroupNorm InstanceNorm LayerNorm LogSoftmax MVN RMSNorm Softmax
    """,
    "ordering": """
        ArgMax ArgMin TopK Unique
    """,
    "pooling": """
        AveragePool GlobalLpPool LpPool MaxPool
    """,
    "positional": """
        EyeLike ReverseSequence Trilu
    """,
    "quantization": """
        Dequantize DynamicQuantize Quantize
    """,
    "random": """
        Bernoulli Multinomial RandomNormal RandomUniform
    """,
    "recurrent": """
        GRU LSTM RNN
    """,
    "reductions": """
        ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceOver
        ReduceProd ReduceSum ReduceSumSquare
    """,
    "regions": """
        RoiAlign RoiPool
    """,
    "resize": """
        Resize
    """,
    "sampling": """
        AffineGrid DeformConv GridSample
    """,
    "shape": """
        Expand Flatten Range Reshape ShapeOf Size Squeeze Tile Transpose Unsqueeze
    """,
    "signal": """
        CosineWindow DFT DFTAt MelWeightMatrix STFT
    """,
    "slicing": """
        Chunks Concat Gather Pad Slice Split
    """,
    "statistics": """
        BatchNormTraining Flattened Hardmax LRN LayerNormStatistics LpNorm
    """,
    "strings": """
        RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer
    """,
    "suppression": """
        NonMaxSuppression
    """,
    "unpooling": """
        Col2Im MaxUnpool
    """,
}
