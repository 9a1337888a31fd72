"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        clamp elu erf gelu hardsigmoid hsigmoid hswish mish prelu relu selu sigmoid softplus
        softsign swish tanh
    """,
    "attention": """
        scaleddotproductattention
    """,
    "blocks": """
        batchtospace depthtospace shufflechannels spacetobatch spacetodepth
    """,
    "control": """
        if loop tensoriterator
    """,
    "convolution": """
        convolution convolutionbackpropdata groupconvolution groupconvolutionbackpropdata
    """,
    "ctc": """
        ctcgreedydecoder ctcgreedydecoderseqlen ctcloss
    """,
    "detection": """
        detectionoutput experimentaldetectrondetectionoutput
        experimentaldetectrongenerateproposalssingleimage experimentaldetectronpriorgridgenerator
        experimentaldetectronroifeatureextractor experimentaldetectrontopkrois extractimagepatches
        nonmaxsuppression priorbox priorboxclustered proposal regionyolo reorgyolo roialign
        roipooling
    """,
    "einsum": """
        einsum
    """,
    "elementwise": """
        abs add ceiling convert convertlike divide equal exp floor floormod greater greaterequal
        less lessequal log logicaland logicalnot logicalor logicalxor maximum minimum mod multiply
        negative notequal power select sqrt squareddifference subtract xor
    """,
    "embedding": """
        embeddingbagoffsets embeddingbagoffsetssum embeddingbagpacked embeddingbagpackedsum
        embeddingsegmentssum gathertree
    """,
    "indexing": """
        bucketize cumsum eye gatherelements gathernd nonzero onehot reversesequence roll
        scatterelementsupdate scatterndupdate scatterupdate searchsorted slicescatter topk unique
    """,
    "linalg": """
        inverse
    """,
    "math": """
        acos acosh asin asinh atan atanh bitwiseand bitwiseleftshift bitwisenot bitwiseor
        bitwiserightshift bitwisexor cos cosh isfinite isinf isnan round sign sin sinh tan
    """,
    "matmul": """
        matmul
    """,
    "normalization": """
        batchnorminference grn groupnormalization logsoftmax lrn mvn normalizel2 softmax
    """,
    "pooling": """
        adaptiveavgpool adaptivemaxpool avgpool maxpool
    """,
    "quantization": """
        fakeconvert fakequantize
    """,
    "random": """
        randomuniform
    """,
    "recurrent": """
        grucell grusequence lstmcell lstmsequence rnncell rnnsequence
    """,
    "reductions": """
        reducel1 reducel2 reducelogicaland reducelogicalor reducemax reducemean reducemin reduceprod
        reducesum
    """,
    "resize": """
        interpolate
    """,
    "sampling": """
        deformableconvolution gridsample
    """,
    "shape": """
        broadcast identity range reshape shapeof squeeze tile transpose unsqueeze
    """,
    "signal": """
        dft idft irdft rdft stft
    """,
    "slicing": """
        concat gather pad reverse slice split stridedslice variadicsplit
    """,
    "state": """
        assign readvalue
    """,
    "unpooling": """
        col2im
    """,
}
