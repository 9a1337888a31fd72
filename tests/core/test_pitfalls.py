"""Small valid models of kinds that are easy to convert wrongly."""

import numpy as np

from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes


def test_integer_division_rounds_toward_zero():
    model = onnx_model(
        """(int64[n] x) => (int64[n] live, int64[1] of_size) {
            live = Div(x, three)
            size = Shape(x)
            minus = Neg(size)
            of_size = Div(minus, three)
        }""",
        three=np.int64(3),
    )
    check_onnx(model, {"x": ints(-7, -3, -1, 8)}, {"x": ints(-2)})


def test_a_computed_zero_in_a_reshape_target_copies_a_dim():
    model = onnx_model(
        """(float[a, 5] x, float[b] like) => (float[?, ?] y, int64[2] shape) {
            size = Shape(like)
            target = Concat<axis=0>(rest, size)
            y = Reshape(x, target)
            shape = Shape(y)
        }""",
        rest=ints(-1),
    )
    check_onnx(model, *({"x": floats(4, 5), "like": floats(size)} for size in (0, 2)))


def test_a_broadcast_does_not_make_sizes_equal():
    model = onnx_model("""(float[p] a, float[q] b) => (int64[1] both, int64[1] first) {
        sum = Add(a, b)
        both = Shape(sum)
        first = Shape(a)
    }""")
    check_onnx(model, *({"a": floats(p), "b": floats(q)} for p, q in [(1, 3), (3, 1), (0, 1)]))


def test_outputs_that_share_a_tensor_keep_their_names():
    model = onnx_model("""(float[n] x) => (float[n] same, float[n] first, float[n] second) {
        same = Identity(x)
        first = Abs(x)
        second = Identity(first)
    }""")
    check_onnx(model, {"x": floats(3)})


def test_wrap_padding():
    text = '(float[h, w] x) => (float[?, ?] y) { y = Pad<mode="wrap">(x, pads) }'
    check_onnx(onnx_model(text, pads=ints(1, 2, 0, 3)), {"x": floats(3, 4)}, {"x": floats(1, 3)})


def test_an_uneven_split_shortens_the_last_part():
    text = "(float[t] x) => (float[?] a, float[?] b) { a, b = Split<num_outputs=2>(x) }"
    check_onnx(onnx_model(text), {"x": floats(7)}, {"x": floats(4)})


def test_a_loop_whose_state_grows_around_a_branch():
    model = onnx_model("""(float[n] x, int64 trips) => (float[?] grown, float[?] sums) {
        grown, sums = Loop(trips, , x)<body = step (int64 i, bool go, float[?] state)
                                                 => (bool again, float[?] next, float sum) {
            again = Identity(go)
            sum = ReduceSum<keepdims=0>(state)
            zero = Constant<value_float=0.0>()
            positive = Greater(sum, zero)
            more = If(positive)<then_branch = a () => (float[?] minus) { minus = Neg(x) },
                                else_branch = b () => (float[?] plus) { plus = Abs(x) }>
            next = Concat<axis=0>(state, more)
        }>
    }""")
    check_onnx(model, *({"x": floats(n), "trips": np.array(t)} for n, t in [(3, 4), (1, 1)]))


def test_a_sum_of_sizes_that_cannot_be_zero_copies_no_dim():
    model = onnx_model(
        """(float[n,2,past,3] old, float[n,2,new,3] fresh) => (float[n,2,3,?] keys) {
            all = Concat<axis=2>(old, fresh)
            rows = Shape<end=2>(all)
            length = Shape<start=2, end=3>(all)
            merged_shape = Concat<axis=0>(rest, length, width)
            merged = Reshape(all, merged_shape)
            swapped = Transpose<perm=[0,2,1]>(merged)
            shape = Concat<axis=0>(rows, width, length)
            keys = Reshape(swapped, shape)
        }""",
        rest=ints(-1),
        width=ints(3),
    )
    feeds = ({"old": floats(2, 2, a, 3), "fresh": floats(2, 2, b, 3)} for a, b in [(0, 2), (4, 1)])
    assert check_onnx(model, *feeds) == {"Concat": 1, "Transpose": 1}


def test_a_quotient_that_is_rounded_is_exact():
    model = onnx_model(
        """(float[n] x, float by) => (float[n] fed, int32[n] fixed) {
            quotient = Div(x, by)
            fed = Floor(quotient)
            tripled = Mul(x, three)
            share = Div(tripled, divisor)
            fixed = Cast<to=6>(share)
        }""",
        three=np.float32(3),
        divisor=np.float32(41),
    )
    feeds = {"x": np.arange(2000, dtype=np.float32) * 41, "by": np.array(41, np.float32)}
    check_onnx(model, feeds, tolerance=0)
    corners = ({"x": np.float32([-3, 5]), "by": np.array(by, np.float32)} for by in (0, np.inf))
    check_onnx(model, *corners)


def test_the_largest_of_no_doubles_is_minus_infinity():
    text = """(float[n,3] x) => (float[3] y) {
        wide = Cast<to=11>(x)
        largest = ReduceMax<axes=[0], keepdims=0>(wide)
        y = Cast<to=1>(largest)
    }"""
    runs = [({"x": x}, {"y": x.max(0, initial=-np.inf)}) for x in (floats(0, 3), floats(2, 3))]
    check_routes(onnx_model(text, 17), runs, skip=["onnx"])  # onnxruntime is no judge of no rows


def test_a_double_input_that_overflows_a_float_becomes_infinite():
    model = onnx_model("(double[n] x) => (float[n] y) { y = Cast<to=1>(x) }")
    check_onnx(model, {"x": np.array([-np.inf, -1e300, -3e38, 0.1, 3e38, 4e38, np.nan])})
