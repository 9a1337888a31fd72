"""Models with a batch baked in must, once repaired, treat each row as the source does."""

import numpy as np
import pytest

import graphwright
from tests.support import loops
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime


def check_repair(tmp_path, model, row_feeds, *, axis=0, output_axes=(0,), batch="batch"):
    runs = [run_onnxruntime(model, feeds) for feeds in row_feeds]
    options = {"batch_axis": axis} if axis else {}
    graphwright.convert(model, tmp_path / "out.xml", batch=batch, **options)
    run = openvino_runner(tmp_path / "out.xml")
    for count in (len(runs), 1) if isinstance(batch, str) else (len(runs),):
        feeds = {n: np.concatenate([f[n] for f in row_feeds[:count]], axis) for n in row_feeds[0]}
        pairs = zip(runs[0], output_axes, strict=True)
        wanted = {n: np.concatenate([r[n] for r in runs[:count]], along) for n, along in pairs}
        assert_same(run(feeds), wanted)


def rows_of(*shape, count=3):
    return [{"x": floats(*shape, seed=seed)} for seed in range(count)]


def test_a_class_token_and_heads_that_are_merged_with_the_batch(tmp_path):
    model = onnx_model(
        """(float[1,4,6] x, float[1,5] mask) => (float[1,5,6] y) {
            tokens = Concat<axis=1>(token, x)
            split = Reshape(tokens, by_head)
            moved = Transpose<perm=[0,2,1,3]>(split)
            heads = Reshape(moved, merged)
            keys = Transpose<perm=[0,2,1]>(heads)
            scores = MatMul(heads, keys)
            biased = Add(scores, bias)
            masked = Add(biased, mask)
            weights = Softmax(masked)
            mixed = MatMul(weights, heads)
            apart = Reshape(mixed, unmerged)
            back = Transpose<perm=[0,2,1,3]>(apart)
            y = Reshape(back, whole)
        }""",
        token=floats(1, 1, 6),
        bias=floats(2, 5, 5),
        by_head=ints(1, 5, 2, 3),
        merged=ints(2, 5, 3),
        unmerged=ints(1, 2, 5, 3),
        whole=ints(1, 5, 6),
    )
    rows = [{"x": floats(1, 4, 6, seed=s), "mask": floats(1, 5, seed=s)} for s in range(3)]
    check_repair(tmp_path, model, rows)
    check_repair(tmp_path, model, rows, batch=3)


@pytest.mark.parametrize("baked", [1, 2])
def test_windowed_attention(tmp_path, baked):
    model = onnx_model(
        f"""(float[{baked},4,4,3] x) => (float[{baked},4,4,3] y) {{
            grid = Reshape(x, cut)
            sorted = Transpose<perm=[0,1,3,2,4,5]>(grid)
            windows = Reshape(sorted, flat)
            keys = Transpose<perm=[0,2,1]>(windows)
            scores = MatMul(windows, keys)
            masked = Add(scores, shift_mask)
            weights = Softmax(masked)
            mixed = MatMul(weights, windows)
            again = Reshape(mixed, cut)
            unsorted = Transpose<perm=[0,1,3,2,4,5]>(again)
            y = Reshape(unsorted, image)
        }}""",
        cut=ints(baked, 2, 2, 2, 2, 3),
        flat=ints(4 * baked, 4, 3),
        image=ints(baked, 4, 4, 3),
        shift_mask=np.tile(floats(4, 4, 4), (baked, 1, 1)),
    )
    check_repair(tmp_path, model, rows_of(baked, 4, 4, 3))


def test_an_rnn_with_its_first_state_and_the_batch_second(tmp_path):
    model = onnx_model(
        """(float[t,1,3] x) => (float[t,1,2] y, float[1,1,4] last) {
            states, last = LSTM<hidden_size=4>(x, w, r, , , h, c)
            steps = Reshape(states, flat)
            scores = Gemm(steps, dense)
            y = Reshape(scores, by_time)
        }""",
        w=floats(1, 16, 3),
        r=floats(1, 16, 4),
        h=floats(1, 1, 4),
        c=floats(1, 1, 4, seed=1),
        dense=floats(4, 2),
        flat=ints(-1, 4),
        by_time=ints(-1, 1, 2),
    )
    check_repair(tmp_path, model, rows_of(5, 1, 3), axis=1, output_axes=(1, 1))


def test_a_loop_with_a_baked_first_state(tmp_path):
    model = onnx_model(
        """(float[1,4,3] x) => (float[1,3] state, float[4,1,3] all) {
            state, all = Loop(four, , first)<body = step (int64 i, bool go, float[1,3] h)
                    => (bool on, float[1,3] next, float[1,3] row) {
                on = Identity(go)
                frame = Gather<axis=1>(x, i)
                sum = Add(h, frame)
                next = Tanh(sum)
                row = Neg(next)
            }>
        }""",
        four=np.int64(4),
        first=floats(1, 3),
    )
    check_repair(tmp_path, model, rows_of(1, 4, 3), output_axes=(0, 1))


def test_a_loop_that_slices_at_its_counter(tmp_path):
    """This is how TFLite's converter writes each step of a Keras RNN into its result."""
    model = onnx_model(
        """(float[4,1,3] x) => (float[4,1,3] y) {
            y = Loop(four, , first)<body = step (int64 i, bool go, float[4,1,3] steps)
                    => (bool on, float[4,1,3] next) {
                on = Identity(go)
                here = Unsqueeze(i, zero)
                after = Add(here, one)
                frame = Gather(x, here)
                row = Tanh(frame)
                head = Slice(steps, zero, here)
                tail = Slice(steps, after, end)
                next = Concat<axis=0>(head, row, tail)
            }>
        }""",
        four=np.int64(4),
        first=np.zeros((4, 1, 3), "float32"),
        zero=ints(0),
        one=ints(1),
        end=ints(4),
    )
    check_repair(tmp_path, model, rows_of(4, 1, 3), axis=1, output_axes=(1,))


def test_sizes_and_indices_that_name_the_one_row(tmp_path):
    model = onnx_model(
        """(float[1,2,3,3] x) => (float[1,2,6,6] large, float[1,2] picked) {
            part = Slice(x, starts, stops)
            large = Resize(part, , , sizes)
            picked = GatherND(x, places)
        }""",
        starts=ints(0, 0, 1),
        stops=ints(1, 2, 3),
        sizes=ints(1, 2, 6, 6),
        places=np.array([[[0, 1, 2, 0], [0, 0, 1, 1]]]),
    )
    check_repair(tmp_path, model, rows_of(1, 2, 3, 3), output_axes=(0, 0))


def test_a_table_of_one_row_that_each_row_indexes(tmp_path):
    text = "(int64[1,4] x) => (float[1,4] y) { y = GatherElements<axis=1>(table, x) }"
    rows = [{"x": np.array([[row, 0, 1, 1]])} for row in range(3)]
    check_repair(tmp_path, onnx_model(text, table=floats(1, 9)), rows)


@pytest.mark.parametrize("baked", [1, 2])
@pytest.mark.parametrize(
    "mixing",
    [
        "[culprit] z = Softmax<axis=0>(x)",
        "[culprit] z = ReduceMean<axes=[0]>(x)",
        "t = Transpose(x)\n[culprit] g = MatMul(x, t)\nz = MatMul(g, x)",
        "zero = Constant<value_int=0>()\n[culprit] z = CumSum(x, zero)",
        "[culprit] z = RandomNormalLike(x)",
    ],
)
def test_a_model_that_mixes_rows_is_refused_by_the_nodes_name(tmp_path, mixing, baked):
    model = onnx_model(
        f"(float[{baked},3] x) => (float[{baked},3] y) {{ {mixing}\ny = Sub(x, z) }}", 17
    )
    with pytest.raises(graphwright.GraphwrightError, match=r"batch.*'culprit'"):
        graphwright.convert(model, tmp_path / "out.xml", batch="n", batch_axis=0)


def test_rows_that_the_source_treats_differently_are_refused(tmp_path):
    text = "(float[2,3] x) => (float[2,3] y) { [culprit] z = Add(x, by_row)\ny = Tanh(z) }"
    with pytest.raises(
        graphwright.GraphwrightError, match=r"'culprit'.*rows of the batch differently"
    ):
        graphwright.load(onnx_model(text, by_row=floats(2, 3)), batch=4, batch_axis=0)


def branching(otherwise):
    choice = loops.branch("flag", "t = Relu(x)", f"e = {otherwise}", "float[?,?]")
    return onnx_model(f"(float[1,4] x, bool flag) => (y) {{ y = {choice} }}", square=ints(2, 2))


@pytest.mark.parametrize("otherwise", ["Reshape(x, square)", "Concat<axis=0>(x, x)"])
def test_branches_that_hold_the_batch_differently_are_refused(tmp_path, otherwise):
    with pytest.raises(graphwright.GraphwrightError, match="results of different shapes"):
        graphwright.convert(branching(otherwise), tmp_path / "out.xml", batch=3)


@pytest.mark.parametrize("flag", [True, False])
def test_branches_may_give_rows_of_different_widths(tmp_path, flag):
    graphwright.convert(branching("Concat<axis=1>(x, x)"), tmp_path / "out.onnx", batch=3)
    x = floats(3, 4)
    got = run_onnxruntime(tmp_path / "out.onnx", {"x": x, "flag": np.array(flag)})
    assert_same(got, {"y": x.clip(0) if flag else np.hstack([x, x])})


def test_views_that_are_stacked_and_then_averaged_leave_the_batch_first(tmp_path):
    model = onnx_model(
        """(float[1,2,4,4] x) => (y) {
            other = Sin(x) both = Concat<axis=0>(x, other) c = Conv(both, w)
            y = ReduceMean(c, front)
        }""",
        w=floats(3, 2, 1, 1),
        front=ints(0),
    )
    check_repair(tmp_path, model, rows_of(1, 2, 4, 4))


def test_a_time_major_output_keeps_its_batch_on_axis_1(tmp_path):
    text = "(float[1,4,2,3] x) => (y) { t = Transpose<perm=[1,0,2,3]>(x) y = Reshape(t, merged) }"
    model = onnx_model(text, merged=ints(0, 0, -1))
    check_repair(tmp_path, model, rows_of(1, 4, 2, 3), output_axes=(1,))


def test_a_grid_follows_the_batch_of_its_transforms(tmp_path):
    text = "(float[1,2,3] x) => (y) { y = AffineGrid(x, size) }"
    source, x = onnx_model(text, 20, size=ints(1, 1, 2, 3)), floats(2, 2, 3)
    graphwright.convert(source, tmp_path / "m.onnx", batch="n")
    rows = [run_onnxruntime(source, {"x": row[None]})["y"] for row in x]
    assert_same(run_onnxruntime(tmp_path / "m.onnx", {"x": x}), {"y": np.concatenate(rows)})


def test_rows_that_share_an_axis_get_a_note():
    model = onnx_model("(float[1,4,6] x) => (y) { y = Reshape(x, flat) }", flat=ints(4, 6))
    assert "rows one after another along axis 0" in "".join(graphwright.load(model, batch=2).notes)


def test_a_new_leading_axis_stays_before_the_batch(tmp_path):
    model = onnx_model("(float[1,4] x) => (y) { u = Unsqueeze(x, at) y = Tanh(u) }", at=ints(0))
    check_repair(tmp_path, model, rows_of(1, 4), output_axes=(1,))


def test_a_guessed_batch_axis_gets_a_note():
    model = onnx_model("(float[1,4,5] x) => (y) { y = Reshape(x, flat) }", flat=ints(1, -1, 20))
    assert "has its batch on axis 0" in "".join(graphwright.load(model, batch=2).notes)


def test_stacked_states_keep_their_batch_on_axis_1(tmp_path):
    text = """(float[1,5,4] x) => (y) {
        a = ReduceSum<keepdims=0>(x, time) b = ReduceMax<keepdims=0>(x, time)
        c = Unsqueeze(a, front) d = Unsqueeze(b, front) y = Concat<axis=0>(c, d)
    }"""
    model = onnx_model(text, time=ints(1), front=ints(0))
    check_repair(tmp_path, model, rows_of(1, 5, 4), output_axes=(1,))
