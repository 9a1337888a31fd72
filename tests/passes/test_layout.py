import pytest

from graphwright.graph import DType
from graphwright.ops.activations import Relu, Tanh
from graphwright.ops.convolution import Conv
from graphwright.ops.quantization import Dequantize, Quantize
from graphwright.ops.reductions import ReduceMean, ReduceSum
from graphwright.ops.softmax import Softmax
from graphwright.ops.support.windows import Window
from tests.support.models import floats
from tests.support.rules import optimised

IMAGE = ["n", "m", 6, 4]


def conv(b, x):
    """As a source with the channels last is lowered."""
    window = Window.of(2, before=[1, 1], after=[1, 1])
    filters = b.constant(floats(4, x.dims[3], 3, 3) / 6)
    return b.transpose(b(Conv(window), b.transpose(x, [0, 3, 1, 2]), filters), [0, 2, 3, 1])


def transposes(between):
    model, _ = optimised(lambda b, x: conv(b, between(b, conv(b, x))), IMAGE)
    return model.op_counts()["Transpose"]


def squeeze_and_excite(b, x):
    pooled = b.unsqueeze(b.reduce(ReduceMean, x, [1, 2]), 1, 2)
    return b.mul(x, b(Tanh(), conv(b, pooled)))


def quantised(b, x):
    """With steps so fine that rounding the other way is within the tolerance."""
    step = b.constant(2**-12, DType.f32)
    return b(Dequantize(DType.f32), b(Quantize(DType.i16), x, step), step)


def branches(b, x):
    condition = b.less(b.reduce(ReduceSum, x, range(4)), 0)
    return b.branch(condition, lambda t: [conv(t, x)], lambda e: [e(Relu(), conv(e, x))])[0]


def iterations(b, x):
    def step(body, index, state):
        return None, [body(Tanh(), conv(body, state))], []

    return b.loop(b.size(x, 1), None, [x], step)[0]


@pytest.mark.parametrize(
    "between",
    [
        lambda b, x: b(Relu(), b.add(x, b.constant(floats(6, 4)))),
        lambda b, x: b.add(x, conv(b, b(Relu(), x))),
        lambda b, x: b.concat([x, b(Tanh(), x)], 3),
        lambda b, x: b.mul(*b.split(x, 3, 2)),
        lambda b, x: b.pad(x, [0, 1, 2, 0], [0, 0, 1, 3], 1),
        lambda b, x: b.slice(b.gather(x, [2, 0, 1], 3), 2, 1, None, 2),
        lambda b, x: b.sub(x, b.reduce(ReduceMean, b(Softmax(3), x), [2], keep_dims=True)),
        squeeze_and_excite,
        quantised,
        branches,
        iterations,
    ],
)
def test_only_the_transposes_at_the_ends_remain(between):
    assert transposes(between) == 2


def test_a_reduction_can_take_the_last_transpose():
    model, _ = optimised(lambda b, x: b.reduce(ReduceMean, b(Relu(), conv(b, x)), [1, 2]), IMAGE)
    assert model.op_counts()["Transpose"] == 1


def test_a_region_stays_if_flipping_it_would_add_transposes():
    def build(b, x, y, z):
        return b.add(b.mul(b.transpose(x, [1, 0]), y), z)

    model, trace = optimised(build, [3, "m"], ["m", 3], ["m", 3])
    assert "layout" not in trace
    assert model.op_counts()["Transpose"] == 1


def test_transposes_move_away_from_a_convolution_so_that_its_neighbours_fuse():
    def build(b, x):
        return b.add(conv(b, b.pad(x, [0, 1, 1, 0], [0, 1, 1, 0])), b.constant(floats(4)))

    assert optimised(build, IMAGE)[0].op_counts() == {"Transpose": 2, "Conv": 1}


def test_a_transpose_that_is_a_whole_branch_leaves_it_once():
    def build(b, x):
        def turned(body):
            return [body.transpose(x, [1, 0])]

        return b.branch(b.less(b.size(x, 0), 2), turned, turned)

    assert optimised(build, ["n", "m"])[0].op_counts() == {"Transpose": 1}
