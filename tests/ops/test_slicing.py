import numpy as np
import openvino.opset1 as ov1
import openvino.opset15 as ov
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from openvino.utils.node_factory import NodeFactory

import graphwright
from graphwright.ops.slicing import Slice
from graphwright.ops.support.strided import Masks, strided_slice
from tests.support.facts import assert_facts_hold, check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints
from tests.support.nodes import check_nodes, model_of
from tests.support.runtimes import assert_same, run_onnxruntime

X = floats(3, 4, 5)
bounds = st.integers(-7, 7)
steps = st.integers(-3, 3).filter(bool)
SLICE = "y = Slice(x, starts, stops, axes, steps)"


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        (
            SLICE,
            {
                "starts": ints(1, -1),
                "stops": ints(99, -99),
                "axes": ints(0, -1),
                "steps": ints(1, -2),
            },
        ),
        (SLICE, {"starts": ints(-9), "stops": ints(-99), "axes": ints(1), "steps": ints(-1)}),
        (SLICE, {"starts": ints(3), "stops": ints(1), "axes": ints(1), "steps": ints(1)}),
        ("y = Slice(x, starts, stops)", {"starts": np.int32([1, 0]), "stops": np.int32([2, -1])}),
        ("y = Slice<starts=[1], ends=[-1], axes=[2]>(x)", {"opset": 9}),
        ("y, z = Split<axis=1>(x)", {"opset": 11}),
        ("y, z = Split<axis=-1, split=[1, 4]>(x)", {"opset": 11}),
        ("y, z, w = Split<axis=2>(x, sizes)", {"sizes": ints(2, 0, 3)}),
        ("y, z, w = Split<axis=2, num_outputs=3>(x)", {}),
        ("y = Gather<axis=1>(x, at)", {"at": ints(-1, 0, 2).reshape(3, 1)}),
        ("y = Concat<axis=-2>(x, e, x)", {"e": floats(3, 0, 5)}),
        ("y = Pad<pads=[0, 1, 2, 0, 0, 1], value=2.0>(x)", {"opset": 9}),
        (
            "y = Pad(x, pads, fill, axes)",
            {"pads": ints(1, 2, 0, 1), "fill": X[0, 0, 0], "axes": ints(-1, 0)},
        ),
        ("y = Pad(x, pads)", {"pads": ints(-1, -1, -1, -1, -1, -1)}),
        *(
            (f'y = Pad<mode="{mode}">(x, pads)', {"pads": pads})
            for mode in ("constant", "edge", "reflect", "wrap")
            for pads in (ints(0, 1, 2, 2, 0, 1), ints(0, -1, 2, 1, 2, -2))
        ),
    ],
)
def test_onnx_op(nodes, inputs):
    check_nodes(nodes, x=X, **inputs)


def reverse(x, axes, mode):
    return NodeFactory("opset1").create("Reverse", [x, ov.constant(np.array(axes))], {"mode": mode})


def strided(x, begin, end, strides, *masks):
    masks = [[*mask, *[0] * len(begin)][: len(begin)] for mask in (*masks, [])[:5]]
    return ov.strided_slice(x, ints(*begin), ints(*end), ints(*strides), *masks)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ov.split(x, 1, 2),
        lambda x: ov.variadic_split(x, -1, [1, -1, 2]),
        lambda x: ov.slice(x, [-9, 1], [-99, 9], [-1, 2], [1, 2]),
        lambda x: ov.slice(x, [1], [3], [1]),
        lambda x: strided(x, [0, 1, -1], [0, 3, 0], [-1, 1, 1], [1], [1], [], [0, 0, 1]),
        lambda x: strided(
            x, [0, 0, 0, 1], [0, 0, 0, 4], [1, 1, 1, 2], [], [], [1, 0, 1], [], [0, 1]
        ),
        lambda x: ov1.gather(x, [2, 0], 1),
        lambda x: ov.gather(x, ints(0, 4, -1, 2, 3, 1).reshape(3, 2), 2, batch_dims=1),
        lambda x: ov.gather(x, ints(0, 3, -1, 2, 3, 1).reshape(3, 2), 1, batch_dims=-1),
        lambda x: ov.pad(x, [0, 2, 1], [3, 0, 1], "symmetric"),
        lambda x: ov.pad(x, [0, 2, -1], [1, 0, 1], "constant", np.float32(3)),
        lambda x: reverse(x, [0, 2], "index"),
        lambda x: reverse(x, [False, True, False], "mask"),
    ],
)
def test_ir_layer(build):
    check_ir(build, X)


def test_backward_to_the_largest_stop_is_to_the_start():
    settings = {"starts": ints(-1), "stops": ints(2**63 - 1), "axes": ints(0), "steps": ints(-1)}
    check_evaluation(SLICE, floats(4), **settings)


def test_padding_with_a_large_integer():
    check_nodes(
        "y = Pad(x, pads, fill)", x=np.int32([3]), pads=ints(1, 2), fill=np.int32(2**25 + 1)
    )


def test_cropping_more_than_there_is():
    wanted = {"y": np.float32([0])}
    # onnxruntime refuses it.
    check_nodes("y = Pad(x, pads)", x=floats(3), pads=ints(-4, 2), wanted=wanted, skip=["onnx"])


def test_ir_sizes_and_steps_that_arrive_late():
    check_ir(lambda x, sizes: ov.variadic_split(x, 2, sizes), X, ints(-1, 2), dynamic=[0])
    check_ir(lambda x, by: ov.slice(x, [-9, -1], [-99, 0], by), X, ints(-1, -2), dynamic=[0])


@given(st.integers(0, 5), bounds, bounds, steps)
def test_slice_is_pythons(size, start, stop, step):
    x, op = floats(size), Slice((0,), (step,))

    def with_bounds_from_sizes(b, x, first, last):
        start_, stop_ = (
            b.mul(b.shape_of(t), np.sign(n)) for t, n in ((first, start), (last, stop))
        )
        return b(op, x, b.vector([start]), b.vector([stop])), b(op, x, start_, stop_)

    for y in check_inference(with_bounds_from_sizes, x, floats(abs(start)), floats(abs(stop))):
        np.testing.assert_array_equal(y, x[start:stop:step])


def check_evaluation(nodes, x, **constants):
    """With static and with unknown sizes, the facts hold and the values are onnxruntime's."""
    wanted = run_onnxruntime(model_of(nodes, {"x": x}, constants=constants), {"x": x})
    for dynamic in ((), ["x"]):
        model = model_of(nodes, {"x": x}, wanted, dynamic=dynamic, constants=constants)
        assert_same(assert_facts_hold(graphwright.load(model), {"x": x}), wanted)


@given(st.integers(1, 5), bounds, bounds, steps)
def test_onnx_slice(size, start, stop, step):
    settings = {"starts": ints(start), "stops": ints(stop), "axes": ints(0), "steps": ints(step)}
    check_evaluation(SLICE, floats(size), **settings)


@given(
    st.sampled_from(["constant", "edge", "reflect", "wrap"]),
    st.integers(0, 5),
    st.integers(-2, 4),
    st.integers(-2, 4),
)
def test_onnx_pad(mode, size, before, after):
    kept = size + min(before, 0) + min(after, 0)
    assume(kept >= {"constant": 0, "reflect": max(before, after, 1) + 1}.get(mode, 1))
    check_evaluation(
        f'y = Pad<mode="{mode}">(x, pads)', floats(2, size), pads=ints(0, before, 0, after)
    )


ranges = st.builds(slice, st.none() | bounds, st.none() | bounds, steps)


@given(st.lists(st.one_of(st.none(), st.integers(-3, 2), ranges), max_size=3), st.data())
def test_strided_slice_is_numpys(index, data):
    if data.draw(st.booleans()):
        index.insert(data.draw(st.integers(0, len(index))), ...)
    parts = [i if type(i) is slice else slice(i if type(i) is int else 0, 0, 1) for i in index]

    def where(items, test):
        return [entry for entry, item in enumerate(items) if test(item)]

    masks = Masks(
        where(index, lambda i: i is ...),
        where(index, lambda i: i is None),
        where(index, lambda i: type(i) is int),
        where(parts, lambda part: part.start is None),
        where(parts, lambda part: part.stop is None),
    )
    vectors = [ints(*(getattr(p, end) or 0 for p in parts)) for end in ("start", "stop", "step")]

    def early_and_late(b, x, *late):
        return [strided_slice(b, x, *given, masks) for given in (map(b.constant, vectors), late)]

    for y in check_inference(early_and_late, X, *vectors, dynamic=[0]):
        np.testing.assert_array_equal(y, X[tuple(index)], strict=True)
