"""Recurrent layers and cells."""

import pytest
import torch
from torch import nn

from tests.formats.pytorch.support import Function, check_torch, randn


@pytest.mark.parametrize(
    ("kind", "settings", "sequences"),
    [
        (nn.LSTM, {"num_layers": 2, "bidirectional": True, "batch_first": True}, 2),
        (nn.LSTM, {"num_layers": 2, "bidirectional": True, "proj_size": 2}, 0),
        (nn.GRU, {"num_layers": 2, "dropout": 0.5}, 2),
        (nn.RNN, {"bias": False}, 1),
        (nn.RNN, {"nonlinearity": "relu", "bidirectional": True}, 0),
    ],
)
def test_recurrent_layers(kind, settings, sequences):
    torch.manual_seed(0)
    layer = kind(3, 4, **settings)
    shapes = [(2, 5, 3), (1, 5, 3)] if layer.batch_first else [(5, 2, 3), (5, 1, 3)]
    layers = check_torch(Function(lambda x: layer(x), layer), *((randn(*s),) for s in shapes))
    assert layers[f"{kind.__name__}Sequence"] == sequences


def test_cells():
    torch.manual_seed(0)
    lstm, *others = (
        nn.LSTMCell(3, 4),
        nn.GRUCell(3, 4),
        nn.RNNCell(3, 4, False, "relu"),
        nn.RNNCell(3, 4),
    )

    def model(x, h):
        return lstm(x, (h, h * 2)), [cell(x, h) for cell in others]

    check_torch(Function(model, lstm, *others), *((randn(n, 3), randn(n, 4)) for n in (2, 1)))
