"""Modules and programs that are passed as objects."""

import math
from collections import UserDict

import pytest
import torch
from torch import nn

import graphwright
from graphwright import mo
from graphwright.errors import Unsupported, UsageError
from graphwright.formats.importing.request import Request
from graphwright.verification.comparison import VerifyOptions
from graphwright.verification.verifying import verify
from tests.formats.pytorch.support import Function, export, randn, recorded, saved
from tests.support.runtimes import assert_same, openvino_core, openvino_runner


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout())

    def forward(self, x, shift):
        return {"y": self.layers(x) + shift}


EXAMPLES, OTHERS = (randn(2, 3), randn(4)), (randn(5, 3), randn(4))
KEYWORDS = dict(zip(["x", "shift"], (x.numpy() for x in EXAMPLES), strict=True))


@pytest.mark.parametrize("examples", [EXAMPLES, KEYWORDS])
def test_a_module_is_traced_in_eval_mode_and_left_as_it_was(tmp_path, examples):
    net, shapes = Net(), {"x": {0: torch.export.Dim.DYNAMIC}, "shift": None}
    graphwright.convert(net, tmp_path / "out.xml", example_inputs=examples, dynamic_shapes=shapes)
    assert all(module.training for module in net.modules())
    feeds, wanted = recorded(net.eval(), OTHERS)
    assert_same(openvino_runner(tmp_path / "out.xml")(feeds), wanted)


class Merging(nn.Module):
    """It changes a weight with its mode, as LoRA layers do."""

    def __init__(self):
        super().__init__()
        self.register_buffer("weight", torch.zeros(3))

    def train(self, mode=True):
        self.weight += self.training - mode
        return super().train(mode)

    def forward(self, x):
        return x + self.weight


def test_modes_are_set_by_each_modules_own_methods():
    x = randn(2, 3)
    net = nn.Sequential(export(nn.ReLU(), (x,)).module(), Merging(), nn.Dropout())
    results = graphwright.evaluate(graphwright.load(net, example_inputs=x), {"input": x.numpy()})
    assert_same(results, {"output_0": (x.relu() + 1).numpy()})
    assert all(module.training for module in net)
    assert not net[1].weight.any()


def test_rounded_sizes_which_torch_does_not_save(tmp_path):
    def forward(x):
        n = x.shape[0]
        return [x.new_ones(size) for size in (math.ceil(n / 7), math.floor(n / 3), round(n / 2))]

    graphwright.convert(export(forward, (randn(23),), (randn(9),)), tmp_path / "out.xml")
    run = openvino_runner(tmp_path / "out.xml")
    for size in (21, 22, 23, 41):
        feeds, wanted = recorded(forward, (randn(size),))
        assert_same(run(feeds), wanted)


def test_the_tuples_of_max_and_topk_which_torch_does_not_save(tmp_path):
    x = randn(2, 5)
    model = graphwright.load(Function(lambda x: x.topk(2)), example_inputs=x)
    wanted = {key: getattr(x.topk(2), key).numpy() for key in ("values", "indices")}
    assert_same(graphwright.evaluate(model, {"x": x.numpy()}), wanted)
    program = export(lambda x: (x.max(1), x.sort()), (x,))
    graphwright.convert(program, out := str(tmp_path / "out.onnx"))
    assert verify(program, out, Request(), VerifyOptions(runs=1)).match
    with pytest.raises(NotImplementedError, match="serialization name"):  # torch is as it was
        torch.export.save(program, tmp_path / "model.pt2")


def test_examples_in_any_mapping_are_told_apart():
    x, y = randn(2, 3), randn(2, 3, seed=1).numpy()
    model = graphwright.load(Function(lambda a, b: a - b), example_inputs=UserDict(a=x, b=x))
    results = graphwright.evaluate(model, {"a": x.numpy(), "b": y})
    assert_same(results, {"output_0": x.numpy() - y})


def test_dynamic_shapes_that_are_given_by_tensor():
    net, shapes = Net().eval(), torch.export.ShapesCollection()
    shapes[EXAMPLES[0]] = {0: torch.export.Dim.DYNAMIC}
    model = graphwright.load(net, example_inputs=EXAMPLES, dynamic_shapes=shapes)
    feeds, wanted = recorded(net, OTHERS)
    assert_same(graphwright.evaluate(model, feeds), wanted)


def test_weights_that_are_conjugated_or_negated_views():
    net, z = Function(lambda x: (x * net.z).imag + net.imag), torch.complex(randn(3), randn(3))
    net.register_buffer("z", z.conj())
    net.register_buffer("imag", (z * 2).conj().imag, persistent=False)
    program = export(net, (x := randn(3, seed=1),))
    feeds, wanted = recorded(net, (x,))
    assert_same(graphwright.evaluate(graphwright.load(program), feeds), wanted)
    assert list(program.constants) == ["imag"]


def test_a_write_to_a_buffer_that_a_constant_views_is_refused():
    net = Function(lambda x: net.rows.add_(x).sum() + net.row)
    net.register_buffer("rows", randn(2, 3))
    net.row = net.rows[0]
    with pytest.raises(Unsupported, match="shares its storage"):
        graphwright.load(net, example_inputs=randn(3))


def test_verify_passes_complex_numbers_to_torch(tmp_path):
    program = export(lambda x: x * x, (torch.complex(randn(3), randn(3, seed=1)),))
    graphwright.convert(program, out := str(tmp_path / "out.onnx"))
    assert verify(program, out, Request(), VerifyOptions(runs=1)).match


def test_mo_keeps_every_dim_dynamic_that_it_can():
    net = Net().eval()
    with pytest.warns(UserWarning, match="fixed the sizes of 'shift',"):
        model = mo.convert_model(net, example_input=EXAMPLES)
    compiled = openvino_core().compile_model(model, "CPU")
    feeds, wanted = recorded(net, OTHERS)
    assert_same({"y": compiled(feeds)["y"]}, wanted, 2e-2)


def test_verify_runs_torch_only_on_a_program_in_memory(tmp_path):
    net, out = Net().eval(), str(tmp_path / "out.onnx")
    program = export(net, EXAMPLES, OTHERS)
    graphwright.convert(program, out)
    report = verify(program, out, Request(), VerifyOptions(runs=3))
    assert (report.match, report.runtimes[0].split()[0]) == (True, "torch")
    assert not verify(export(Net(), EXAMPLES), out, Request(), VerifyOptions(runs=1)).match
    report = verify(str(saved(tmp_path, net, EXAMPLES)), out, Request(), VerifyOptions(runs=1))
    assert report.match
    assert "torch would unpickle" in report.notes[0]


def test_what_cannot_be_traced_is_named(tmp_path):
    with pytest.raises(UsageError, match="needs example inputs"):
        graphwright.load(Net())
    with pytest.raises(UsageError, match=r"are for a torch\.nn\.Module"):
        graphwright.load(tmp_path / "model.pt2", example_inputs=EXAMPLES)
    with pytest.raises(Unsupported, match=r"torch\.export\.export failed with ZeroDivisionError"):
        graphwright.load(Function(lambda x: x + 1 // 0), example_inputs=EXAMPLES[0])
