"""Models that the rules fire on. Most are the examples of the rules' own tests."""

from collections import Counter
from functools import partial
from math import inf

import numpy as np

import graphwright
from graphwright.graph import DType
from graphwright.ops import elementwise as ew
from graphwright.ops.activations import Relu, Tanh
from graphwright.ops.convolution import Conv
from graphwright.ops.math import IsNaN
from graphwright.ops.quantization import Dequantize, FakeQuantize, Quantize
from graphwright.ops.recurrent import GRU
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.windows import Window
from tests.ops import test_lists as lists
from tests.passes import test_activation_fusions as activations
from tests.passes import test_attention_spellings as spellings
from tests.passes import test_branches as branches
from tests.passes import test_cell_loops as cells
from tests.passes import test_fuse_quantized as quantized
from tests.passes import test_layer_fusions as layers
from tests.passes import test_layout as layout
from tests.passes import test_rotary as rotary
from tests.passes import test_simplify as simplify
from tests.support.loops import loop, model_of
from tests.support.models import floats, onnx_model
from tests.support.quantized import codes
from tests.support.rules import built

MATRIX = ["n", 4]


def _cases(test):
    """The arguments that a test is parametrised with."""
    return test.pytestmark[0].args[1]


def _guarded_softmax(b, x):
    p = b(Softmax(1), b.matmul(x, layers.weights(b, 4, 4)))
    return b.select(b(IsNaN(), p), 0, p)


def _quantized_pair(b, x):
    step = b.constant(0.03, DType.f32)
    return b(Dequantize(DType.f32), b(Quantize(DType.i8), x, step), step)


def _quantized_output(b, x):
    return b(Quantize(DType.i8, loose_ties=True), x, b.constant(0.0317, DType.f32))


def _rounded(b, x):
    return b.apply(FakeQuantize(256), x, *[-3.84, 3.81] * 2)


def _quantized_twice(b, x):
    return _rounded(b, b.transpose(_rounded(b, x), [1, 0]))


def _reordered_conv(b, x):
    return _rounded(b, b.reshape(b(Conv(Window.of(1)), x, layers.weights(b, 2, 4, 1)), [-1]))


def _unsigned_conv(b, x):
    levels = b.constant(0.03, DType.f32), b.constant(128, DType.u8)
    weights = b(Dequantize(DType.f32), b.constant(codes(np.uint8, 2, 4, 1)), *levels)
    return b(Conv(Window.of(1)), x, weights)


def _cast_weights(b, x):
    scales = b.constant([0.02, 0.3, 0.001], DType.f32)
    weights = b.mul(b.cast(b.constant(codes(np.int8, 4, 3)), DType.f32), scales)
    return b.matmul(_quantized_pair(b, x), weights)


def _row_of_pixels(b, x):
    image = b.transpose(b.unsqueeze(x, 1), [0, 3, 1, 2])
    return b.squeeze(b.transpose(b(Relu(), image), [0, 2, 3, 1]), 1)


def _parted_transposes(b, x):
    merged = b.reshape(b.transpose(x, [0, 2, 1, 3]), [0, 0, 6], special_zero=True)
    return b.transpose(merged, [1, 0, 2])


def _scaled_size(b, x):
    return b.div(b.mul(b.cast(b.sizes(x, 0, 1), DType.f32), 0.5), 4)


def _halved_area(b, x):
    area = b.cast(b.mul(b.size(x, 0), b.size(x, 1)), DType.f32)
    return b.cast(b(ew.Floor(), b.div(area, 2)), DType.i64)


def _gru_from_zeros(b, x):
    w, r = layers.weights(b, 1, 9, 4), layers.weights(b, 1, 9, 3)
    return b(GRU(), x, w, r, None, None, b.full([1, 2, 3], 0, DType.f32))


def _dense(b, x):
    return b.add(b.matmul(x, layers.weights(b, 4, 3)), layers.weights(b, 3))


def _tied_head(b, x):
    table = floats(80, 64)
    rows = b.gather(b.constant(table), b.range(0, b.size(x, 0)))
    return b.matmul(b.add(rows, x), b.constant(table.T.copy()))


def _between_convolutions(between, b, x):
    return layout.conv(b, between(b, layout.conv(b, x)))


def _built():
    """Each example's name, the function that builds it, and its input shapes."""
    for rule, _, build, _ in simplify.CASES:
        yield rule, build, simplify.X
    for kind, build in activations.SPELLINGS:
        yield kind, build, activations.X
    for norm in ("torch_norm", "keras_norm", "moments_norm", "shifted_moments_norm", "rms_norm"):
        yield norm, getattr(layers, norm), layers.ROWS
    yield "group_norm", layers.group_norm, layers.IMAGE
    yield "scaled_heads", layers.scaled_heads, layers.ROWS
    for kinds, build, shape in _cases(layers.test_what_folds_into_a_layer):
        yield kinds, build, shape
    for options in ({}, {"fill": -inf, "guard": True}, {"fill": -1e4, "additive": True}):
        yield "attention", partial(layers.attention, **options), *[layers.HEADS] * 3
    for build in ("with_sinks", "merged", "filled_after_a_bias", "scaled_after_a_mask"):
        yield "attention", getattr(spellings, build), *spellings.INPUTS
    for between in _cases(layout.test_only_the_transposes_at_the_ends_remain):
        yield "layout", partial(_between_convolutions, between), layout.IMAGE
    yield "nan-guard", _guarded_softmax, MATRIX
    yield "nan-guard", lambda b, x: _guarded_softmax(b, b(Tanh(), x)), MATRIX
    yield "parted-transposes", _parted_transposes, ["n", 2, "m", 3]
    yield "unit-transpose", lambda b, x: b.transpose(b(Relu(), x), [1, 0, 2]), ["n", 1, 4]
    yield "part-of-fill", lambda b, x: b.gather(b.expand(x, [3, 4]), 1), []
    yield "zero-state", _gru_from_zeros, ["n", 2, 4]
    yield "quantized-pair", _quantized_pair, MATRIX
    yield "quantized-again", lambda b, x: _quantized_pair(b, _quantized_pair(b, x)), MATRIX
    yield "quantized-output", _quantized_output, MATRIX
    yield "quantized-twice", _quantized_twice, MATRIX
    yield "reordered-conv", _reordered_conv, ["n", 4, 3]
    yield "unsigned-conv", _unsigned_conv, ["n", 4, 3]
    yield "cast-weights", _cast_weights, MATRIX
    for spelling in ("halves", "by_members", "unbound_pairs", "partial"):
        yield "rotation", getattr(rotary, spelling), *rotary.INPUTS
    yield "row-of-pixels", _row_of_pixels, ["n", 5, 4]
    yield "scaled-size", _scaled_size, MATRIX
    yield "halved-area", _halved_area, ["n", "m"]
    yield "dense", _dense, MATRIX
    yield "scaled-features", lambda b, x: _dense(b, b.mul(x, layers.weights(b, 4))), MATRIX
    yield "tied-head", _tied_head, ["n", 64]
    yield "scaled-dense", lambda b, x: b.div(b.matmul(x, layers.weights(b, 4, 2)), 3), MATRIX
    yield "shifted-conv", lambda b, x: layers.conv(b, b.sub(x, 0.5)), layers.IMAGE
    yield "conv-and-shift", lambda b, x: b.add(layers.conv(b, x), 0.5), layers.IMAGE
    yield "decided-select", lambda b, x: b.select(b.constant(True), x, b(Relu(), x)), MATRIX
    yield "expanded-operand", lambda b, x: b.mul(b.expand(x, [2, 4]), layers.weights(b, 2, 4)), [4]


def _control_flow():
    """Each example's name, its outputs and its nodes, in ONNX's text syntax."""
    yield "unused-output", "mat y", "y, w = " + branches.TWO_WAYS.format("Neg(z)", "Abs(z)")
    yield (
        "equal-outputs",
        "mat y, mat w",
        "y, w = " + branches.TWO_WAYS.format(*["Identity(z)"] * 2),
    )
    decided = branches.TWO_WAYS.replace("go", "known").format("Neg(z)", "Abs(z)")
    yield "decided-if", "mat y", f"s = Size(x) known = Less(last, s) y, w = {decided}"
    for nodes, _ in _cases(branches.test_carried_values_that_are_not_needed):
        text = loop("count, go, x, z", "mat a, mat b", "mat c, mat d", nodes)
        yield "carried", "mat y", f"y, w = {text}"
    for inputs, more, _ in _cases(branches.test_a_loop_that_runs_at_most_once)[:4]:
        yield (
            "short-loop",
            "mat y",
            "y = " + loop(f"{inputs}, x", "mat a", "mat b", "b = Add(a, z)", more),
        )
    for start, entry, step, more, _ in _cases(branches.test_a_counter_gives_a_trip_count)[:4]:
        nodes = f"next = Add(k, {step}) f = Cast<to=1>(k) b = Add(a, f)"
        text = loop(f'"", entry, {start}, x', "int64 k, mat a", "int64 next, mat b", nodes, more)
        yield "counter", "int64 end, mat y", f"entry = {entry} end, y = {text}"
    for nodes, _ in _cases(branches.test_only_one_rank_can_run):
        yield "one-rank", "mat y", nodes
    for nodes in _cases(lists.test_a_list_becomes_tensors):
        yield "list", "mat y", nodes
    yield "list-length", "int64 y", "s = SplitToSequence(x, two) y = SequenceLength(s)"
    appends = loop(
        'count, "", first',
        f"{lists.SEQ} s",
        f"{lists.SEQ} t",
        "e = Neg(x) t = SequenceInsert(s, e)",
    )
    nodes = f"first = SequenceConstruct(z) all = {appends} y = ConcatFromSequence<axis=0>(all)"
    yield "appending-loop", "mat y", nodes


def _all():
    for name, build, *shapes in _built():
        yield name, partial(built, build, *shapes)
    sources = [(name, partial(model_of, *text)) for name, *text in _control_flow()]
    sources += [("cell", partial(_cell_loop, cell)) for cell in (cells.KERAS_LSTM, cells.TORCH_GRU)]
    sources += [("integer-input", _integer_input)]
    sources += [("dynamic-product", quantized.dynamic_model), ("qlinear", _qlinear)]
    for name, source in sources:
        yield name, lambda source=source: graphwright.load(source())


def _cell_loop(cell):
    state = "float[2, 3]"
    step = loop(
        'count, "", h0, c0',
        f"{state} h, {state} c",
        f"{state} h2, {state} c2",
        f"xt = Gather<axis=1>(x, t) {cell}",
    ).replace("int64 i,", "int64 t,")  # the cells call a gate i
    text = f"""(float[2, n, 5] x, {state} h0, {state} c0) => ({state} y) {{
        shape = Shape(x) count = Gather(shape, first) y, last = {step} }}"""
    shapes = {"w4": (5, 12), "r4": (3, 12), "b4": (12,), "w3": (5, 9), "r3": (3, 9), "b3": (9,)}
    weights = {name: floats(*shape) for name, shape in shapes.items()}
    return onnx_model(text, first=np.int64(1), more3=floats(1, 9), **weights)


def _integer_input():
    text = """(uint8[n, 4] x) => (float[n, 3] y) {
        d = DequantizeLinear(x, s, z) y = MatMul(d, w) }"""
    return onnx_model(text, w=floats(4, 3), **quantized.STEP)


def _qlinear():
    text = """(float[n,4] x) => (float[n,3] y) {
        q = QuantizeLinear(x, s, z) p = QLinearMatMul(q, s, z, w, s, z, s, z)
        y = DequantizeLinear(p, s, z) }"""
    return onnx_model(text, w=codes(np.uint8, 4, 3), **quantized.STEP)


def _numbered(examples):
    counts = Counter()
    for name, make in examples:
        counts[name] += 1
        yield f"{name.replace(' ', '-')}-{counts[name]}", make


EXAMPLES = dict(_numbered(_all()))  # name -> a function that makes the model
