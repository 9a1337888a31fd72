"""What torch does to placeholders, replayed lazily on real values."""

import numpy as np
import pytest
import torch

from graphwright.errors import Unsupported
from graphwright.formats.checkpoint.layouts import Stored, weight_of
from graphwright.formats.checkpoint.tracing.placeholders import Placeholder
from graphwright.graph.weights import ArrayWeight, Weight

MOVES = {
    "stack": lambda x, y: torch.stack([x, y]),
    "stack last": lambda x, y: torch.stack([x, y], -1),
    "cat": lambda x, y: torch.cat([x, y[:, 1:]], 1),
    "cat last": lambda x, y: torch.cat([x, y], -1),
    "chunk": lambda x, y: torch.cat([x, y], 1).chunk(3, 1)[1],
    "split": lambda x, y: x.split([1, 3], 1)[1],
    "unbind": lambda x, y: torch.stack(x.unbind(1)[::-1]),
    "slice": lambda x, y: x[1:, -3:-1, 2:],
    "select": lambda x, y: x[-1, :, 2],
    "transpose": lambda x, y: x.transpose(-1, 1).contiguous(),
    "permute": lambda x, y: x.permute(2, 0, -2).reshape(-1, 4).t().clone(),
}


class Counting(ArrayWeight):
    elements_read = 0
    reshaped = Weight.reshaped  # a view, so that its reads count too

    def elements(self, start, stop):
        self.elements_read += stop - start
        return super().elements(start, stop)


def replayed(move, shape):
    arrays = dict(zip("xy", np.random.default_rng(0).random((2, *shape), np.float32), strict=True))
    stored = {name: Counting(array) for name, array in arrays.items()}
    result = move(*(Placeholder(Stored(name), shape, torch.float32) for name in arrays))
    wanted = move(*map(torch.tensor, arrays.values())).numpy()
    return weight_of(result.made_by, stored), wanted, stored


@pytest.mark.parametrize("width", [6, 70_000])
@pytest.mark.parametrize("name", MOVES)
def test_a_move(name, width):
    weight, wanted, _ = replayed(MOVES[name], (3, 4, width))
    np.testing.assert_array_equal(weight.array(), wanted)
    np.testing.assert_array_equal(np.concatenate(list(weight.chunks())), wanted.ravel())
    start, stop = wanted.size // 3, wanted.size - 1
    np.testing.assert_array_equal(weight.elements(start, stop), wanted.ravel()[start:stop])


def test_a_block_of_a_stack_reads_only_itself():
    def halved(x, y):
        return torch.cat([torch.stack([x, y]), torch.stack([y, x])], 1).chunk(2, 1)[1]

    weight, _, stored = replayed(halved, (300, 400))
    weight.elements(119_000, 121_000)
    assert [source.elements_read for source in stored.values()] == [1000, 1000]


@pytest.mark.parametrize(
    "change", [lambda x, y: x + y, lambda x, y: x[:, ::2], lambda x, y: (x[0].zero_(), x)[1]]
)
def test_anything_else_is_refused(change):
    with pytest.raises(Unsupported, match="computes it from the checkpoint with"):
        replayed(change, (3, 4))
