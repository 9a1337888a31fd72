"""Fills, ranges, windows and random numbers."""

import numpy as np
import torch

import graphwright
from benchmarks.runtimes import native
from tests.formats.pytorch.support import check_torch, randn, saved


def test_dynamic_sizes():
    def model(x):
        n = x.shape[0]
        return (
            (torch.zeros(n, 2), torch.full((2, n), n), x.new_ones(n, dtype=torch.bool)),
            (torch.full_like(x, 2.5, dtype=torch.int32), torch.eye(n, 3), torch.scalar_tensor(n)),
            (torch.arange(n), torch.arange(n, -1, -2), torch.arange(0.0, n), x.clone().fill_(n)),
            (torch.arange(0, n, 0.25), torch.linspace(-1, n, 5), torch.arange(n, dtype=x.dtype)),
        )

    check_torch(model, *[(randn(n),) for n in (5, 1, 0)])


def test_evenly_spaced_numbers_round_as_in_torch():
    def model(x):
        spaced = [torch.linspace(0, end, steps) for end in (7, 30, 99) for steps in range(1, 24, 2)]
        return (
            x + torch.cat(spaced).long(),
            torch.linspace(-4.5, 9, 6, dtype=torch.int64),
            torch.arange(1, 1.3, 0.1),
            (torch.arange(0, 3, 0.1) * 10).long(),
            torch.logspace(0, 3, 4),
        )

    check_torch(model, (torch.tensor(0),))


def test_windows():
    def model(x):
        kinds = "hann", "hamming", "blackman", "bartlett", "kaiser"
        windows = [getattr(torch, f"{kind}_window") for kind in kinds]
        made = [f(n, periodic) for f in windows for n in (0, 1, 6) for periodic in (True, False)]
        others = torch.hamming_window(5, True, 0.6, 0.4), torch.kaiser_window(9, False, 3.0)
        return x + torch.cat([*made, *others, torch.hann_window(4)])

    check_torch(model, (randn(1),))


def test_random_numbers_have_torchs_distributions(tmp_path):
    def model(x):
        n, weights = x.shape[0], torch.tensor([0.0, 1, 3])
        return (
            *(torch.rand(n), torch.randn_like(x), torch.randint(3, 9, (n,)), torch.randperm(n)),
            *(torch.randint_like(x, 4), torch.bernoulli(x), x.clone().bernoulli_(0.9)),
            *(x.clone().uniform_(-3, 1), x.clone().normal_(2, 3), torch.normal(x, 2.0)),
            *(x.clone().exponential_(2), x.clone().geometric_(0.4), x.clone().log_normal_().log()),
            *(x.clone().cauchy_(1, 2).atan(), torch.rrelu(-x, training=True)),
            *(weights.multinomial(4000, True), weights.expand(n, 3).multinomial(1)),
            torch.rand(n) - torch.rand(n),
        )

    x = torch.full((4000,), 0.3)
    path = saved(tmp_path, model, (x,))
    assert any("random numbers differ" in note for note in graphwright.load(path).notes)
    torch.manual_seed(0)
    wanted = [y.numpy() for y in model(x)]
    for name in ("out.xml", "out.onnx"):
        graphwright.convert(path, tmp_path / name)
        results = native(tmp_path / name)({"x": x.numpy()})
        for index, ideal in enumerate(wanted):
            got, allowed = results[f"output_{index}"], 0.2 * ideal.std()  # six standard errors
            assert (got.dtype, got.shape) == (ideal.dtype, ideal.shape)
            assert abs(got.mean() - ideal.mean()) < allowed, (name, index)
            assert abs(got.std() - ideal.std()) < allowed, (name, index)
        np.testing.assert_array_equal(np.sort(results["output_3"]), np.arange(4000))
