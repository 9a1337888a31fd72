"""Modules and programs that are passed as objects."""

import pytest
import torch
from torch import nn

import graphwright
from graphwright import mo
from graphwright.errors import Unsupported, UsageError
from graphwright.formats.importing.request import Request
from graphwright.verification.comparison import VerifyOptions, verify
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


def test_mo_keeps_every_dim_dynamic_that_it_can():
    net = Net().eval()
    compiled = openvino_core().compile_model(mo.convert_model(net, example_input=EXAMPLES), "CPU")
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
