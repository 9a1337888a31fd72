"""Control flow, regions, numbers that the program computes, and buffers as state."""

import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan

import graphwright
from graphwright.errors import Unsupported
from tests.formats.pytorch.support import Function, check_torch, randn, recorded, saved
from tests.support.routes import check_routes
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

LOOP_RUNS = [(randn(n, 3), torch.tensor(steps)) for n, steps in [(2, 3), (4, 0), (3, 1)]]


def looping():
    layer = nn.Linear(3, 3)

    def trip(count, state):
        def widen(x):
            y = layer(x)
            y[:, 0] += 1
            return y

        return count + 1, torch.cond(state.sum() > 0, widen, torch.cos, (state,))

    def forward(x, steps):
        start = torch.zeros((), dtype=torch.int64)
        return torch.while_loop(lambda count, _: count < steps, trip, (start, x))

    return Function(forward, layer)


def test_branches_inside_a_loop():
    layers = check_torch(looping(), *LOOP_RUNS)
    assert (layers["Loop"], layers["If"]) == (1, 1)


def scanning(x):
    last, rows = scan(lambda state, row: (state + row, state * row), x.new_ones(3), x)
    return last, rows, map_rows(lambda row, scale: row * scale, x, last)


def test_scan_and_map():
    check_torch(scanning, (randn(4, 3),), (randn(2, 3),))


def test_arithmetic_on_sizes_and_items():
    def forward(x):
        n, m = x.shape
        count = (x > 0).sum().item()
        sizes = n + m, n - m, n * m, (n - m) // 2, (n - m) % 3, torch.sym_max(n, m), n**2, -n
        floats = x * (n / m), x * (n * 0.5), x * x[0, 0].item(), x * torch.sym_sqrt(n)
        ramp = torch.arange(math.trunc(m * 1.5))
        return *(torch.scalar_tensor(size) for size in sizes), *floats, ramp + count, x.numel()

    check_torch(forward, (randn(4, 3),), (randn(2, 7),))


def test_a_negative_quotient_of_sizes_is_floored():
    def forward(x, small):
        n = x.shape[0]
        sizes = -(-n // 3), (5 - n) // 2, (5 - n) >> 1, (n + 1) // -3, (1 - n) // (n + 2)
        return *(torch.full((2,), size) for size in sizes), (small - 3) // 2, (small % -5) // 2

    small = torch.tensor([-124, -4, 0, 8], dtype=torch.int8)
    check_torch(forward, *((randn(n), small) for n in (8, 0, 1, 6)))


def test_branches_and_loops_take_sizes_among_their_tensors():
    def forward(x):
        k = x.shape[0] - x.shape[1]
        chosen = torch.cond(x.sum() > 0, lambda x: x * (k // 3), lambda x: x + k % 3, (x,))
        return chosen, torch.while_loop(lambda i, y: i > 0, lambda i, y: (i - 2, y + i), (k, x))[1]

    check_torch(forward, (randn(7, 2),), (-randn(7, 2),), (randn(3, 4),))


def test_a_difference_of_sizes_may_be_negative():
    def forward(x, y, table):
        n, m = x.shape[0], y.shape[0]
        gap = torch.scalar_tensor(n - m, dtype=torch.int64)
        return (
            (torch.arange(6) - n).abs(),
            (torch.arange(600.0) - n).abs(),
            torch.cond(n - m == -1, torch.sin, torch.cos, (x,)),
            torch.cond(gap * 0.5 == -0.5, torch.exp, torch.tanh, (x,)),
            table[gap.clamp(-3, 0)],
            table[(gap * 0.5).clamp(-3, 0).long()],
            table[torch.stack([gap, gap * 0]).amin()],
            table[: gap.fmod(4).item()],
            table[: torch.sym_min(n - m, 4)],
            nn.functional.pad(table, (0, n - 10)),
            nn.functional.pad(table[None], (1, m - 6), mode="replicate"),
        )

    sizes = (9, 4), (3, 4), (4, 4), (2, 9), (14, 3)
    check_torch(forward, *((randn(n), randn(m), randn(10)) for n, m in sizes))


def test_a_difference_of_bounded_sizes_may_be_a_shape(tmp_path):
    def forward(x):
        n = x.shape[0]
        image = nn.functional.interpolate(x[None, None], (n - 1, 3), mode="bilinear")
        return x.new_ones(n - 1), x[0].expand(n - n // 2, 2), x[:2].repeat(n - 2, 1), image

    shapes = [{0: torch.export.Dim.DYNAMIC(max=20)}]
    program = torch.export.export(Function(forward), (randn(9, 2),), dynamic_shapes=shapes)
    torch.export.save(program, path := tmp_path / "model.pt2")
    check_routes(path, [recorded(forward, (randn(n, 2),)) for n in (4, 7, 20)])


def test_a_whole_root_of_a_size_is_folded_as_python_computes_it(tmp_path):
    def forward(x):
        return x.new_ones(torch.sym_int(x.shape[0] ** (1 / 3)))

    path = saved(tmp_path, forward, (randn(9),), (randn(27),))
    done = graphwright.convert(path, tmp_path / "out.xml", inputs="x[27]")
    assert done.outputs["output_0"].shape == (3,)


def test_what_is_compared_with_a_half_tensor_is_rounded_first():
    limit, counts = torch.tensor(0.1), torch.tensor([0, 2049])
    check_torch(lambda x: (x >= limit, x == counts), (torch.tensor([0.1, 2049]).half(),))


def test_regions_are_inlined_and_half_precision_is_computed_in_f32(tmp_path):
    layer = nn.Linear(4, 4)

    def forward(x):
        y = x.clone()
        with torch.no_grad():
            y[0] = 1
            with torch.autocast("cpu", torch.bfloat16):
                z = layer(y).relu()
        return z.float() + y

    model = Function(forward, layer)
    check_torch(model, (randn(3, 4),), tolerance=2e-2)
    (note,) = graphwright.load(saved(tmp_path, model, (randn(3, 4),))).notes
    assert note == "what torch rounds to bf16 between ops is kept in f32"


def test_a_half_model_keeps_its_interface_and_its_weights(tmp_path):
    layer, x = nn.Linear(64, 64).half(), randn(3, 64).half()
    x[0, 0] = 0.1
    model = Function(lambda x: (layer(x) * 1e-8 * 1e8, x == 0.1), layer)
    feeds, wanted = recorded(model, (x,))
    wanted["output_0"] = layer(x).detach().numpy()
    graphwright.convert(saved(tmp_path, model, (x,)), tmp_path / "out.xml")
    assert_same(openvino_runner(tmp_path / "out.xml")(feeds), wanted, 2e-3)
    assert (tmp_path / "out.bin").stat().st_size < 64 * 64 * 3


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", randn(4, 3))
        self.register_buffer("calls", torch.tensor(5))
        self.register_buffer("scale", randn(3), persistent=False)

    def forward(self, x):
        newest = self.window[-1]
        self.window[:-1] = self.window[1:].clone()
        newest.copy_(x * self.scale)
        self.calls += 1
        return self.window.sum(0) / self.calls


@pytest.mark.parametrize("core", [False, True])
def test_buffers_that_change_are_state(tmp_path, core):
    model = Running()
    path = saved(tmp_path, copy.deepcopy(model), (randn(3),), core=core)
    state = {name: x.numpy().copy() for name, x in model.state_dict().items()}
    assert list(graphwright.convert(path, tmp_path / "out.xml").inputs) == ["x"]
    done = graphwright.convert(path, tmp_path / "out.onnx")
    assert list(done.outputs) == ["output_0", "next_window", "next_calls"]
    assert any("next_NAME" in note for note in done.notes)
    run = openvino_runner(tmp_path / "out.xml")
    for seed in range(3):
        feeds, wanted = recorded(model, (randn(3, seed=seed),))
        assert_same(run(feeds), wanted)
        results = run_onnxruntime(str(tmp_path / "out.onnx"), feeds | state)
        assert_same(results, wanted)
        state = {name: np.asarray(results[f"next_{name}"]) for name in state}


class Stateful(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step
        self.register_buffer("first", randn(3, 3))
        self.register_buffer("second", randn(3, 3, seed=1))

    def forward(self, x):
        return self.step(self.first, self.second, x)


def test_a_buffer_that_is_never_read(tmp_path):
    model, x = Stateful(lambda first, _, x: (first.copy_(x), x * 2)[1]), randn(3, 3)
    graphwright.convert(saved(tmp_path, model, (x,), core=True), tmp_path / "out.xml")
    feeds, wanted = recorded(model, (x,))
    assert_same(openvino_runner(tmp_path / "out.xml")(feeds), wanted)


@pytest.mark.parametrize("by_way_of_ir", [False, True])
def test_a_cut_keeps_the_updates_of_the_state_that_it_reads(tmp_path, by_way_of_ir):
    def step(first, second, x):
        y = first * x
        first.add_(second)
        return y, second.sub_(x).sin()

    model = Stateful(step)
    path = saved(tmp_path, copy.deepcopy(model), (randn(3, 3),))
    if by_way_of_ir:
        graphwright.convert(path, tmp_path / "whole.xml")
        path = tmp_path / "whole.xml"
    graphwright.convert(path, tmp_path / "out.xml", outputs="output_0")
    run = openvino_runner(tmp_path / "out.xml")
    for seed in range(3):
        feeds, wanted = recorded(model, (randn(3, 3, seed=seed),))
        assert_same(run(feeds), {"output_0": wanted["output_0"]})


def test_a_decomposed_program_may_store_a_buffer_s_old_value_in_another(tmp_path):
    def step(first, second, x):
        y = first + 2 * second
        second.copy_(first)
        first.copy_(x)
        return y

    model = Stateful(step)
    path = saved(tmp_path, copy.deepcopy(model), (randn(3, 3),), core=True)
    graphwright.convert(path, tmp_path / "out.xml")
    run = openvino_runner(tmp_path / "out.xml")
    for seed in range(2, 5):
        feeds, wanted = recorded(model, (randn(3, 3, seed=seed),))
        assert_same(run(feeds), wanted)


def test_a_decomposed_program_broadcasts_and_casts_what_it_stores(tmp_path):
    def step(first, second, x):
        y = first + second
        first.copy_(x[0])
        second.copy_(x * 5)
        return y

    model = Stateful(step)
    model.second = model.second.long()
    path = saved(tmp_path, copy.deepcopy(model), (randn(3, 3),), core=True)
    done = graphwright.convert(path, tmp_path / "out.onnx")
    assert done.outputs["next_first"].shape == (3, 3)
    graphwright.convert(path, tmp_path / "out.xml")
    run = openvino_runner(tmp_path / "out.xml")
    for seed in range(2, 4):
        feeds, wanted = recorded(model, (randn(3, 3, seed=seed),))
        assert_same(run(feeds), wanted)


def test_state_ports_are_not_preprocessed_and_outlast_a_cut(tmp_path):
    model = Stateful(lambda first, second, x: (first * x, first.add_(x) + second.neg_()))
    path, x = saved(tmp_path, copy.deepcopy(model), (randn(3, 3),)), randn(3, 3, seed=2).numpy()
    done = graphwright.convert(path, tmp_path / "out.onnx", outputs="output_0", scale=4)
    assert (list(done.inputs), list(done.outputs)) == (["x", "first"], ["output_0", "next_first"])
    first = model.first.numpy()
    results = run_onnxruntime(str(tmp_path / "out.onnx"), {"x": 4 * x, "first": first})
    assert_same(results, {"output_0": first * x, "next_first": first + x})


def test_a_batch_cannot_share_a_state_port_that_its_rows_write(tmp_path):
    model = Stateful(lambda first, _, x: (x * first, first.add_(x[0]))[0])
    model.first = randn(3)
    with pytest.raises(Unsupported, match="its state has no batch axis"):
        graphwright.convert(saved(tmp_path, model, (randn(1, 3),)), tmp_path / "out.onnx", batch=2)


def test_a_state_whose_name_is_taken_gets_a_note(tmp_path):
    model = Stateful(lambda first, _, x: {"next_first": first.add_(x) * 2})
    done = graphwright.convert(saved(tmp_path, model, (randn(3, 3),)), tmp_path / "out.onnx")
    assert any("the input 'first' and the output 'next_first_1'" in note for note in done.notes)


def test_a_buffer_whose_strides_change_gets_a_note(tmp_path):
    model = Stateful(lambda first, second, x: first.t_() @ x + second.detach_())
    (note,) = graphwright.load(saved(tmp_path, model, (randn(3, 3),))).notes
    assert "the strides of 'first'" in note
