"""Advanced indexing, gathers, scatters and embeddings."""

import pytest
import torch
from torch.nn import functional

from tests.formats.pytorch.support import check_torch, randn
from tests.support.routes import needs_opset


def randint(low, high, *shape):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(sum(shape)))


def put(x, index, values):
    x = x.clone()
    x[index] = values
    return x


ALL = slice(None)
SIZES = (5, 6), (1, 1), (2, 0), (7, 3)


@pytest.mark.parametrize("core", [False, True])
def test_subscripts_read(core):
    def model(x, i):
        j, mask = i[:, None].int(), x[:, :, 0] > 0
        constant = torch.tensor([[1], [-1]])
        return (
            *(x[:, i], x[:, i, j], x[i * 0, :, j], x[:, constant, i], x[..., -1, j]),
            *(x[mask], x[x > 0], x[:, x[0] > 0], x[mask, torch.tensor([-2])]),
        )

    runs = [(randn(n, 3, 4), randint(-3, 3, k)) for n, k in SIZES]
    check_torch(model, *runs, core=core)


@needs_opset(16)
def test_subscripts_write():
    def model(x, i):
        mask, rows = x[:, :, 0] > 0, i * 0
        return (
            put(x, (ALL, i), 2.0),
            put(x, (ALL, i, i[:, None]), x[:, :1, :1]),
            put(x, (rows, ALL, i), x[0, :, 0]),
            put(x, mask, x[mask] * 2),
            put(x > 0, (ALL, i), True),
            x.index_put((rows, i), x[0, i], accumulate=True),
            x.index_put((mask,), x[0, 0], accumulate=True),
            (x > 0).index_put((rows, i), x[0, i] > 1, accumulate=True),
        )

    check_torch(model, *[(randn(n, 3, 4), randint(-3, 3, k)) for n, k in SIZES])


def test_one_value_under_a_mask_is_a_select():
    def model(x):
        return put(x, x > 0, 1.5), put(x, (ALL, x[0, :, 0] > 0), x[0, 0])

    layers = check_torch(model, (randn(2, 3, 4),), (randn(1, 3, 4),))
    assert (layers["Select"], layers["NonZero"]) == (2, 0)


def test_merged_indices_are_exact_beyond_f32():
    def model(x, i, j):
        return x.expand(4200, 4200).contiguous()[i, j]

    x = (torch.arange(4200) % 251).to(torch.uint8)
    check_torch(model, (x, torch.tensor([4199, -2, 4100]), torch.tensor([4197, 1, -1])))


@pytest.mark.parametrize("core", [False, True])
@needs_opset(18)
def test_gathers_and_scatters(core):
    def model(x, i):
        grid, rows = i.expand(x.shape[0], -1), x[:, i] + 1
        whole, mask = (x * 9).long(), x > 0
        return (
            x.gather(1, grid),
            x.index_select(-1, i.int()),
            x.masked_select(mask[:1]),
            x.masked_scatter(mask[:1], x.flip(0) * 2),
            x.scatter(1, grid, 3),
            x.scatter_add(1, grid[:1], rows),
            x.index_add(1, i, rows, alpha=-2),
            x.index_fill(1, i, -1),
            x.index_copy(1, i, x[:, i] * 2),
            *(x.scatter_reduce(1, grid, rows, how, include_self=False) for how in ("prod", "amax")),
            whole.scatter_reduce(1, grid, whole[:, i] - 3, "mean"),
            functional.one_hot(i, 4),
        )

    check_torch(model, *[(randn(n, 4), randint(0, 4, k)) for n, k in SIZES], core=core)


@pytest.mark.parametrize("core", [False, True])
@needs_opset(18)
def test_bags_may_be_empty_or_all_padding(core):
    def model(table, ids, offsets):
        bags = [
            functional.embedding_bag(ids, table, offsets, mode=mode, **options)
            for mode in ("sum", "mean", "max")
            for options in ({}, {"padding_idx": -1, "include_last_offset": True})
        ]
        weighted = functional.embedding_bag(
            ids, table, offsets, mode="sum", per_sample_weights=ids * 0.5
        )
        return *bags, weighted, functional.embedding(ids, table, padding_idx=1)

    cases = ([1, 0, 4, 4, 2, 4], [0, 2, 2, 4, 6]), ([3], [0, 1, 1]), ([], [0, 0, 0])
    runs = [(randn(5, 3), *(torch.tensor(v, dtype=torch.long) for v in case)) for case in cases]
    check_torch(model, *runs, core=core)
