"""Models that hold each op in several forms. They are also the seeds of the fuzz target."""

import numpy as np
from flatbuffers import flexbuffers

from tests.formats.tflite.nets import Net, integers, normal, options, schema

CASES = {}
I32, I64 = schema.TensorType.INT32, schema.TensorType.INT64


def case(fill):
    def build():
        fill(net := Net())
        return net

    CASES[fill.__name__] = build
    return build


@case
def unary(net):
    x, positive = net.fed(normal(2, 3, 4, scale=3)), net.fed(abs(normal(5)) + 0.1)
    names = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGISTIC NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"
    for kind in f"{names} SIGN SIN SQUARE TANH ZEROS_LIKE LOG_SOFTMAX".split():
        net.show(kind, x)
    for kind in "LOG", "RSQRT", "SQRT":
        net.show(kind, positive)
    net.show("ROUND", net.fed(np.float32([-1.5, -0.5, 0.5, 1.5, 2.5, 2.6])))
    net.show("LEAKY_RELU", x, opt=options("LeakyRelu", alpha=0.3))
    for approximate in False, True:
        net.show("GELU", x, opt=options("Gelu", approximate=approximate))
    for beta in 1.0, 0.3:
        net.show("SOFTMAX", x, opt=options("Softmax", beta=beta))
    net.show("PRELU", x, normal(1, 4))
    net.show(
        "L2_NORMALIZATION", net.fed(normal(2, 4) * np.float32([[1], [1e-8]])), opt=options("L2Norm")
    )
    net.show("FAKE_QUANT", x, opt=options("FakeQuant", min=-1.3, max=2.9, num_bits=5))
    for to in "int32", "int64", "bool":
        net.show("CAST", net.show("CAST", x, out=to), out="float32")
    net.show("BUCKETIZE", x, opt=options("Bucketize", boundaries=[-1.0, 0.0, 2.0]), out="int32")


@case
def binary(net):
    floats = net.fed(normal(2, 1, 4, scale=3)), net.fed(normal(3, 4))
    ints = net.fed(integers(2, 1, 4)), net.fed(integers(3, 4, low=1) * np.int32([1, -1, 1, -1]))
    for x, y in floats, ints:
        for table, act in (
            ("Add", "RELU"),
            ("Sub", "RELU6"),
            ("Mul", "RELU_N1_TO_1"),
            ("Div", "NONE"),
        ):
            net.show(table.upper(), x, y, opt=options(table, act=act))
        for kind in "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE":
            net.show(kind, x, y)
        for kind in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
            net.show(kind, x, y, out="bool")
        net.show("ADD_N", x, x, x)
    (x, y), flags = floats, net.fed(np.array([True, False, True]))
    net.show("POW", net.op("ABS", x), y)
    net.show("POW", ints[0], 3)
    net.show("ATAN2", y, net.fed(normal(3, 4, seed=1)))
    for kind in "LOGICAL_AND", "LOGICAL_OR":
        net.show(kind, net.op("LOGICAL_NOT", flags), np.array([[True], [False]]))
    net.show("SELECT", flags, y, normal(3, 4, seed=2), out="float32")
    net.show("SELECT_V2", net.op("LESS", x, y, out="bool"), x, y, out="float32")
    net.show("BITWISE_XOR", *ints)
    net.show("RIGHT_SHIFT", ints[0], [0, 1, 2, 3])
    narrow = net.show("BITCAST", net.fed(integers(3, low=-(2**30), high=2**30)), out="uint8")
    net.show("BITCAST", narrow, out="int32")


@case
def images(net):
    x = net.fed(normal(2, 7, 6, 4))
    for padding, stride, dilation, depth in (
        ("SAME", 2, 1, 4),
        ("VALID", 1, 2, 2),
        ("SAME", 1, 2, 4),
    ):
        window = {"padding": padding, "stride_h": stride, "stride_w": 1, "act": "RELU6"}
        dilated = window | {"dilation_h_factor": dilation}
        net.show("CONV_2D", x, normal(6, 3, 2, depth), normal(6), opt=options("Conv2D", **dilated))
        opt = options("DepthwiseConv2D", depth_multiplier=2, **dilated)
        net.show("DEPTHWISE_CONV_2D", x, normal(1, 3, 2, 8), normal(8), opt=opt)
        for kind in "MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D":
            net.show(kind, x, opt=options("Pool2D", filter_height=3, filter_width=2, **window))
    for padding, size in ("SAME", [14, 17]), ("SAME", [13, 18]), ("VALID", [16, 17]):
        opt = options("TransposeConv", padding=padding, stride_h=2, stride_w=3, act="RELU")
        operands = [2, *size, 5], normal(5, 3, 2, 4), x, normal(5)
        net.show("TRANSPOSE_CONV", *operands, opt=opt, out="float32")
    for flags in {}, {"align_corners": True}, {"half_pixel_centers": True}:
        net.show("RESIZE_BILINEAR", x, [10, 4], opt=options("ResizeBilinear", **flags))
        opt = options("ResizeNearestNeighbor", **flags)
        net.show("RESIZE_NEAREST_NEIGHBOR", x, [10, 4], opt=opt)
    wide = net.show("DEPTH_TO_SPACE", x, opt=options("DepthToSpace", block_size=2))
    net.show("SPACE_TO_DEPTH", wide, opt=options("SpaceToDepth", block_size=2))
    batched = net.show("SPACE_TO_BATCH_ND", x, [2, 3], [[1, 0], [1, 2]])
    net.show("BATCH_TO_SPACE_ND", batched, [2, 3], [[0, 1], [2, 0]])
    opt = options("LocalResponseNormalization", radius=1, bias=2.0, alpha=0.3, beta=0.7)
    net.show("LOCAL_RESPONSE_NORMALIZATION", x, opt=opt)
    volume = net.fed(normal(1, 4, 5, 3, 2))
    opt = options("Conv3D", stride_d=2, stride_h=1, stride_w=3, act="RELU")
    net.show("CONV_3D", volume, normal(2, 3, 1, 2, 3), normal(3), opt=opt)
    operands = [1, 8, 5, 9, 3], normal(2, 3, 3, 3, 2), volume, normal(3)
    net.show("CONV_3D_TRANSPOSE", *operands, opt=opt, out="float32")


@case
def products(net):
    x = net.fed(normal(2, 3, 4))
    for keeps, depth, bias in (True, 4, normal(5)), (False, 4, None), (False, 6, normal(5)):
        opt = options("FullyConnected", keep_num_dims=keeps, act="RELU")
        net.show("FULLY_CONNECTED", x, normal(5, depth), bias, opt=opt)
    for first, second, shape in (False, False, (4, 2)), (True, True, (3, 1, 5, 3)):
        opt = options("BatchMatMul", adj_x=first, adj_y=second)
        net.show("BATCH_MATMUL", x, net.fed(normal(*shape)), opt=opt)
    for kind in "SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN":
        net.show(kind, x, [-1, 0, 2], opt=options("Reducer", keep_dims=True))
        net.show(kind, net.fed(integers(3, 4)), 1, opt=options("Reducer"))
    for kind in "REDUCE_ANY", "REDUCE_ALL":
        net.show(kind, net.op("LESS", x, 0.7, out="bool"), [1], opt=options("Reducer"))
    net.show("CUMSUM", x, -2, opt=options("Cumsum", exclusive=True, reverse=True))
    net.show("ARG_MAX", x, -1, opt=options("ArgMax", output_type=I32), out="int32")
    net.show("ARG_MIN", x, [1], opt=options("ArgMin", output_type=I64), out="int64")
    net.show("TOPK_V2", x, 2, out=["float32", "int32"])
    net.show("UNIQUE", net.fed(integers(12, high=-4)), opt=options("Unique"), out=["int32"] * 2)


@case
def shapes(net):
    x, column = net.fed(normal(2, 6, 4)), net.fed(normal(1, 3, 1))
    sizes = net.show("SHAPE", x, opt=options("Shape", out_type=I32), out="int32")
    net.show("RANK", x, out="int32")
    net.show("RESHAPE", x, [-1, 8])
    net.show("RESHAPE", x, opt=options("Reshape", new_shape=[4, -1]))
    net.show("RESHAPE", net.fed(normal(1)), opt=options("Reshape", new_shape=[0]))
    net.show("EXPAND_DIMS", x, -1)
    net.show("SQUEEZE", column, opt=options("Squeeze"))
    net.show("SQUEEZE", column, opt=options("Squeeze", squeeze_dims=[-1]))
    net.show("TRANSPOSE", x, [2, 0, 1])
    net.show("FILL", sizes, net.fed(np.float32(2)), out="float32")
    net.show("BROADCAST_TO", column, [2, 3, 5], version=2)
    net.show("BROADCAST_ARGS", net.fed(np.int32([3, 1])), [2, 1, 5])
    net.show("TILE", column, [2, 1, 3])
    net.show("RANGE", net.fed(np.int32(7)), -3, -4)
    net.show("RANGE", 0.5, net.fed(np.float32(2)), 0.4)
    net.show("CONCATENATION", x, normal(2, 1, 4), x, opt=options("Concatenation", axis=-2))
    net.show("PACK", x, x, opt=options("Pack", values_count=2, axis=-1))
    net.show("UNPACK", x, opt=options("Unpack", num=2), out=["float32"] * 2)
    net.show("SPLIT", 1, x, opt=options("Split", num_splits=3), out=["float32"] * 3)
    net.show("SPLIT_V", x, [1, -1], -1, opt=options("SplitV", num_splits=2), out=["float32"] * 2)
    net.show("SLICE", x, net.fed(np.int32([0, 2, 1])), [1, -1, 2])
    for masks in (
        {},
        {"begin_mask": 2, "end_mask": 4},
        {"shrink_axis_mask": 1},
        {"ellipsis_mask": 1, "new_axis_mask": 4},
    ):
        opt = options("StridedSlice", **masks)
        net.show("STRIDED_SLICE", x, [-1, 3, 1], [2, 0, 9], [1, -1, 2], opt=opt)
    opt = options("StridedSlice", offset=True)
    net.show("STRIDED_SLICE", x, [0, -4, 1], [1, 2, 2], [1, 1, 1], opt=opt)
    net.show("REVERSE_V2", x, [1])
    pads = [[0, 1], [2, 0], [1, 3]]
    net.show("PAD", x, pads)
    net.show("PADV2", x, pads, [7.0])
    for mode in 0, 1:
        net.show("MIRROR_PAD", x, pads, opt=options("MirrorPad", mode=mode))


@case
def indexing(net):
    x, rows, ids = net.fed(normal(2, 5, 3)), net.fed(normal(4, 3)), net.fed(np.int32([0, 0, 1, 3]))
    places = net.fed(np.int32([[1, 2], [0, 1]]))
    net.show("GATHER", x, places, opt=options("Gather", axis=-2))
    net.show("GATHER", x, places, opt=options("Gather", axis=2, batch_dims=1))
    net.show("GATHER_ND", x, places)
    net.show("EMBEDDING_LOOKUP", ids, rows, out="float32")
    net.show("SCATTER_ND", net.fed(np.int32([[1], [0], [1], [4]])), rows, [5, 3], out="float32")
    opt = options("SparseToDense", validate_indices=False)
    net.show("SPARSE_TO_DENSE", places, [2, 4], [5.0, 6.0], -1.0, opt=opt, out="float32")
    net.show("SPARSE_TO_DENSE", ids, [6], 5.0, -1.0, opt=opt, out="float32")
    for size in (2, 2, 3), (1, 2, 2):
        net.show("DYNAMIC_UPDATE_SLICE", x, net.fed(normal(*size)), net.fed(np.int32([1, 4, -1])))
    net.show("WHERE", net.op("LESS", x, 0.0, out="bool"), out="int64")
    for axis in 0, -1:
        net.show("ONE_HOT", ids, 3, 2.0, -1.0, opt=options("OneHot", axis=axis), out="float32")
    net.show("REVERSE_SEQUENCE", x, [2, 5], opt=options("ReverseSequence", seq_dim=1))
    net.show("MATRIX_DIAG", rows)
    net.show("MATRIX_SET_DIAG", x, normal(2, 3))
    net.show("SEGMENT_SUM", rows, net.fed(np.int32([0, 0, 1, 2])))
    for kind in "SUM", "PROD", "MIN", "MAX":
        net.show(f"UNSORTED_SEGMENT_{kind}", rows, net.fed(np.int32([1, -1, 0, 1])), 2)
    sizes = net.op("SHAPE", x, opt=options("Shape", out_type=I32), out="int32")
    net.show("UNSORTED_SEGMENT_PROD", sizes, [2, -1, 2], 3)
    for combiner in range(3):
        operands = (
            ids,
            [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 0]],
            [2, 2, 2],
            abs(normal(4)),
            rows,
        )
        opt = options("EmbeddingLookupSparse", combiner=combiner)
        net.show("EMBEDDING_LOOKUP_SPARSE", *operands, opt=opt, out="float32")
    net.show("HASHTABLE_LOOKUP", ids, [-4, 0, 2, 3], rows, out=["float32", "uint8"])


@case
def spectra(net):
    for shape, lengths in ((2, 3, 10), [4, 8]), ((3, 1, 6), [1, 8]):
        z = net.op("RFFT2D", net.fed(normal(*shape)), lengths, out="complex64")
        for kind in "REAL", "IMAG", "COMPLEX_ABS", "CAST":
            net.show(kind, z, out="float32")
    scale = net.op("CAST", net.fed(normal(5)), out="complex64")
    net.show("IMAG", net.op("MUL", z, scale, opt=options("Mul")), out="float32")


def _combining(net, kind):
    body = Net(net)
    x, y = body.input("x", ()), body.input("y", ())
    body.output(body.op(kind, x, y) if kind else y)
    return body.index


@case
def stablehlo(net):
    x, ints = net.fed(normal(3, 4, 5)), net.fed(integers(6, low=0))
    for kind in "ADD", "MULTIPLY", "MAXIMUM", "MINIMUM":
        net.show(f"STABLEHLO_{kind}", x, normal(3, 4, 5, seed=1))
    for kind in "AND", "SHIFT_LEFT":
        net.show(f"STABLEHLO_{kind}", ints, integers(6, low=0, seed=1))
    edges = {"edge_padding_low": [1, -1, 0], "edge_padding_high": [0, 2, -2]}
    opt = options("StablehloPad", interior_padding=[0, 1, 2], **edges)
    net.show("STABLEHLO_PAD", x, 9.0, opt=opt)
    net.show("DILATE", x, [2, 1, 3], 9.0)
    window = [np.int64(each) for each in ([2, 1, 2], [1, 2, 2], [1, 1, 2])]
    net.show("REDUCE_WINDOW", x, 0.5, *window, opt=options("ReduceWindow", reduce_function=1))
    opt = options(
        "StablehloReduceWindow",
        **dict(
            zip(["window_dimensions", "window_strides", "window_dilations"], window, strict=True)
        ),
        base_dilations=[1, 2, 1],
        padding=[1, 0, 0, -1, 1, 1],
        body_subgraph_index=_combining(net, "STABLEHLO_MAXIMUM"),
    )
    net.show("STABLEHLO_REDUCE_WINDOW", x, -0.5, opt=opt)
    indices = net.fed(np.int64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]]))
    opt = options(
        "StablehloGather",
        offset_dims=[2, 3],
        collapsed_slice_dims=[0],
        start_index_map=[1, 0],
        index_vector_dim=2,
        slice_sizes=[1, 2, 2],
    )
    net.show("STABLEHLO_GATHER", x, indices, opt=opt, shape=(2, 3, 2, 2))
    for kind, places in ("STABLEHLO_ADD", indices), (None, np.int64([[[0, 0]], [[2, 1]]])):
        opt = options(
            "StablehloScatter",
            update_window_dims=[2, 3],
            inserted_window_dims=[0],
            scatter_dims_to_operand_dims=[1, 0],
            index_vector_dim=2,
            update_computation_subgraph_index=_combining(net, kind),
        )
        net.show("STABLEHLO_SCATTER", x, places, normal(2, 3 if kind else 1, 2, 5), opt=opt)


def _unary_body(net, kind, shape):
    body = Net(net)
    body.show(kind, body.input("x", shape), shape=shape)
    return body.index


@case
def control(net):
    x = net.fed(normal(2, 3))
    tanh, neg = (_unary_body(net, kind, (2, 3)) for kind in ("TANH", "NEG"))
    for flag in True, False:
        opt = options("If", then_subgraph_index=tanh, else_subgraph_index=neg)
        net.show("IF", net.fed(np.array([flag])), x, opt=opt, out="float32")
    for which in 0, 7:
        opt = options("StablehloCase", branch_subgraph_indices=[tanh, tanh, neg])
        net.show("STABLEHLO_CASE", net.fed(np.int32(which)), x, opt=opt, out="float32")
    opt = options("StableHLOComposite", name="any.tanh", decomposition_subgraph_index=tanh)
    opt.compositeAttributes = list(flexbuffers.Dumps({"a": 1}))
    net.show("STABLEHLO_COMPOSITE", x, opt=opt, shape=(2, 3))


@case
def loops(net):
    x, test, body = net.fed(normal(2, 3)), Net(net), Net(net)
    for each in test, body:
        ports = (
            each.input("i", (), "int32"),
            each.input("n", (), "int32"),
            each.input("x", (None, 3)),
        )
    test.show("LESS", *ports[:2], out="bool")
    grown = body.op("CONCATENATION", ports[2], normal(1, 3), opt=options("Concatenation"))
    body.output(body.op("ADD", ports[0], 1, opt=options("Add")), ports[1], grown)
    opt = options("While", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    for count in 3, 0:
        net.show(
            "WHILE", 0, net.fed(np.int32(count)), x, opt=opt, out=["int32", "int32", "float32"]
        )


def lstm_weights(*, depth=3, cifg=False, peephole=False, projection=False, diagonal=False, seed=0):
    """Inputs 1 to 17 of an LSTM of 4 cells. A projection has 2 outputs."""

    def gates(*shape, count=4):
        made = [normal(*shape, seed=10 * seed + count + gate, scale=0.7) for gate in range(count)]
        return [None, *made[1:]] if cifg else made

    recurrence = gates(4) if diagonal else gates(4, 2 if projection else 4)
    ending = [normal(2, 4), normal(2)] if projection else [None] * 2
    peepholes = gates(4, count=3) if peephole else [None] * 3
    return [*gates(4, depth), *recurrence, *peepholes, *gates(4), *ending]


@case
def lstms(net):
    x, step = net.fed(normal(2, 5, 3, scale=2)), net.fed(normal(2, 3))
    for form, fields in (
        ({}, {}),
        ({}, {"time_major": True, "cell_clip": 10.0}),
        ({"cifg": True, "peephole": True}, {"cell_clip": 0.4, "act": "RELU"}),
        ({"peephole": True, "projection": True}, {"proj_clip": 0.6}),
        ({"diagonal": True}, {"diagonal_recurrent_tensors": True}),
    ):
        batch = 5 if "time_major" in fields else 2
        states = net.state(batch, 2 if "projection" in form else 4), net.state(batch, 4)
        norms = [normal(4, seed=gate) for gate in range(4)] * ("projection" in form)
        opt = options("UnidirectionalSequenceLSTM", **{"act": "TANH"} | fields)
        net.show("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *lstm_weights(**form), *states, *norms, opt=opt)
    other = net.fed(normal(2, 5, 3, seed=1))
    auxiliaries = [normal(4, 3, seed=gate) for gate in range(8)]
    # With merged outputs and the batch first, the kernel reads past its state.
    for merges, more in (
        (True, [None] * 9),
        (False, [other, *[None] * 8]),
        (True, [other, *auxiliaries]),
    ):
        opt = options(
            "BidirectionalSequenceLSTM", act="TANH", merge_outputs=merges, time_major=merges
        )
        operands = (
            *lstm_weights(),
            *lstm_weights(seed=1),
            *(net.state(5 if merges else 2, 4) for _ in range(4)),
        )
        out = ["float32"] * (2 - merges)
        net.show("BIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, *more, opt=opt, out=out)
    operands = net.fed(normal(2, 4)), normal(16, 7), normal(16), net.fed(normal(2, 4, seed=1))
    opt = options("LSTM", act="TANH", kernel_type=1)
    net.output(*net.op("LSTM", step, *operands, opt=opt, out=["float32"] * 4)[:2])


def _rnn_weights(net, batch, seed=0):
    return normal(4, 3, seed=seed), normal(4, 4, seed=seed), normal(4), net.state(batch, 4)


@case
def rnns(net):
    x = net.fed(normal(2, 5, 3))
    for batch, act in (2, "TANH"), (5, "RELU"):
        fields = {"time_major": batch == 5, "act": act}
        opt = options("SequenceRNN", **fields)
        net.show("UNIDIRECTIONAL_SEQUENCE_RNN", x, *_rnn_weights(net, batch), opt=opt)
        more = [net.fed(normal(2, 5, 3, seed=1)), normal(4, 3), normal(4, 3, seed=2)]
        operands = *_rnn_weights(net, batch), *_rnn_weights(net, batch, 1)
        opt = options("BidirectionalSequenceRNN", **fields)
        more = more if batch == 2 else [None] * 3
        net.show("BIDIRECTIONAL_SEQUENCE_RNN", x, *operands, *more, opt=opt, out=["float32"] * 2)


def cells():
    """The layers that take one step in each call."""
    net = Net()
    x = net.fed(normal(2, 3))
    net.show("RNN", x, *_rnn_weights(net, 2), opt=options("RNN", act="TANH"))
    opt = options("SVDF", rank=2, act="RELU")
    net.show("SVDF", x, normal(6, 3), normal(6, 4), normal(3), net.state(2, 24), opt=opt)
    states = net.state(2, 4), net.state(2, 4)
    net.show("LSTM", x, *lstm_weights(peephole=True), *states, opt=options("LSTM", act="TANH"))
    return net


def postprocess(net, *, regular, per_box=1, floor=0.2):
    corners = np.float32([(y / 4, x / 4, 0.5, 0.5) for y in range(4) for x in range(5)])
    scores = np.float32(integers(1, 20, 4, low=0, high=11) / 10)  # with ties, also at the floor
    if per_box > 1:  # the kernel leaves the order of a box's equal classes open
        scores += normal(1, 20, 4, scale=0.01)
    settings = {
        "max_detections": 6,
        "max_classes_per_detection": per_box,
        "detections_per_class": 3,
        "use_regular_nms": regular,
        "nms_score_threshold": floor,
        "nms_iou_threshold": 0.3,
        "num_classes": 3,
        "y_scale": 10.0,
        "x_scale": 9.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
    }
    operands = net.fed(normal(1, 20, 6)), net.fed(scores), corners
    opt = flexbuffers.Dumps(settings)
    return net.show("TFLite_Detection_PostProcess", *operands, opt=opt, out=["float32"] * 4)


@case
def detection(net):
    postprocess(net, regular=False)
    postprocess(net, regular=False, per_box=2)
    postprocess(net, regular=True)
    postprocess(net, regular=True, floor=1.0)
    corners = abs(normal(12, 2)) / 2
    boxes = net.fed(np.concatenate([corners, corners + 1], 1))
    operands = boxes, net.fed(abs(normal(12))), 9, 0.5, 0.1
    net.show("NON_MAX_SUPPRESSION_V4", *operands, out=["int32"] * 2)
    for sigma in 0.0, 0.4:
        net.show("NON_MAX_SUPPRESSION_V5", *operands, sigma, out=["int32", "float32", "int32"])
