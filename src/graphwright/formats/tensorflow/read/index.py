"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "blocks": """
        BatchToSpace BatchToSpaceND DepthToSpace Reverse Roll SpaceToBatch SpaceToBatchND
        SpaceToDepth
    """,
    "colour": """
        AdjustContrastv2 AdjustHue AdjustSaturation HSVToRGB RGBToHSV
    """,
    "complex": """
        Angle Complex ComplexAbs Conj ConjugateTranspose FFT FFT2D FFT3D IFFT IFFT2D IFFT3D IRFFT
        IRFFT2D IRFFT3D Imag RFFT RFFT2D RFFT3D Real
    """,
    "control": """
        Case If Merge Merged RefMerge RefSwitch StatelessCase StatelessIf StatelessWhile Switch
        While _SwitchN
    """,
    "convolution": """
        Conv2D Conv2DBackpropInput Conv3D Conv3DBackpropInputV2 DepthwiseConv2dNative
    """,
    "ctc": """
        CTCBeamSearchDecoder CTCGreedyDecoder CTCLoss
    """,
    "elementwise": """
        Abs Add AddN AddV2 BiasAdd BiasAddV1 Cast Ceil ClipByValue Div Elu Equal Erf Erfc Exp Floor
        FloorDiv FloorMod Greater GreaterEqual LeakyRelu Less LessEqual Log LogicalAnd LogicalNot
        LogicalOr Maximum Minimum Mod Mul Neg NotEqual Pow RealDiv Relu Relu6 Rsqrt Select SelectV2
        Sigmoid Softplus Sqrt Square SquaredDifference Sub Tanh TruncateMod
    """,
    "fused": """
        _FusedConv2D _FusedConv3D _FusedDepthwiseConv2dNative _FusedMatMul
    """,
    "image": """
        CropAndResize ResizeBilinear ResizeNearestNeighbor
    """,
    "indexing": """
        Cumprod Cumsum CumulativeLogsumexp GatherNd ResourceGatherNd ReverseSequence Where
    """,
    "lists": """
        EmptyTensorList TensorArrayConcatV3 TensorArrayGatherV3 TensorArrayReadV3
        TensorArrayScatterV3 TensorArraySizeV3 TensorArraySplitV3 TensorArrayV3 TensorArrayWriteV3
        TensorListConcat TensorListConcatV2 TensorListFromTensor TensorListGather TensorListGetItem
        TensorListLength TensorListPopBack TensorListPushBack TensorListReserve TensorListResize
        TensorListScatter TensorListScatterIntoExistingList TensorListScatterV2 TensorListSetItem
        TensorListSplit TensorListStack
    """,
    "losses": """
        SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits
    """,
    "math": """
        Acos Acosh ApproximateEqual Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Cos
        Cosh Cross DivNoNan Expm1 Inv Invert IsFinite IsInf IsNan IsVariableInitialized L2Loss
        LeftShift LinSpace Log1p MulNoNan Reciprocal RightShift Rint Round Selu Sign Sin Sinh
        Softsign Tan ToBool TruncateDiv VarIsInitializedOp Xdivy Xlog1py Xlogy
    """,
    "matmul": """
        BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum MatMul XlaEinsum
    """,
    "matrices": """
        BatchMatrixInverse Diag DiagPart MatrixBandPart MatrixDeterminant MatrixDiag MatrixDiagPart
        MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3 MatrixInverse MatrixSetDiag
        MatrixSetDiagV2 MatrixSetDiagV3
    """,
    "nms": """
        CombinedNonMaxSuppression NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3
        NonMaxSuppressionV4 NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps
    """,
    "normalization": """
        FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 LogSoftmax Softmax
    """,
    "pooling": """
        AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2
    """,
    "quantization": """
        FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel
    """,
    "random": """
        Multinomial RandomStandardNormal RandomUniform RandomUniformInt
    """,
    "recurrent": """
        BlockLSTM BlockLSTMV2 GRUBlockCell LSTMBlockCell
    """,
    "reductions": """
        All Any EuclideanNorm Max Mean Min Prod Sum
    """,
    "resampling": """
        ResizeArea ResizeBicubic ScaleAndTranslate
    """,
    "scatter": """
        Bincount BroadcastArgs DenseBincount DynamicPartition DynamicStitch OneHot
        ParallelDynamicStitch ScatterNd ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterMax
        TensorScatterMin TensorScatterSub TensorScatterUpdate UnravelIndex
    """,
    "segments": """
        SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SparseSegmentMean
        SparseSegmentMeanWithNumSegments SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments
        SparseSegmentSum SparseSegmentSumWithNumSegments Unique UniqueV2 UniqueWithCounts
        UniqueWithCountsV2 UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd
        UnsortedSegmentSum
    """,
    "shape": """
        BroadcastTo ExpandDims Fill OnesLike Range Rank Reshape Shape ShapeN Size Squeeze Tile
        Transpose VariableShape ZerosLike
    """,
    "slicing": """
        Concat ConcatV2 Gather GatherV2 MirrorPad Pack Pad PadV2 ResourceGather ReverseV2 Slice
        Split SplitV StridedSlice Unpack
    """,
    "sorting": """
        ArgMax ArgMin Bucketize InTopK InTopKV2 InvertPermutation ListDiff LowerBound NthElement
        TopK TopKV2 UpperBound
    """,
    "sparse": """
        SparseFillEmptyRows SparseReorder SparseReshape SparseTensorDenseAdd SparseTensorDenseMatMul
        SparseToDense
    """,
    "tables": """
        HashTable HashTableV2 LookupTableFind LookupTableFindV2 LookupTableSize LookupTableSizeV2
        MutableHashTable MutableHashTableOfTensors MutableHashTableOfTensorsV2 MutableHashTableV2
    """,
    "values": """
        Assert Assign AssignAdd AssignAddVariableOp AssignSub AssignSubVariableOp AssignVariableOp
        CheckNumerics CheckNumericsV2 Const ControlTrigger DebugGradientIdentity DeepCopy
        DisableCopyOnRead EnsureShape GuaranteeConst HostConst Identity LoopCond NoOp
        PlaceholderWithDefault PreventGradient Print PrintV2 ReadVariableOp RefIdentity Snapshot
        StopGradient VarHandleOp Variable VariableV2
    """,
    "windows": """
        DepthwiseConv2dNativeBackpropInput ExtractImagePatches LRN MaxPoolWithArgmax
    """,
}
