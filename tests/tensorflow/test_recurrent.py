"""The fused LSTM and GRU ops, against TensorFlow."""

import numpy as np
import pytest

from tests.support.tensorflow import check_tf, normal, tf

ops = tf.raw_ops
FEEDS = [
    {"x": normal(t, n, 3), "h": normal(n, 4), "c": normal(n, 4) * -4} for t, n in ((5, 2), (3, 1))
]
WEIGHTS = dict(zip(("wci", "wcf", "wco"), normal(3, 4), strict=True), w=normal(7, 16), b=normal(16))


def layer(op, x, h, c, steps=None, **attributes):
    steps = tf.cast(tf.shape(x)[0] if steps is None else steps, tf.int64)
    return op(seq_len_max=steps, x=x, h_prev=h, cs_prev=c, **WEIGHTS, **attributes)


@pytest.mark.parametrize("op", [ops.BlockLSTM, ops.BlockLSTMV2])
@pytest.mark.parametrize("attributes", [{}, {"use_peephole": True, "cell_clip": 0.5}])
def test_every_output_of_a_block_lstm(op, attributes):
    check_tf(lambda **inputs: layer(op, **inputs, **attributes), *FEEDS)


@pytest.mark.parametrize("peepholes", [False, True])
def test_hidden_states_and_the_last_cell_state_need_only_a_plain_layer(peepholes):
    def build(**inputs):
        y = layer(ops.BlockLSTM, **inputs, cell_clip=-1, forget_bias=0.3, use_peephole=peepholes)
        return y.h, y.cs[-1]

    counts = check_tf(build, *FEEDS)
    assert peepholes or (counts["LSTMCell"], counts["Loop"], counts["Transpose"]) == (1, 0, 0)


@pytest.mark.parametrize(("clip", "step"), [(0.0, 1), (0.5, -1)])
def test_an_earlier_or_a_clipped_cell_state(clip, step):
    check_tf(lambda **inputs: layer(ops.BlockLSTMV2, **inputs, cell_clip=clip).cs[step], *FEEDS)


@pytest.mark.parametrize("output", ["h", "cs"])
def test_steps_past_the_limit_are_zeros(output):
    feeds = [dict(FEEDS[i], steps=np.int64(steps)) for i, steps in ((0, 2), (1, 3), (0, 0))]
    check_tf(lambda **inputs: getattr(layer(ops.BlockLSTMV2, **inputs), output), *feeds)


def test_cells():
    def build(x, h, c):
        state = {"x": x[0], "h_prev": h}
        gru = {"w_ru": normal(7, 8), "w_c": normal(7, 4), "b_ru": normal(8), "b_c": normal(4)}
        return [
            ops.LSTMBlockCell(**state, cs_prev=c, **WEIGHTS),
            ops.LSTMBlockCell(**state, cs_prev=c, **WEIGHTS, use_peephole=True, cell_clip=-1),
            ops.GRUBlockCell(**state, **gru),
        ]

    check_tf(build, *FEEDS)
