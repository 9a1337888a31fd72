"""Recurrent layers, against onnxruntime and OpenVINO."""

from typing import get_args

import numpy as np
import openvino.opset13 as opset
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwright
from graphwright.errors import InvalidModel
from graphwright.ops.recurrent import GRU, LSTM, RNN, Direction
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, onnx_model
from tests.support.routes import check_onnx, check_routes
from tests.support.runtimes import run_onnxruntime

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FEATURES, HIDDEN = 5, 3
BOTH = 'direction="bidirectional"'


def layer(kind, attributes="", optional="b", hidden=HIDDEN):
    """`optional` names the inputs after the weights: b, lengths, h, c and p."""
    lanes, rows = 1 + (BOTH in attributes), GATES[kind] * HIDDEN
    names = ["y", "last", "cell"][: 2 + (kind == "LSTM")]
    outputs = ", ".join(f"float[{'?, ' * (name == 'y')}?, ?, ?] {name}" for name in names)
    return onnx_model(
        f"""(float[?, ?, {FEATURES}] x, int32[?] lengths, float[?, ?, ?] h, float[?, ?, ?] c)
        => ({outputs}) {{
            {", ".join(names)} = {kind}<hidden_size={hidden}{attributes and ", "}{attributes}>(
                x, w, r{optional and ", "}{optional})
        }}""",
        w=floats(lanes, rows, FEATURES),
        r=floats(lanes, rows, HIDDEN),
        b=floats(lanes, 2 * rows),
        p=floats(lanes, 3 * HIDDEN),
    )


def feeds(attributes, steps, lengths):
    h, c = (floats(1 + (BOTH in attributes), len(lengths), HIDDEN, seed=s) for s in (1, 2))
    x = floats(steps, len(lengths), FEATURES)
    return {"x": x, "lengths": np.array(lengths, np.int32), "h": h, "c": c}


def check(kind, attributes, optional):
    runs = feeds(attributes, 4, [4, 0, 2]), feeds(attributes, 1, [1])
    return check_onnx(layer(kind, attributes, optional), *runs)


@pytest.mark.parametrize(
    ("kind", "attributes", "optional"),
    [
        ("RNN", "", ""),
        ("RNN", BOTH, 'b, "", h'),
        ("GRU", 'direction="reverse"', "b"),
        ("GRU", f"{BOTH}, linear_before_reset=1", 'b, "", h'),
        ("GRU", "linear_before_reset=1", ""),
        ("LSTM", "", 'b, "", "", c'),
        (
            "LSTM",
            f'{BOTH}, activations=["sigmoid", "tanh", "tanh", "Sigmoid", "Tanh", "Tanh"]',
            "b",
        ),
        ("LSTM", 'direction="reverse"', 'b, "", h, c'),
    ],
)
def test_a_plain_layer_is_one_sequence_op(kind, attributes, optional):
    counts = check(kind, attributes, optional)
    assert (counts[f"{kind}Sequence"], counts["Loop"]) == (1, 0)


@pytest.mark.parametrize(
    ("kind", "attributes", "optional"),
    [
        ("RNN", f'{BOTH}, activations=["Relu", "Softsign"]', "b, lengths, h"),
        ("RNN", "clip=0.5", "b"),
        ("GRU", f"{BOTH}, linear_before_reset=1", "b, lengths, h"),
        ("GRU", 'clip=0.7, activations=["HardSigmoid", "Elu"], activation_alpha=[0.3, 0.8]', "b"),
        ("LSTM", BOTH, "b, lengths, h, c, p"),
        ("LSTM", "clip=0.4", 'b, "", h, c, p'),
        ("LSTM", "input_forget=1", 'b, "", h, c'),
        (
            "LSTM",
            """activations=["Sigmoid", "LeakyRelu", "ScaledTanh"],
            activation_alpha=[0.1, 1.5], activation_beta=[0.6]""",
            "b",
        ),
    ],
)
def test_any_other_layer_is_a_loop(kind, attributes, optional):
    assert check(kind, attributes, optional)["Loop"]


def test_the_layout_with_the_batch_first():
    """onnxruntime lacks it, so it runs the other layout."""
    inputs = feeds(BOTH, 4, [4, 4])
    wanted = run_onnxruntime(layer("LSTM", BOTH, 'b, "", h, c'), inputs)
    inputs |= {name: inputs[name].swapaxes(0, 1).copy() for name in "xhc"}
    wanted = {name: np.moveaxis(value, -2, 0) for name, value in wanted.items()}
    check_routes(layer("LSTM", f"{BOTH}, layout=1", 'b, "", h, c'), [(inputs, wanted)])


def test_a_hidden_size_that_the_weights_contradict():
    with pytest.raises(InvalidModel, match="hidden_size is 7"):
        graphwright.load(layer("GRU", hidden=7))


def ir_parameters(kind, *lanes, extra_bias=0):
    rows = GATES[kind] * HIDDEN
    shapes = (rows, FEATURES), (rows, HIDDEN), (rows + extra_bias,)
    return [opset.constant(floats(*lanes, *shape)) for shape in shapes]


IR_LAYERS = [
    ("RNN", {"activations": ["relu"]}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": True}),
    ("LSTM", {}),
]


@pytest.mark.parametrize("lengths", [[4, 4], [2, 4]])
@pytest.mark.parametrize(("kind", "options"), IR_LAYERS)
def test_reading_a_sequence_layer(kind, options, lengths):
    parameters = ir_parameters(kind, 2, extra_bias=HIDDEN * ("linear_before_reset" in options))
    make, ends = getattr(opset, f"{kind.lower()}_sequence"), opset.constant(np.int32(lengths))
    states = [floats(2, 2, HIDDEN, seed=seed) for seed in range(1 + (kind == "LSTM"))]
    check_ir(
        lambda *inputs: make(*inputs, ends, *parameters, HIDDEN, "bidirectional", **options),
        floats(2, 4, FEATURES),
        *states,
        dynamic=[],
    )


@pytest.mark.parametrize(("kind", "options"), IR_LAYERS)
def test_reading_a_cell(kind, options):
    parameters = ir_parameters(kind, extra_bias=HIDDEN * ("linear_before_reset" in options))
    make = getattr(opset, f"{kind.lower()}_cell")
    if kind == "RNN":
        options = {**options, "activations_alpha": [], "activations_beta": []}
    states = [floats(2, HIDDEN, seed=seed) for seed in range(1 + (kind == "LSTM"))]
    check_ir(
        lambda *inputs: make(*inputs, *parameters, HIDDEN, **options),
        floats(2, FEATURES),
        *states,
        dynamic=[],
    )


@settings(max_examples=10)
@given(
    st.sampled_from([RNN, GRU, LSTM]),
    st.sampled_from(get_args(Direction)),
    st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(1, 2), st.integers(1, 2)),
)
def test_inference(kind, direction, sizes):
    op, (steps, batch, features, hidden) = kind(direction), sizes
    weights = (floats(op.directions, len(op.gates) * hidden, size) for size in (features, hidden))
    x = floats(steps, batch, features)
    every, *_ = check_inference(lambda b, *inputs: b.node(op, *inputs).outputs, x, *weights)
    assert every.shape == (steps, op.directions, batch, hidden)
