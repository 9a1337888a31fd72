"""Reductions, scans and softmax, on dynamic sizes, scalars and ties."""

from math import inf, nan

import pytest
import torch

import graphwright
from graphwright.errors import Unsupported
from tests.formats.pytorch.support import check_torch, randn, saved


def test_axes_that_may_be_empty():
    def model(x):
        flags = x > 0
        return (
            (x.sum(0), x.prod(0), x.sum(), x.mean(1), x.logsumexp(0), x.norm(dim=0), x.nansum(0)),
            (flags.any(0), flags.all(0), flags.all(), flags.sum(0), x.count_nonzero(0)),
            (x.cumsum(0), flags.cumsum(0), x.softmax(0), x.log_softmax(1), x.sum_to_size(1, 3)),
        )

    check_torch(model, *[(randn(n, 3),) for n in (4, 1, 0)])


def test_axes_of_any_length():
    def model(x):
        return (
            (*x.max(0), x.min(), x.amax((0, 1), True), x.argmin(), *x.median(0), *x.aminmax(dim=0)),
            (x.var(0), x.std(0, unbiased=False), torch.var_mean(x, correction=2), x.mean(0)),
            (*x.cummax(0), x.cumprod(0), x.norm(3, 0), x.norm(inf), x.diff(dim=0, prepend=x)),
        )

    check_torch(model, *[(randn(n, 3),) for n in (5, 2, 1)])


def test_scalars_take_dim_0_and_minus_1():
    def model(x):
        return (
            (x.sum(0), *x.max(-1), x.argmax(0, True), x.softmax(0), x.cumsum(-1), *x.cummin(0)),
            (x.norm(dim=0), x.any(0), *x.median(0), x.logsumexp(0), x.var(0, False)),
        )

    check_torch(model, (torch.tensor(-2.5),))


def test_ties_go_to_the_index_that_torch_picks():
    def model(x):
        flags = x > 1
        scans = *x.cummax(1), *x.cummin(1), *flags.cummax(1)
        return *x.max(1), *x.float().min(1), *x.median(1), *flags.max(1), flags.diff(), scans

    check_torch(model, (torch.tensor([[1, 2, 2, 1, 2, 1], [3, 3, 3, 3, 0, 0]]),))


def test_nans_and_masked_rows():
    def model(x):
        masked = x.masked_fill(x.isnan(), -inf)
        safe = torch.ops.aten._safe_softmax(masked, 1)
        return *x.median(1), x.nanmedian(1).values, x.nanmean(1), masked.logsumexp(1), safe

    check_torch(model, (torch.tensor([[3, nan, 1, 2], [nan] * 4, [4, 1, 3, 2]]),))


def test_variance_does_not_cancel():
    check_torch(lambda x: x.var(1), (randn(2, 64) + 1000,), tolerance=1e-3)


def test_a_norm_from_singular_values_is_refused(tmp_path):
    path = saved(tmp_path, lambda x: torch.linalg.matrix_norm(x, 2), (randn(3, 3),))
    with pytest.raises(Unsupported, match="singular values"):
        graphwright.convert(path, tmp_path / "out.onnx")
