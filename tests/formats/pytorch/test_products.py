"""Products, linear algebra and distances."""

import pytest
import torch
from torch.nn import functional

import graphwright
from graphwright.errors import Unsupported
from tests.formats.pytorch.support import check_torch, randn, saved


@torch.library.custom_op("transformers::grouped_mm_fallback", mutates_args=())
def grouped(input: torch.Tensor, weight: torch.Tensor, offs: torch.Tensor) -> torch.Tensor:
    rows = functional.grouped_mm(input, weight, offs=offs)[: offs[-1]]
    return functional.pad(rows, (0, 0, 0, len(input) - len(rows)))


grouped.register_fake(lambda x, weight, offs: x.new_empty(x.shape[0], weight.shape[2]))


@pytest.mark.parametrize("core", [False, True])
def test_a_dense_layer_is_a_product_and_a_sum(core):
    layers = check_torch(torch.nn.Linear(4, 3), (randn(2, 4),), (randn(0, 4),), core=core)
    assert (layers["MatMul"], layers["Add"], layers["Transpose"]) == (1, 1, 0)


@pytest.mark.parametrize("core", [False, True])
def test_products(core):
    def model(x, w):
        matrices = x[:, :, None] * w
        return (
            functional.linear(x, w[0]),
            torch.addmm(w[0] / 0, x, w, beta=0, alpha=0.5),
            torch.baddbmm(w, matrices, matrices, beta=2),
            torch.addbmm(w, matrices, matrices),
            torch.outer(x[:, 0] > 0, w[0] > 0),
            torch.tensordot(matrices, w, ([2, 1], [0, 1])),
            torch.kron(w[0], w),
            torch.linalg.cross(x, w[:1]),
            functional.bilinear(x, x, w[None] * w[:, None], w[0]),
        )

    check_torch(model, *[(randn(n, 3), randn(3, 3)) for n in (4, 1, 0)], core=core)


def test_einsum_is_contracted_in_pairs():
    def model(x, w):
        matrices = x[:, :, None] * w
        return (
            torch.einsum("...ii", matrices),
            torch.einsum("...i,...i->...", matrices, w),
            torch.einsum("...i,i->", matrices, w[0]),
            torch.ops.aten.einsum("bI,Ij,jk,k", [x, w, w.T, w[0]]),
            torch.einsum(",bi->ib", w.sum(), x),
            torch.ops.aten.einsum("bi,ij,jk->kb", [x, w, w.T], path=[1, 2, 0, 1]),
        )

    check_torch(model, *[(randn(n, 3), randn(3, 3)) for n in (4, 1)])


def test_groups_of_rows_meet_their_experts():
    weights = randn(3, 8, 4)

    def model(x, offsets):
        return grouped(grouped(x, weights.transpose(-2, -1), offsets), weights, offsets)

    cases = (6, [2, 3, 6]), (5, [0, 4, 4]), (1, [1, 1, 1]), (6, [0, 0, 6])
    check_torch(model, *[(randn(n, 4), torch.tensor(ends).int()) for n, ends in cases])


def test_linear_algebra():
    def model(x):
        return (
            torch.linalg.det(x),
            *torch.linalg.slogdet(x * 1e20),
            *torch.linalg.inv_ex(x),
            torch.linalg.solve(x, x.sum(1)),
            torch.linalg.solve(x, x.mT, left=False),
            torch.linalg.solve_triangular(x, x, upper=False, unitriangular=True),
            torch.linalg.matrix_power(x, -3),
        )

    runs = [(randn(n, k, k) + 2 * torch.eye(k).flip(0),) for n, k in ((2, 3), (1, 1), (3, 4))]
    check_torch(model, *runs)


@pytest.mark.parametrize("core", [False, True])
def test_distances(core):
    def model(x, y):
        return (
            torch.cdist(x, y),
            torch.cdist(x, y, float("inf")),
            functional.pairwise_distance(x, y[0]),
            functional.cosine_similarity(x, y[:1] * 1e-12),
            functional.cosine_similarity(x, y[0, :1]),
            torch.dist(x, y[0], 3),
        )

    check_torch(model, *[(randn(n, 3), randn(2, 3)) for n in (4, 1, 0)], core=core)


def test_near_points_are_told_apart_where_torch_does():
    def model(few, many):
        return torch.cdist(few, few + 0.5), torch.pdist(few), torch.cdist(many, many + 0.5)

    assert check_torch(model, (randn(4, 3) + 1000, randn(30, 3)))["MatMul"] == 1


def test_cross_needs_its_axis(tmp_path):
    path = saved(tmp_path, lambda x: torch.cross(x, x.exp()), (randn(4, 3),), (randn(5, 3),))
    with pytest.raises(Unsupported, match="first axis of size 3"):
        graphwright.convert(path, tmp_path / "model.xml")


def test_a_decomposed_solver_drops_its_check():
    def model(x):
        return torch.linalg.inv(x), torch.linalg.solve(x, x.exp())

    check_torch(model, (randn(3, 3) + 4 * torch.eye(3),), core=True)
