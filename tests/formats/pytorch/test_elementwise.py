"""Arithmetic, functions, activations and logic, in the cases that OpInfo's samples miss."""

from math import inf, nan

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import graphwright
from tests.formats.pytorch.support import check_torch, randn, recorded, saved
from tests.support.routes import needs_opset


@needs_opset(18)
def test_mixed_types_promote_as_in_torch():
    def model(x, n, u, flags):
        wide = torch.tensor(3, dtype=torch.int64)
        narrow = n.int().clone()
        narrow += n
        return (
            (x + n, n * 2.5, n / 4, u + 200, u * wide, u - n, u.char() * u, narrow, 2 - u, 2**u),
            (flags + flags, flags * x, flags * flags, flags + 1, torch.add(n, flags, alpha=3)),
            (n.sin(), n**2, n.abs() ** 0.5, torch.maximum(flags, ~flags), n.clamp(-1.5, 2.5)),
            (n < 0.5, u > n, flags > (x > 0), u == 3, flags & (x < 0), n ^ 5, u >> 1, n << 2),
            (torch.where(flags, n, 0.5), torch.where(flags, 1, 0), x.masked_fill(flags, -inf)),
            (
                n // 3,
                n % -3,
                n.fmod(3),
                torch.div(n, -2, rounding_mode="trunc"),
                n.gcd(u),
                n.lcm(u),
            ),
            (n.sign(), n.signbit(), n.isnan(), flags.square(), F.relu(n), F.hardtanh(n, -2, 2)),
        )

    n, u = torch.tensor([-7, -1, 0, 4, 9]), torch.tensor([0, 3, 5, 7, 2], dtype=torch.uint8)
    check_torch(model, (randn(5), n, u, randn(5, seed=1) > 0))


def test_sizes_are_operands():
    def model(x):
        n = x.shape[0]
        return (
            (x * n, x / (n + 1), n - x, x.add(x, alpha=n), x.clamp(max=n), x < n, x.abs() ** n),
            (x.masked_fill(x > 0, n), x * (n + 1) ** -0.5, x.lerp(x * x, 0.75), F.glu(x)),
            torch.isin(torch.arange(4), torch.arange(n)),
        )

    check_torch(model, *[(randn(n, 4),) for n in (3, 1, 0)])


def test_activations_stay_whole():
    slopes = randn(3)

    def model(x):
        plain = F.relu, F.relu6, F.silu, F.mish, F.hardswish, F.gelu, F.elu, F.selu, F.softplus
        return *(f(x) for f in plain), F.gelu(x, approximate="tanh"), F.prelu(x, slopes)

    layers = check_torch(model, (randn(2, 3, 4) * 4,))
    assert {"Gelu", "Swish", "HSwish", "Mish", "Clamp", "PReLU"} <= layers.keys()
    assert not {"Erf", "Sigmoid", "Maximum"} & layers.keys()


def test_activations_with_parameters():
    def model(x):
        return (
            (F.softplus(x, 2, 1), F.softplus(x, -1), F.celu(x, -2), F.celu(x, 3), F.rrelu(x)),
            (torch.ops.aten.elu(x, 2, 3, 0.5), F.threshold(x, 0.5, 7), F.logsigmoid(x * 50)),
            (F.softshrink(x), F.hardshrink(x), x.clamp(1, -1), F.leaky_relu(x), x.logit(0.2)),
        )

    check_torch(model, (randn(20) * 2,))


def test_infinities_zeros_and_nans():
    def model(x, y):
        return (
            (x.nan_to_num(), x.nan_to_num(1, 2, 3), x.sign(), x.isfinite(), x.isposinf()),
            (x.fmax(y), x.fmin(y), x.isclose(y, equal_nan=True), x.isclose(y), x.xlogy(y.abs())),
            (torch.ones(8).copysign(x.nan_to_num()), x.logical_not(), x != y, x >= y),
        )

    x = torch.tensor([nan, inf, -inf, -0.0, 0.0, 1.0, nan, -2.0])
    check_torch(model, (x, torch.tensor([nan, inf, 1.0, 0.0, nan, 1.000001, 2.0, -3.0])))


def test_whole_results_stay_whole():
    def model(x, y):
        return x.log2().floor().long(), y.log10().floor().long(), (x // 4).long()

    check_torch(model, (2.0 ** torch.arange(-20, 20), 10.0 ** torch.arange(0, 9)))


def test_floor_division_is_of_the_exact_quotient():
    x, y = torch.tensor([1, -1, 7, -7, 1, 0, -1.0]), torch.tensor([0.1, 0.1, -2, -2, 0, 0, inf])
    # OpenVINO's float remainder is inexact, and the summary says so.
    check_torch(lambda x, y: x // y, (x, y), skip=["ir"])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-10)])
def test_special_functions_keep_their_digits(tmp_path, dtype, tolerance):
    def model(x, p):
        s = torch.special
        return (
            (x.lgamma(), (x.abs() + 2).digamma(), s.i0e(x), s.i1e(x), s.erfcx(x.abs())),
            (p.erfinv(), (1 - p).erfinv(), s.ndtri(p), s.log_ndtr(-x.abs()), s.i1(p * 30)),
        )

    sizes = torch.logspace(-6, 6, 200, dtype=dtype)
    arguments = torch.cat([sizes + 1.5, sizes, -sizes[:100]]), torch.logspace(-30, 0, 300).to(dtype)
    feeds, wanted = recorded(model, arguments)
    results = graphwright.evaluate(graphwright.load(saved(tmp_path, model, arguments)), feeds)
    for name, values in wanted.items():
        np.testing.assert_allclose(results[name], values, tolerance, err_msg=name)


def test_foreach_ops_apply_to_each_item():
    def model(x, n):
        floats = [x * 2, x[0] + 1]
        torch._foreach_add_(floats, [x, x[1]], alpha=2)
        torch._foreach_clamp_min_(floats, [0.5, -0.5])
        return (
            (floats, torch._foreach_mul([x, n], 2), torch._foreach_pow(2, floats)),
            (torch._foreach_addcmul(floats, floats, floats, [2, 3]), torch._foreach_abs([x, n])),
            (torch._foreach_lerp(floats, [x, x[0]], 0.3), torch._foreach_norm(floats, 1)),
        )

    check_torch(model, (randn(2, 3), torch.tensor([-1, 2])))


def test_a_scaled_zero_keeps_its_sign():
    def model(x, y):
        z = torch.complex(x, y)
        angles = torch.atan2(-y, x), torch.atan2(y / 2, x), z.conj().angle(), (z * 3).angle()
        return angles, torch.copysign(x, -y), (x * 0).signbit()

    x, y = torch.tensor([-1.0, -1, 2, 3]), torch.tensor([0.0, -0.0, 0, -4])
    check_torch(model, (x, y), (x[:3], y[:3]))


def test_a_condition_may_be_one_of_the_choices():
    def model(x, flags):
        return torch.where(flags, flags, x > 0), flags.masked_fill(flags, False)

    check_torch(model, (torch.tensor([1.0, -1, 1, -1]), torch.tensor([True, True, False, False])))


def test_negative_powers_of_integers():
    def model(n, exponents):
        return n**exponents, 0**exponents, n ** torch.tensor([-2])

    n, exponents = torch.tensor([[0, 0, 1, -1, -1, 2, 3], [-1, 0, -2, -3, -2, -1, 2]])
    check_torch(model, (n, exponents))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_infinite_weight_of_an_isolated_node_is_found(dtype):
    def model(degrees):
        weights = degrees.to(dtype).pow(-0.5)
        return weights.masked_fill(weights.isinf(), 0).float()

    check_torch(model, (torch.tensor([4, 0, 1]),), (torch.tensor([0, 16]),))


def test_a_mask_is_followed_through_scatters_sorts_and_running_totals():
    def model(x):
        masked = x.masked_fill(x < 0, -inf)
        best = torch.full_like(x, -inf).scatter(1, x.argmax(1, keepdim=True), 1.0)
        moved = best, masked.sort()[0], masked.cumsum(1), masked.roll(1, 1)
        return [y.amax(0) for y in moved]

    check_torch(model, (torch.tensor([[-1.0, 2, 1], [-2, 3, -1]]),))
