"""A write through a view reaches every alias, and no copy."""

import random

import pytest
import torch
import torch.nn.functional as F

import graphwright
from graphwright.errors import Unsupported
from tests.formats.pytorch.support import check_torch, randn, saved
from tests.support.routes import needs_opset

RUNS = (randn(3, 4, 6),), (randn(5, 4, 6),), (randn(4, 4, 6),)

VIEWS = [
    lambda x: x[1:],
    lambda x: x[..., ::2],
    lambda x: x[..., -1],
    lambda x: x.transpose(0, -1),
    lambda x: x.unsqueeze(1),
    lambda x: x.flatten(),  # a view or a copy, as the strides allow
    lambda x: x.reshape(-1, 1),
    lambda x: x.contiguous(),
    lambda x: x.to(torch.float32),
    lambda x: x.clone(),
    lambda x: F.dropout(x, training=False),
    lambda x: x.chunk(2, -1)[-1],
    lambda x: x.unbind(-1)[0],
    lambda x: x.diagonal(1, -2, -1),
    lambda x: x.expand(2, *x.shape)[1],
    lambda x: x.unfold(-1, 1, 2),
    lambda x: x.narrow(-1, -1, 1),
    lambda x: x.detach(),
    lambda x: torch.einsum("...i->i...", x),
]
WRITES = [
    lambda x: x.mul_(-2),
    lambda x: x.add_(x.sum()),
    lambda x: x.clamp_(min=0.1),
    lambda x: x.fill_(0.5),
    lambda x: x.copy_(x.flip(-1)),
    lambda x: x.masked_fill_(x > 0, 3),
    lambda x: torch.sin(x.clone(), out=x),
]


def random_program(seed):
    """Views of views, and writes to any of them. Every tensor is returned."""
    rng, steps, tensors = random.Random(seed), [], [randn(3, 4, 6)]
    while len(steps) < 16:
        index, is_view = rng.randrange(len(tensors)), rng.random() < 0.65
        if tensors[index].ndim > 1 and tensors[index].numel() > 1:
            steps.append((step := rng.choice(VIEWS if is_view else WRITES), index, is_view))
            tensors += [step(tensors[index])] * is_view

    def forward(x):
        tensors = [x + 1]
        for step, index, is_view in steps:
            tensors += [step(tensors[index])] * is_view
        return tensors

    return forward


@pytest.mark.parametrize("seed", range(10))
def test_random_views_and_writes(seed):
    check_torch(random_program(seed), RUNS[0], skip=["ir-read-back", "onnx-other-opset"])


def through_dynamic_views(x):
    y = x.relu()
    before, column, flat = y.clone(), y[..., 0], y.view(-1)
    y[1:, :, ::2] = x[:-1, :, 1::2]
    y[-1] += 2
    y.permute(2, 0, 1)[3].neg_()
    first, second = y.split([1, 3], 1)
    second *= first
    y.diagonal(0, 1, 2).zero_()
    return y, before, column, flat, first


@pytest.mark.parametrize("core", [False, True])
def test_writes_through_views_of_dynamic_size(core):
    check_torch(through_dynamic_views, *RUNS, core=core)


def test_a_write_through_a_view_that_repeats_elements():
    def forward(x):
        y, z = x * 2, x * 3
        wide, windows = y.expand(2, *y.shape), z.unfold(2, 3, 1)
        wide[0, :, 1].add_(1)
        windows[:, :, 1].mul_(5)
        return y, wide + 0, z, windows + 0

    check_torch(forward, *RUNS)


def test_ops_that_change_only_how_a_tensor_is_viewed():
    def forward(x):
        y = x + 1
        row = y[0]
        y.transpose_(1, 2).unsqueeze_(0)
        y[0, 0, 1] = 7
        z = x * 2
        last = z[1]
        z.resize_(5, 7).neg_()
        return y, row, z, last

    check_torch(forward, RUNS[0])


def test_results_that_go_to_out_arguments_or_to_lists():
    def forward(x):
        values, indices = x.new_zeros(2, 3, 4), x.new_zeros(3, 4, dtype=torch.int64)
        torch.max(x, 2, out=(values[1], indices))
        torch._foreach_mul_([values[0], values[1]], 3)
        return values, indices

    check_torch(forward, RUNS[0])


def test_each_item_of_a_list_sees_the_writes_before_it():
    def forward(x):
        a, b = x * 2, x * 3
        torch._foreach_add_([a, b], [b, a])
        torch._foreach_mul_([a, a[1:]], 3)
        return a, b

    check_torch(forward, RUNS[0])


def test_a_memory_format_may_copy_without_moving_an_element():
    def forward(x):
        y, z = x * 2, x * 3
        y.to(memory_format=torch.channels_last).add_(1)
        z.contiguous(memory_format=torch.channels_last).add_(1)
        return y, z

    check_torch(forward, (randn(2, 1, 3, 4),))


def test_resolving_copies_only_what_is_conjugated_or_negated():
    def forward(x):
        y = torch.complex(x, x * 2)
        views = y, y.conj(), y.mH.conj()
        kept = [z.resolve_conj() for z in views] + [z.imag.resolve_neg() for z in views]
        y.mul_(2)
        return [torch.view_as_real(z + 0) if z.is_complex() else z + 0 for z in kept]

    check_torch(forward, RUNS[0])


def test_filling_a_diagonal():
    def forward(x):
        y, cube = x * 2, x[:2, :2, :2].clone()
        y[:, :2, 1].fill_diagonal_(7)
        return y, cube.fill_diagonal_(9), x[:, :2, 0].clone().fill_diagonal_(5, wrap=True)

    check_torch(forward, (randn(8, 4, 6),))


@needs_opset(18)
def test_an_in_place_op_keeps_the_type_of_its_tensor():
    def forward(x):
        y, flags = x.to(torch.int32), x.clone()
        y += x.long()
        y &= 6
        return y, flags.gt_(0)

    check_torch(forward, (RUNS[0][0] * 9,))


def test_explicit_strides():
    def forward(x):
        y = x.transpose(1, 2) + 1  # dense, but not contiguous
        windows = y.as_strided((x.shape[0], 5, 3), (y.stride(0), 4, 2))
        windows[:, 0].zero_()
        return y, windows + 0, y[1].as_strided((2, 2), (1, 6), 25) + 0

    check_torch(forward, *RUNS)


def test_strides_that_leave_their_input_are_refused(tmp_path):
    path = saved(tmp_path, lambda x: x[0].as_strided((30,), (1,)) + 1, RUNS[0])
    with pytest.raises(Unsupported, match="outside that input"):
        graphwright.convert(path, tmp_path / "out.xml")


def test_adding_to_a_slice_writes_it_once(tmp_path):
    def forward(x):
        y = x.sin()
        y[:, 1:3] += 1
        return y

    assert check_torch(forward, RUNS[0])["Concat"] == 1


@torch.library.custom_op("graphwright_tests::double_", mutates_args=["x"])
def double_in_place(x: torch.Tensor) -> None:
    x.mul_(2)


@torch.library.custom_op("graphwright_tests::fill", mutates_args=["x"])
def fill_and_count(count: int, x: torch.Tensor) -> torch.Tensor:
    x.fill_(count)
    return x.sum()


fill_and_count.register_fake(lambda count, x: x.sum())


@pytest.mark.parametrize("op", [double_in_place, lambda x: fill_and_count(1, x)])
def test_an_unknown_op_that_writes_is_not_dropped(tmp_path, op):
    def forward(x):
        op((y := x + 1)[0])
        return y

    with pytest.raises(Unsupported, match=r"graphwright_tests\.\w+ at .*the op is unknown"):
        graphwright.convert(saved(tmp_path, forward, RUNS[0]), tmp_path / "out.xml")


@pytest.mark.parametrize("core", [False, True])
def test_a_changed_input_gets_a_note(tmp_path, core):
    path = saved(tmp_path, lambda x: x.mul_(2) + 1, RUNS[0], core=core)
    (note,) = graphwright.load(path).notes
    name, x = note.split("'")[-2], RUNS[0][0].numpy()
    assert "changes its input 'x' in place" in note
    results = graphwright.evaluate(graphwright.load(path, outputs=name), {"x": x})
    assert (results[name] == 2 * x).all()


@pytest.mark.parametrize(("edge", "sign"), [("0:sub", 1), ("1:sub", -1)])
def test_a_cut_edge_leaves_another_use_of_its_tensor(tmp_path, edge, sign):
    model = graphwright.load(saved(tmp_path, lambda x: x - x, RUNS[0]), inputs=edge)
    x = RUNS[0][0].numpy()
    assert (graphwright.evaluate(model, {"x": x, edge: 2 * x})["output_0"] == sign * x).all()


def test_changing_a_static_size_gets_a_note(tmp_path):
    path = saved(tmp_path, lambda x: x / x.shape[1], *RUNS)
    assert not graphwright.load(path, inputs="x[2,4,6]").notes
    assert not graphwright.load(path, batch=2).notes
    (note,) = graphwright.load(path, inputs="x[2,6,4]").notes
    assert "the export fixed the sizes of 'x'" in note


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"reshapeable": True}, "x"),
        ({"reshapeable": True, "batch": 3}, "x"),
        ({"inputs": "x[2,8]", "batch": 2}, "x"),
        ({"inputs": "x[?,4]", "batch": 5}, "x"),
        ({"inputs": "x[2,4,3]"}, "x"),
        ({"inputs": "relu[2,8]"}, "relu"),
        ({"inputs": "0:div[2,8]"}, "0:div"),
    ],
)
def test_each_way_to_change_a_static_size_gets_the_note(tmp_path, options, name):
    path = saved(tmp_path, lambda x: x.relu() / x.shape[1], (randn(2, 4),))
    (note,) = graphwright.load(path, **options).notes
    assert f"the export fixed the sizes of {name!r}," in note


def test_sizes_that_are_dynamic_or_that_a_weight_fixes_are_reshapeable(tmp_path):
    path = saved(tmp_path, torch.nn.Conv1d(3, 2, 1), (randn(2, 3, 4),), (randn(3, 3, 5),))
    assert not graphwright.load(path, inputs="input[1,3,8]", reshapeable=True).notes


def test_a_write_through_a_negated_view():
    def forward(x):
        (y := x + 1)._neg_view().add_(1)
        return y

    check_torch(forward, RUNS[0])


def test_a_copy_with_other_strides():
    check_torch(lambda x: torch.ops.prims.copy_strided(x, [1, 3, 12]) + 1, RUNS[0])
