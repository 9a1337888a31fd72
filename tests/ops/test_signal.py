import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.ops.signal import DFT
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints
from tests.support.nodes import check_nodes
from tests.support.routes import needs_opset

REAL, COMPLEX = floats(2, 6, 5, 1), floats(2, 6, 5, 2)


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        ("y = DFT(x)", {"x": REAL, "opset": 17}),
        ("y = DFT<inverse=1>(x, length, axis)", {"x": COMPLEX, "length": 4, "axis": -3}),
        ("y = DFT<onesided=1>(x, length)", {"x": REAL, "length": 8}),
        ("y = DFT<onesided=1, inverse=1>(x)", {"x": COMPLEX}),
        ("y = STFT(x, step, w)", {"x": floats(2, 30, 1), "step": 4, "w": floats(8)}),
        ("y = STFT<onesided=0>(x, step, , size)", {"x": floats(1, 20, 2), "step": 3, "size": 6}),
        ("y = HannWindow(size)", {"size": 9}),
        ("y = HammingWindow<periodic=0>(size)", {"size": 9}),
        ("y = BlackmanWindow(size)", {"size": np.int32(8)}),
        (
            "y = MelWeightMatrix(bands, length, rate, low, high)",
            {
                "bands": 10,
                "length": 64,
                "rate": 16000,
                "low": np.float32(20),
                "high": np.float32(7600),
            },
        ),
    ],
)
@needs_opset(18)
def test_onnx_op(nodes, inputs):
    check_nodes(nodes, **inputs)


@pytest.mark.parametrize(
    ("build", "x"),
    [
        (lambda x: ov.dft(x, ints(2, 1), ints(-1, 4)), COMPLEX),
        (lambda x: ov.idft(x, ints(-1)), COMPLEX),
        (lambda x: ov.rdft(x, ints(1, -1)), REAL[..., 0]),
        (lambda x: ov.irdft(x, ints(1, 2), ints(6, 9)), COMPLEX),
        (lambda x: ov.stft(x, floats(5), np.int64(8), np.int64(3), True), floats(2, 24)),
        (lambda x: ov.stft(x, floats(8), np.int64(8), np.int64(4), False), floats(24)),
    ],
)
def test_ir_layer(build, x):
    check_ir(build, x)


def test_missing_bins_of_a_spectrum_are_zero():
    x = floats(2, 5, 2)
    wanted = {"y": np.fft.irfft(x[..., 0] + 1j * x[..., 1], 14)[..., None].astype(np.float32)}
    # onnxruntime has other values, on the source too.
    check_nodes(
        "y = DFT<onesided=1, inverse=1>(x, size)", x=x, size=14, wanted=wanted, skip=["onnx"]
    )


@given(
    st.integers(0, 2),
    st.integers(2, 5),
    st.none() | st.integers(1, 6),
    st.booleans(),
    st.booleans(),
)
def test_inference(batch, size, length, inverse, onesided):
    op, x = DFT(-2, inverse, onesided), floats(batch, size, 2 if inverse else 1)
    check_inference(lambda b, x: b(op, x, length and b.constant(length)), x)
