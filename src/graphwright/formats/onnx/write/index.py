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
    "causal_conv": """
        onnx.CausalConvWithState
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
        microsoft.QuickGelu microsoft.RotaryEmbedding microsoft.SimplifiedLayerNormalization
        microsoft.SkipLayerNormalization microsoft.SkipSimplifiedLayerNormalization onnx.Attention
        onnx.ConvInteger onnx.DequantizePacked onnx.LinearAttention onnx.MatMulInteger onnx.Pack
        onnx.QLinearConv onnx.QLinearMatMul onnx.RotaryEmbedding onnx.Unpack
    """,
    "dropout": """
        Dropout
    """,
    "dynamic_axes": """
        CumulativeDynamic PadDynamic SliceDynamic SqueezeDynamic UnsqueezeDynamic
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
        onnx.ImageDecoder
    """,
    "indexing": """
        Compress GatherElements GatherND NonZero OneHot ScatterElements ScatterND TensorScatter
    """,
    "linalg": """
        Det Inverse
    """,
    "lists": """
        ConcatList HasValue ListErase ListInsert ListItem ListLength MakeList MakeOptional
        OptionalValue SplitToList
    """,
    "losses": """
        onnx.NegativeLogLikelihood onnx.SoftmaxCrossEntropy
    """,
    "math": """
        Acos Acosh Asin Asinh Atan Atanh BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cos Cosh Expm1
        IsInf IsNaN Log1p Reciprocal Round ShiftLeft ShiftRight Sign Sin Sinh Tan onnx.Mean
        onnx.MixedPower onnx.Variadic
    """,
    "matmul": """
        Gemm GroupedMatMul MatMul
    """,
    "nms": """
        NonMaxSuppression
    """,
    "normalization": """
        BatchNorm BatchNormTraining GroupNorm Hardmax InstanceNorm LRN LayerNorm LogSoftmax LpNorm
        MVN RMSNorm Softmax onnx.LayerNormStatistics onnx.LegacyLayerNorm onnx.LegacySoftmax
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
    "resize": """
        Resize
    """,
    "roi": """
        RoiAlign RoiPool
    """,
    "sampling": """
        AffineGrid DeformConv GridSample
    """,
    "shape": """
        Expand Flatten Range Reshape ShapeOf Size Squeeze Tile Transpose Unsqueeze
    """,
    "signal": """
        DFT STFT onnx.CosineWindow onnx.DFTDynamic onnx.MelWeightMatrix
    """,
    "slicing": """
        Chunks Concat Gather Pad Slice Split
    """,
    "sorting": """
        ArgMax ArgMin TopK Unique
    """,
    "strings": """
        RegexFullMatch StringConcat StringNormalizer StringSplit onnx.TfIdfVectorizer
    """,
    "unpooling": """
        Col2Im MaxUnpool
    """,
}
