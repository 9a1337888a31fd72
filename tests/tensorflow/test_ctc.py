"""CTC's loss and decoders, against TensorFlow, and IR's layers for them against OpenVINO."""

import numpy as np
import pytest
from openvino import opset13

import graphwright
from graphwright.errors import InvalidModel
from tests.support.ir import check_ir
from tests.support.routes import needs_opset
from tests.support.tensorflow import check_tf, new_graph, normal, tf, v1

ops = tf.raw_ops
SCORES = [
    {"x": normal(max(lengths) + 1, len(lengths), 4) * 2, "lengths": np.int32(lengths)}
    for lengths in ([9, 4, 0, 7], [1], [0, 0])
]


def test_greedy_decoder():
    def build(x, lengths):
        inputs = {"inputs": x, "sequence_length": lengths}
        settings = {}, {"merge_repeated": True, "blank_index": 0}, {"blank_index": -2}
        return [ops.CTCGreedyDecoder(**inputs, **attributes) for attributes in settings]

    check_tf(build, *SCORES)


def test_decoded_rows_become_dense_without_a_scatter():
    def build(x, lengths):
        (decoded,), _ = tf.nn.ctc_greedy_decoder(x, lengths)
        return [tf.sparse.to_dense(decoded, default) for default in (9, -1)]

    counts = check_tf(build, *SCORES)
    assert (counts["CTCGreedyDecoderSeqLen"], counts["NonZero"]) == (1, 0)


@pytest.mark.parametrize(("width", "paths", "merge"), [(1, 1, False), (3, 3, True), (8, 4, False)])
def test_beam_search(width, paths, merge):
    """There are enough rows for some to lose a beam before its turn."""

    def build(x, lengths):
        settings = {"beam_width": width, "top_paths": paths, "merge_repeated": merge}
        return ops.CTCBeamSearchDecoder(inputs=x, sequence_length=lengths, **settings)

    many = {"x": normal(14, 60, 4) * 1.5, "lengths": np.int32(14 - np.arange(60) % 5)}
    short = {"x": normal(2, 2, 6), "lengths": np.int32([1 if paths > 1 else 0, 2])}
    check_tf(build, many, short)


def labelled(rows, lengths, spacing=1):
    places = [(r, c * spacing) for r, row in enumerate(rows) for c in range(len(row))]
    return {
        "inputs": normal(max(lengths), len(rows), 4),
        "labels_indices": np.int64(places).reshape(-1, 2),
        "labels_values": np.int32([label for row in rows for label in row]),
        "sequence_length": np.int32(lengths),
    }


@pytest.mark.parametrize(("collapse", "merge"), [(False, True), (True, True), (False, False)])
@needs_opset(18)
def test_loss_and_gradient(collapse, merge):
    settings = {"preprocess_collapse_repeated": collapse, "ctc_merge_repeated": merge}
    check_tf(
        lambda **inputs: ops.CTCLoss(**inputs, **settings),
        labelled([[0, 0, 2, 1], [1], [2, 1, 1]], [9, 1, 6]),
        labelled([[1, 0, 2], [2, 2]], [3, 5], spacing=4),
        labelled([[1, 3, 3], [3], [0]], [4, 2, 3]),  # padded with the blank
        labelled([[1, 1, 1], [0]], [4, 4]),  # too few steps for the blanks in between
    )


@needs_opset(18)
def test_the_loss_of_large_logits():
    feed = labelled([[0, 1], [3]], [4, 3])
    check_tf(lambda inputs, **rest: ops.CTCLoss(inputs=inputs + 200, **rest).loss, feed)


@needs_opset(18)
def test_labels_that_are_too_long_can_be_ignored():
    check_tf(
        lambda **inputs: ops.CTCLoss(**inputs, ignore_longer_outputs_than_inputs=True),
        labelled([[0, 1, 2, 0, 1], [1], [2]], [3, 3, 0]),
    )


def shapes(kind, x=(None,) * 3, lengths=(None,), places=(None, 2), values=(None,), **attributes):
    """Of the inputs and of the outputs. They are put in late, lest TensorFlow object first."""
    given = {"inputs": (x, tf.float32), "sequence_length": (lengths, tf.int32)}
    if kind == "CTCLoss":
        given |= {"labels_indices": (places, tf.int64), "labels_values": (values, tf.int32)}
    if kind == "CTCBeamSearchDecoder":
        attributes = {"beam_width": 4, "top_paths": 2} | attributes
    with new_graph() as graph:
        inputs = {name: v1.placeholder(dtype, None, name) for name, (_, dtype) in given.items()}
        for y in tf.nest.flatten(getattr(ops, kind)(**inputs, **attributes)):
            tf.identity(y)
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if node.name in given:
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(given[node.name][0]).as_proto())
    return [tensor.shape for tensor in graphwright.load(graph_def).graph.outputs]


def plain(shapes):
    return [[dim if isinstance(dim, int) else None for dim in shape] for shape in shapes]


@pytest.mark.parametrize(
    ("rows", "lengths", "n"), [(None,) * 3, (1, 1, 1), (None, 1, 1), (1, None, 1)]
)
def test_the_batch_is_that_of_both_inputs(rows, lengths, n):
    inputs = (7, rows, 5), (lengths,)
    assert plain(shapes("CTCLoss", *inputs)) == [[n], [7, n, 5]]
    assert plain(shapes("CTCGreedyDecoder", *inputs)) == [[None, 2], [None], [2], [n, 1]]
    assert plain(shapes("CTCBeamSearchDecoder", *inputs))[-1] == [n, 2]


def test_decoders_of_unknown_ranks():
    found = shapes("CTCBeamSearchDecoder", None, None)
    assert plain(found) == [[None, 2], [None, 2], [None], [None], [2], [2], [None, 2]]
    assert found[0][0] == found[2][0] != found[1][0]
    assert plain(shapes("CTCGreedyDecoder", None, None)) == [[None, 2], [None], [2], [None, 1]]


@pytest.mark.parametrize("kind", ["CTCLoss", "CTCGreedyDecoder", "CTCBeamSearchDecoder"])
@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": (7, 1, 5), "lengths": (2,)}, "must be equal, but are 1 and 2"),
        ({"x": ()}, "scores must have rank 3"),
        ({"lengths": ()}, "lengths must have rank 1"),
    ],
)
def test_bad_scores_and_lengths(kind, inputs, message):
    with pytest.raises(InvalidModel, match=message):
        shapes(kind, **inputs)


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("CTCLoss", {"places": ()}, "indices must have rank 2"),
        ("CTCLoss", {"values": ()}, "values must have rank 1"),
        ("CTCLoss", {"places": (1, None), "values": (2,)}, "first dims .* must be equal"),
        ("CTCBeamSearchDecoder", {"top_paths": 5}, "width 4 cannot give 5 paths"),
        ("CTCGreedyDecoder", {"x": (7, 1, 5), "blank_index": 5}, "the blank"),
    ],
)
def test_bad_labels_and_attributes(kind, inputs, message):
    with pytest.raises(InvalidModel, match=message):
        shapes(kind, **inputs)


def test_the_layers_of_ir():
    def build(x, lengths, labels, counts, mask):
        labelled_rows = x, lengths, labels, counts
        return [
            *opset13.ctc_greedy_decoder_seq_len(x, lengths).outputs(),
            *opset13.ctc_greedy_decoder_seq_len(x, lengths, np.int32(1), False, "i64").outputs(),
            opset13.ctc_greedy_decoder(x, mask, True),
            opset13.ctc_loss(*labelled_rows),
            opset13.ctc_loss(*labelled_rows, np.int32(0), True, False),
        ]

    labels, mask = np.int32([[1, 1, 2, 9, 9, 9], [2, -1, -1, -1, -1, -1]]), np.tri(2, 6, 3)
    arrays = normal(2, 6, 4), np.int32([6, 3]), labels, np.int32([3, 1]), np.float32(mask)
    check_ir(build, *arrays)
