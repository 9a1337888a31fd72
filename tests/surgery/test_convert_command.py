import shlex

import onnx
import pytest
from click.testing import CliRunner

from graphwright.cli.convert import command
from graphwright.errors import UsageError
from tests.support.models import floats, onnx_model
from tests.support.routes import onnx_counts

NET = "(float[n,3] x, float k) => (float[n,4] y) { p = MatMul(x, w) q = Add(p, c) y = Mul(q, k) }"


@pytest.fixture(autouse=True)
def _model_in_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx_model(NET, w=floats(3, 4), c=floats(4)), "net.onnx")


def convert(line):
    return CliRunner().invoke(command, ["net.onnx", *shlex.split(line)], catch_exceptions=False)


def test_options_reach_the_model_and_the_summary_shows_them():
    lines = convert(
        "-o m.xml --input 'x{u8}' --input 'k->2' --batch 5 --scale 255 --mapping"
    ).stdout
    assert "input   x: u8[5, 3]\noutput  y: f32[5, 4]\n" in lines
    assert "m.xml, m.bin, m.mapping" in lines


@pytest.mark.parametrize("line", ["--no-optimize", "--skip product-and-bias-as-gemm"])
def test_a_rule_that_explain_lists_can_be_left_out(line):
    assert "product-and-bias-as-gemm" in convert("-o m.onnx --explain").stdout
    assert "Gemm" in onnx_counts(onnx.load("m.onnx"))
    convert(f"-o m.onnx {line}")
    assert onnx_counts(onnx.load("m.onnx")) == {"MatMul": 1, "Add": 1, "Mul": 1}


@pytest.mark.parametrize("line", ["-o m.xml --opset 17", "-o m.onnx --mapping", "-o m.pb"])
def test_an_option_of_the_other_format_is_refused(line):
    with pytest.raises(UsageError):
        convert(line)
