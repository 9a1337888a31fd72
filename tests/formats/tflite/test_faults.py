"""The summary names a fault of TFLite's kernels where the interpreter shows it, and only there."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import graphwright
from tests.formats.tflite.cases import lstm_weights
from tests.formats.tflite.nets import Net, integers, interpreter, normal, options
from tests.formats.tflite.test_quantization import UNIT, weights
from tests.formats.tflite.test_state import handle

FINE = (1e-3, 0)


def levels(net, *shape, dtype="int16", low=None, scale=1e-3, seed=0):
    ends = np.iinfo(dtype)
    stored = integers(*shape, low=low or ends.min, high=ends.max, dtype=dtype, seed=seed)
    return net.fed(stored, (scale, 0))


def table(net, is_faulty):
    dtype, scale = ("int16", 2e-4) if is_faulty else ("int8", 0.05)
    net.show("LOG", levels(net, 4000, dtype=dtype, low=1, scale=scale), levels=(scale, 0))


def softmax(net, is_faulty):
    x = net.fed(np.int16([[30000, *[0] * (3000 if is_faulty else 9)]]), FINE)
    net.show("SOFTMAX", x, opt=options("Softmax", beta=1.0), levels=(2**-15, 0))


def mean(net, is_faulty):
    x = levels(net, 300, 300, low=30000)
    net.show("MEAN", x, [0, 1] if is_faulty else [0], opt=options("Reducer"), levels=FINE)


def pool(net, is_faulty):
    side = 300 if is_faulty else 3
    opt = options("Pool2D", filter_height=side, filter_width=side, padding="VALID", **UNIT)
    net.show("AVERAGE_POOL_2D", levels(net, 1, side, side, 1, low=30000), opt=opt, levels=FINE)


def accumulator(net, is_faulty):
    kernel = net.constant(np.full((2, 1, 1, 900), 120, "int8"), FINE)
    bias = net.constant(np.zeros(2, "int32" if is_faulty else "int64"), (1e-6, 0))
    x, opt = levels(net, 1, 1, 1, 900, low=30000), options("Conv2D", **UNIT)
    net.show("CONV_2D", x, kernel, bias, opt=opt, levels=(0.2, 0))


def quotient(net, is_faulty):
    x, y = (levels(net, 400, dtype="int8", low=1, scale=0.1, seed=seed) for seed in (0, 1))
    kind = "Div" if is_faulty else "Mul"
    net.show(kind.upper(), x, y, opt=options(kind), levels=(1.0, 0))


def wrapped_sum(net, is_faulty):
    x, y = (levels(net, 256, dtype="int8", scale=1.0, seed=seed) for seed in (0, 1))
    net.show("ADD", x, y, opt=options("Add"), levels=(1 / (400 if is_faulty else 100), 0))


def wrapped_total(net, is_faulty):
    x = levels(net, 2, 1000, low=30000)
    net.show("SUM", x, [1], opt=options("Reducer"), levels=(1e-5 if is_faulty else 1e-3, 0))


def wrapped_product(net, is_faulty, dtype="int8"):
    x, y = (levels(net, 256, dtype=dtype, scale=1.0, seed=seed) for seed in (0, 1))
    zero = -3 if dtype == "int8" else 0
    net.show("MUL", x, y, opt=options("Mul"), levels=(0.1 if is_faulty else 1.0, zero))


def wrapped_int16_product(net, is_faulty):
    wrapped_product(net, is_faulty, "int16")


def unscaled(net, is_faulty):
    x = net.fed(integers(9, dtype="int8" if is_faulty else "int16"))
    net.show("MUL", x, x, opt=options("Mul"))


def comparison(net, is_faulty):
    x, y = (levels(net, 99, dtype="int8", scale=3 if is_faulty else 0.9, seed=s) for s in (0, 1))
    net.show("LESS", x, y, out="bool")


def resize(net, is_faulty):
    x, opt = levels(net, 1, 40, 2, 4, dtype="int8"), options("ResizeBilinear")
    net.show("RESIZE_BILINEAR", x, [300 if is_faulty else 320, 2], opt=opt, levels=FINE)


def hybrid_product(net, is_faulty):
    x = normal(2 if is_faulty else 1, 3, 4, 8) * np.float32([1, 2, 4])[:, None, None]
    net.show("BATCH_MATMUL", net.fed(x), weights(net, 3, 8, 8)[0], opt=options("BatchMatMul"))


def second_input(net, is_faulty):
    x, other = (net.fed(normal(2, 2, 3, seed=seed)) for seed in (0, 1))
    cells = [y for _ in "fb" for y in (normal(4, 3), normal(4, 4), normal(4), net.state(2, 4))]
    opt = options("BidirectionalSequenceRNN", act="TANH", time_major=not is_faulty)
    operands = x, *cells, other, None, None
    net.show("BIDIRECTIONAL_SEQUENCE_RNN", *operands, opt=opt, out=["float32"] * 2)


def linear_cell(net, is_faulty):
    operands = net.fed(normal(2, 3)), *lstm_weights(), net.state(2, 4), net.state(2, 4)
    net.show("LSTM", *operands, opt=options("LSTM", act="NONE" if is_faulty else "TANH"))


def offset(net, is_faulty):
    opt = options("StridedSlice", offset=is_faulty)
    net.show("STRIDED_SLICE", net.fed(normal(4)), [2], [3], [1], opt=opt)


def delay(net, is_faulty):
    test, body = Net(net), Net(net)
    for each in test, body:
        i, p, q = each.input("i", (), "int32"), each.input("p", [3]), each.input("q", [3])
    test.show("LESS", i, 1, out="bool")
    body.show("ADD", i, 1, opt=options("Add"))
    new = body.op("ADD", p, q, opt=options("Add"), shape=[3])
    body.output(*(new, p) if is_faulty else (q, new))
    opt = options("While", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    first = (net.fed(normal(3, seed=seed)) for seed in (0, 1))
    net.show("WHILE", 0, *first, opt=opt, out=["int32", "float32", "float32"])


def tied_classes(net, is_faulty):
    opt = {"max_detections": 1, "max_classes_per_detection": 3 if is_faulty else 1}
    opt |= {"num_classes": 20, "nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    opt |= {f"{axis}_scale": 1.0 for axis in "yxhw"}
    scores = net.fed(np.uint8([[[100, 200] * 10]]), (2**-8, 0))
    operands = net.fed(normal(1, 1, 4)), scores, np.ones((1, 4), "float32")
    kind = "TFLite_Detection_PostProcess"
    net.show(kind, *operands, opt=flexbuffers.Dumps(opt), out=["float32"] * 4)


def _is_noted(model):
    return any("may differ from TFLite's" in note for note in model.notes)


def _differs(got, want):
    if got.shape != want.shape:
        return True
    tolerance = {"float32": 0.1, "int8": 2, "int16": 20}.get(want.dtype.name, 0)
    return abs(got.astype(float) - want).max() > tolerance


def _check(net, is_faulty):
    model = graphwright.load(net.content())
    got, wanted = graphwright.evaluate(model, net.feeds), interpreter(net.content())(net.feeds)
    assert any(_differs(got[name], want) for name, want in wanted.items()) == is_faulty
    assert _is_noted(model) == is_faulty


@pytest.mark.parametrize("is_faulty", [True, False])
@pytest.mark.parametrize(
    "fill",
    [
        *(table, softmax, mean, pool, accumulator, quotient, unscaled, comparison, resize),
        *(hybrid_product, second_input, linear_cell, offset, delay, tied_classes),
        *(wrapped_sum, wrapped_total, wrapped_product, wrapped_int16_product),
    ],
)
def test_a_fault_is_noted_where_it_shows(fill, is_faulty):
    fill(net := Net(), is_faulty)
    _check(net, is_faulty)


@pytest.mark.parametrize("is_faulty", [True, False])
def test_merged_rows_of_an_lstm(is_faulty):
    """The kernel would read past its state, so it is not run."""
    net = Net()
    opt = options("BidirectionalSequenceLSTM", act="TANH", merge_outputs=is_faulty)
    opt.timeMajor, states = False, [net.state(2, 4) for _ in range(4)]
    operands = net.fed(normal(2, 5, 3)), *lstm_weights(), *lstm_weights(seed=1), *states
    out = ["float32"] * (2 - is_faulty)
    net.show("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, *[None] * 9, opt=opt, out=out)
    assert _is_noted(graphwright.load(net.content())) == is_faulty


def test_a_box_of_no_area():
    net, boxes = Net(), np.float32([[0, 0, 1, 1], [2, 2, 2, 2], [3, 3, 4, 4]])
    operands = net.fed(boxes), net.fed(np.float32([0.9, 0.8, 0.7])), 3, 0.5, 0.1
    net.show("NON_MAX_SUPPRESSION_V4", *operands, out=["int32"] * 2)
    _check(net, is_faulty=True)


@pytest.mark.parametrize("floor", [-9.0, 0.0])
def test_soft_nms_of_negative_scores(floor):
    net, boxes = Net(), np.float32([[0, 0, 1, 1], [3, 3, 4, 4], [0, 0, 1, 0.9]])
    operands = net.fed(boxes), net.fed(np.float32([1, -1, -2])), 3, 1.0, floor, 0.1
    net.show("NON_MAX_SUPPRESSION_V5", *operands, out=["int32", "float32", "int32"], name="rows")
    model = graphwright.load(net.content())
    got, want = graphwright.evaluate(model, net.feeds), interpreter(net.content())(net.feeds)
    assert np.array_equal(got["rows"], want["rows"]) == (floor == 0)
    assert any("negative scores" in note for note in model.notes) == (floor < 0)


@pytest.mark.parametrize(("kind", "dtype"), [("SUM", "int8"), ("MEAN", "int16")])
def test_a_short_reduction_of_a_dynamic_batch(kind, dtype):
    net = Net()
    x = net.input("x", [None, 4, 3], dtype, FINE)
    net.feeds["x"] = integers(1, 4, 3, dtype=dtype)
    net.show(kind, x, [1], opt=options("Reducer"), levels=FINE)
    _check(net, is_faulty=False)


@pytest.mark.parametrize("declared", [(2, 3), ()])
def test_a_variable_outgrows_its_reader(declared):
    net = Net()
    start = Net(net)
    net.op("CALL_ONCE", opt=options("CallOnce", init_subgraph_index=start.index), out=[])
    start.op("ASSIGN_VARIABLE", handle(start, "rows"), np.zeros((2, 3), "float32"), out=[])
    old = net.op("READ_VARIABLE", handle(net, "rows"), out="float32", shape=declared)
    opt = options("Concatenation")
    new = net.show("CONCATENATION", old, net.fed(normal(1, 3)), opt=opt, shape=[None, 3])
    net.op("ASSIGN_VARIABLE", handle(net, "rows"), new, out=[])
    assert _is_noted(graphwright.load(net.content())) == bool(declared)


def test_the_summary_names_the_first_node_that_is_kept(tmp_path):
    net = Net()
    for name in "first", "second", "third":
        net.show("LOG", levels(net, 4), levels=FINE, name=name)
    done = graphwright.convert(net.content(), tmp_path / "net.onnx", outputs=["second", "third"])
    (note,) = (note for note in done.notes if "coarse table" in note)
    assert note.startswith("node 'second' (LOG)")
