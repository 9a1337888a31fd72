import numpy as np
import onnx
import pytest

import graphwright
from tests.support.contrib import check_contrib
from tests.support.models import floats, onnx_model
from tests.support.routes import check_onnx, onnx_counts

X, SKIP, GAMMA, BETA = floats(2, 3, 8), floats(2, 3, 8, seed=1), floats(8), floats(8, seed=1)


@pytest.mark.parametrize(
    ("node", "inputs"),
    [
        ("Gelu", [X]),
        ("BiasGelu", [X, BETA]),
        ("FastGelu", [X]),
        ("FastGelu", [X, BETA]),
        ("QuickGelu", [X]),
        ("QuickGelu <alpha = 0.5>", [X]),
        ("SkipLayerNormalization", [X, SKIP[:1], GAMMA]),
        ("FusedMatMul <alpha = 0.5, transB = 1>", [X, SKIP]),
        ("FusedMatMul <transA = 1, transBatchA = 1, transBatchB = 1>", [X, floats(2, 3, 5)]),
        ('FusedGemm <transB = 1, beta = 2.0, activation = "Relu">', [X[0], X[1], floats(3)]),
        ('FusedGemm <activation = "LeakyRelu", activation_alpha = 0.3>', [X[0], X[1].T]),
        ('FusedConv <activation = "Relu", pads = [1,0]>', [X, floats(4, 3, 2), floats(4)]),
        (
            'FusedConv <activation = "Clip", activation_params = [-1.0, 0.5], group = 3>',
            [X, floats(3, 1, 1), floats(3), SKIP],
        ),
    ],
)
def test_fused_ops(node, inputs):
    check_contrib(node, inputs)


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [("SkipLayerNormalization", [BETA, GAMMA]), ("SkipSimplifiedLayerNormalization", [BETA])],
)
def test_skip_normalisations(kind, inputs):
    check_contrib(f"{kind} <epsilon = 0.1>", [X, SKIP, GAMMA, *inputs], ["float", "", "", "float"])


def test_simplified_layer_normalisation(tmp_path):
    model = onnx_model(
        """(float[N,3,8] x) => (float[N,3,8] y) {
            y = SimplifiedLayerNormalization <axis = 1, epsilon = 0.1, stash_type = 1> (x, g) }""",
        g=X[0],
    )
    check_onnx(model, {"x": X}, skip=["onnx"])  # ONNX's checker does not know the op
    graphwright.convert(model, tmp_path / "out.onnx")
    assert onnx_counts(onnx.load(tmp_path / "out.onnx")) == {"SimplifiedLayerNormalization": 1}


@pytest.mark.parametrize("full", [False, True])
def test_embedding(full):
    tokens, mask = np.array([[[1, 4, 0], [2, 2, 3]], [[1, 1, 0], [1, 0, 0]]], np.int32)
    segments, by_segment = (mask, floats(2, 8)) if full else (None, None)
    inputs = [tokens, segments, floats(5, 8), floats(6, 8), by_segment, GAMMA, BETA]
    inputs += [mask, tokens[::-1]] * full
    check_contrib("EmbedLayerNormalization", inputs, ["float", "int32", "float"], dynamic=2)
