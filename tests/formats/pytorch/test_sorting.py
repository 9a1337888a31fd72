"""Sorting, searching and counting."""

from math import inf, nan

import torch

from tests.formats.pytorch.support import check_torch, randn
from tests.support.routes import needs_opset


def test_sorts_are_stable_in_every_type():
    def model(x):
        tied = x.round()
        return (
            *tied.sort(stable=True, dim=0, descending=True),
            tied.to(torch.int16).argsort(stable=True, dim=0),
            *(x > 0).sort(stable=True),
            (x * 1e8).long().sort(0).values,
            *x.masked_fill(x > 1, inf).masked_fill(x < 0, -inf).sort(stable=True, descending=True),
            *x.topk(2),
            *x.topk(x.shape[0] // 2, 0, largest=False),
            *x.kthvalue(2),
        )

    check_torch(model, *[(randn(n, 4),) for n in (6, 1, 0, 40)])


def test_distinct_and_nonzero_elements():
    def model(x):
        whole, asked = x.int(), {"return_inverse": True, "return_counts": True}
        return (
            whole.unique(**asked),
            (x > 0).unique(),
            whole.unique_consecutive(**asked),
            whole.nonzero(),
            torch.where(x > 0),
            whole.nonzero_static(size=5),
        )

    check_torch(model, *[(randn(n, 2),) for n in (9, 1, 0)])


def test_distinct_rows():
    def model(x):
        asked = {"return_inverse": True, "return_counts": True, "dim": 0}
        return x.unique(**asked), x.unique_consecutive(**asked)

    check_torch(model, (torch.tensor([[2, 1], [2, 1], [0, 5], [2, 0], [2, 1]]),))


@needs_opset(16)
def test_bins_hold_their_edges():
    def model(x):
        edges, whole = torch.tensor([0, 3, 3, 10]), x.nan_to_num(0, 0, 0).abs().long()
        return (
            torch.bucketize(x, edges),
            torch.bucketize(x, edges, right=True, out_int32=True),
            torch.searchsorted(edges.flip(0), x, side="right", sorter=torch.arange(3, -1, -1)),
            *(x.histc(bins, 0, top) for bins, top in ((41, 41), (47, 47), (8, 7), (10, 30))),
            whole.float().histc(4),
            whole.bincount(minlength=3),
        )

    values = torch.arange(-2.0, 50), torch.tensor([2.5]), torch.tensor([nan, inf, -inf, 3])
    check_torch(model, *[(x,) for x in (*values, torch.empty(0))])
