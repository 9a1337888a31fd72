"""Joins, repeats, padding, triangles and diagonals."""

import pytest
import torch
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from tests.formats.pytorch.support import check_torch, randn
from tests.support.routes import needs_opset


@pytest.mark.parametrize("core", [False, True])
@needs_opset(16)
def test_joins_and_repeats(core):
    def model(x):
        counts = (x[:, 0].abs() * 2).long()
        return (
            torch.cat([torch.empty(0), x.long(), x > 0, x], -1),
            torch.stack([(x * 9).int(), (x * 9).long()], -1),
            torch.vstack([x, x.sum(0)]),
            torch.column_stack([x[:, 0], x]),
            x.repeat(2, 1, x.shape[0]),
            x.tile(2),
            x.repeat_interleave(2, 0),
            x.repeat_interleave(x.shape[0]),
            x.repeat_interleave(counts, 0),
            x.flip(0, 1),
            x.roll((x.shape[0] + 1, -1, 5), (0, 1, 1)),
            x.roll(-4),
            x.rot90(),
            x.rot90(-1),
        )

    sizes = (4, 1, 7) if core else (4, 1, 0)  # torch's decomposition of roll divides by the size
    check_torch(model, *[(randn(n, 3),) for n in sizes], core=core)


@pytest.mark.parametrize("core", [False, True])
def test_padding_grows_and_crops(core):
    def model(x):
        modes = "constant", "reflect", "replicate", "circular"
        return (
            *(pad(x, (1, 2, 2, 0), mode) for mode in modes),
            *(pad(x, (-1, 2, 1, -1), mode) for mode in modes),
            pad(x, (0, 0, -3, 3), "reflect"),
            pad(x, (0, -x.shape[-1] % 4), value=float("-inf")),
            pad(x, (6 - x.shape[-1], 0, 0, 0), "replicate"),
            pad(x > 0, (1, 0), value=1),
            pad((x * 9).long(), (0, 0, 0, 0, 1, 0), value=-100),
        )

    check_torch(model, *[(randn(n, 2, 4, w),) for n, w in ((2, 5), (1, 4), (3, 8))], core=core)


def test_sequences_are_padded_to_the_longest():
    def model(x, y):
        return pad_sequence([x, y]), pad_sequence([x, y], True, -1.0, "left")

    check_torch(model, (randn(4, 2), randn(3, 2)), (randn(1, 2), randn(5, 2)))


@pytest.mark.parametrize("core", [False, True])
def test_triangles_and_diagonals(core):
    def model(x):
        return (
            x.tril(),
            (x > 0).triu(x.shape[0] - 3),
            (x / 0).triu(1),
            x.diag_embed(-1, 0, 2),
            x[:, 0].diag(2),
            x.trace(),
            torch.block_diag(x, x.sum(0).long(), x.sum()),
            torch.triu_indices(3, 4, 1),
        )

    check_torch(model, *[(randn(n, 3),) for n in (5, 1, 0, 3)], core=core)
