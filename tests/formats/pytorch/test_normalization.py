"""Norms and dropout."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import graphwright
from graphwright.errors import Unsupported
from tests.formats.pytorch.support import Function, check_torch, randn, saved
from tests.support.runtimes import openvino_runner, run_onnxruntime

aten = torch.ops.aten
RUNS = [(randn(*shape) * 3 + 1,) for shape in ((2, 4, 5, 6), (1, 4, 3, 6))]


@pytest.mark.parametrize("core", [False, True])
def test_norm_layers(core):
    layers = nn.ModuleList(
        [
            nn.BatchNorm2d(4, eps=0.01),
            nn.BatchNorm2d(4, affine=False),
            nn.BatchNorm2d(4, track_running_stats=False),
            nn.InstanceNorm2d(4),
            nn.InstanceNorm2d(4, affine=True),
            nn.InstanceNorm2d(4, track_running_stats=True),
            nn.GroupNorm(2, 4),
            nn.GroupNorm(4, 4, affine=False),
            nn.LayerNorm(6, bias=False),
            nn.RMSNorm(6),
            nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 2, 1)),
            nn.Dropout2d(),
            nn.AlphaDropout(),
        ]
    )
    for index, tensor in enumerate(layers.state_dict().values()):
        tensor.copy_(randn(*tensor.shape, seed=index).abs() + 0.5)
    check_torch(Function(lambda x: [layer(x) for layer in layers], layers), *RUNS, core=core)


def test_statistics_and_defaults():
    def model(x, w):
        return (
            aten.native_layer_norm(x, [5, 6], None, x[0, 0], 1e-3),
            aten.native_group_norm(x, None, w, 2, 4, 30, 2, 1e-3),
            aten.native_batch_norm(x, w, None, None, None, True, 0.1, 1e-3),
            aten._fused_rms_norm(x * 1e-4, [5, 6], None, None),
            aten._weight_norm(x, w[0], -1),
            aten.native_dropout(x, 0.5, False),
        )

    check_torch(model, (RUNS[0][0], randn(4)))


def test_updating_running_statistics_is_refused(tmp_path):
    def model(x, mean, variance):
        return functional.batch_norm(x, mean, variance, training=True)

    path = saved(tmp_path, model, (randn(2, 4), randn(4), randn(4).abs()))
    with pytest.raises(Unsupported, match=r"Call eval\(\)"):
        graphwright.convert(path, tmp_path / "model.xml")


def test_active_dropout(tmp_path):
    def model(x):
        return (
            functional.dropout(x, 0.25),
            functional.dropout1d(x, 0.5),
            functional.alpha_dropout(x, 0.25, training=True),
            functional.dropout(x, 1.0),
        )

    x = randn(10, 40, 50)
    path, feeds = saved(tmp_path, model, (x,)), {"x": x.numpy()}
    xml, onnx = tmp_path / "model.xml", tmp_path / "model.onnx"
    assert "eval()" in str(graphwright.convert(path, xml))
    graphwright.convert(path, onnx)
    for results in (openvino_runner(xml)(feeds), run_onnxruntime(str(onnx), feeds)):
        plain, channels, alpha, none = (results[f"output_{index}"] for index in range(4))
        assert (plain == 0).mean() == pytest.approx(0.25, abs=0.03)
        np.testing.assert_allclose(plain[plain != 0], x.numpy()[plain != 0] / 0.75, rtol=1e-5)
        assert set((channels == 0).mean(2).ravel()) == {0, 1}
        assert (alpha.mean(), alpha.std()) == pytest.approx((0, 1), abs=0.05)
        assert not none.any()
