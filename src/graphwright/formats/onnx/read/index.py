"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        Affine Celu Clip Dropout Elu Erf GeGLU Gelu HardSigmoid HardSwish LeakyRelu Mish PRelu
        ParametricSoftplus Relu ScaledTanh Selu Shrink Sigmoid Softplus Softsign SwiGLU Swish Tanh
        ThresholdedRelu
    """,
    "blocks": """
        CenterCropPad Crop DepthToSpace ImageScaler SpaceToDepth
    """,
    "casts": """
        BitCast Cast CastLike
    """,
    "causal_conv": """
        CausalConvWithState
    """,
    "control": """
        If Loop Scan
    """,
    "convolution": """
        Conv ConvTranspose
    """,
    "detection": """
        MaxRoiPool NonMaxSuppression RoiAlign
    """,
    "dialects": """
        Attention ConvInteger DequantizePacked LinearAttention MatMulInteger Pack QLinearConv
        QLinearMatMul RotaryEmbedding SimplifiedLayerNormalization Unpack com.microsoft::Attention
        com.microsoft::BiasGelu com.microsoft::DequantizeLinear com.microsoft::DynamicQuantizeMatMul
        com.microsoft::EmbedLayerNormalization com.microsoft::FastGelu com.microsoft::FusedConv
        com.microsoft::FusedGemm com.microsoft::FusedMatMul com.microsoft::GatherBlockQuantized
        com.microsoft::Gelu com.microsoft::GroupQueryAttention com.microsoft::MatMulIntegerToFloat
        com.microsoft::MatMulNBits com.microsoft::MultiHeadAttention com.microsoft::QAttention
        com.microsoft::QGemm com.microsoft::QLinearAdd com.microsoft::QLinearAveragePool
        com.microsoft::QLinearConcat com.microsoft::QLinearGlobalAveragePool
        com.microsoft::QLinearLeakyRelu com.microsoft::QLinearMul com.microsoft::QLinearSigmoid
        com.microsoft::QLinearSoftmax com.microsoft::QuantizeLinear com.microsoft::QuickGelu
        com.microsoft::RotaryEmbedding com.microsoft::SkipLayerNormalization
        com.microsoft::SkipSimplifiedLayerNormalization
    """,
    "einsum": """
        Einsum
    """,
    "elementwise": """
        Abs Add And Ceil Div Equal Exp Floor Greater GreaterOrEqual Less LessOrEqual Log Max Min Mod
        Mul Neg Not Or Pow Sqrt Sub Sum Where Xor
    """,
    "flex_attention": """
        ai.onnx.preview::FlexAttention
    """,
    "images": """
        ImageDecoder
    """,
    "indexing": """
        ArgMax ArgMin Compress CumProd CumSum EyeLike GatherElements GatherND LogCumSumExp NonZero
        OneHot ReverseSequence Scatter ScatterElements ScatterND TensorScatter TopK Trilu Unique
        com.microsoft::Trilu
    """,
    "linalg": """
        Det com.microsoft::Inverse
    """,
    "lists": """
        ConcatFromSequence Optional OptionalGetElement OptionalHasElement SequenceAt
        SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap
        SplitToSequence
    """,
    "losses": """
        NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss
    """,
    "math": """
        Acos Acosh Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cos
        Cosh Expm1 IsInf IsNaN Log1p Mean Reciprocal Round Sign Sin Sinh Tan
    """,
    "matmul": """
        Gemm GroupedMatMul MatMul
    """,
    "normalization": """
        BatchNormalization GroupNormalization Hardmax InstanceNormalization LRN LayerNormalization
        LogSoftmax LpNormalization MeanVarianceNormalization RMSNormalization Softmax
    """,
    "pooling": """
        AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool LpPool MaxPool
    """,
    "quantization": """
        DequantizeLinear DynamicQuantizeLinear QuantizeLinear
    """,
    "random": """
        Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike
    """,
    "recurrent": """
        GRU LSTM RNN
    """,
    "reductions": """
        ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
        ReduceSum ReduceSumSquare
    """,
    "resize": """
        Resize Upsample
    """,
    "sampling": """
        AffineGrid DeformConv GridSample
    """,
    "shape": """
        Constant ConstantFill ConstantOfShape Expand Flatten Identity Range Reshape Shape Size
        Squeeze Tile Transpose Unsqueeze
    """,
    "signal": """
        BlackmanWindow DFT HammingWindow HannWindow MelWeightMatrix STFT
    """,
    "slicing": """
        Concat Gather Pad Slice Split
    """,
    "strings": """
        RegexFullMatch StringConcat StringNormalizer StringSplit TfIdfVectorizer
    """,
    "unpooling": """
        Col2Im MaxUnpool
    """,
}
