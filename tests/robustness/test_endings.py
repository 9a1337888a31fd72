"""However a command ends, it prints no traceback."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from graphwright import __version__
from tests.support.models import onnx_model

EXAMPLE = Path(__file__).parents[2] / "examples" / "spirals.onnx"
GRAPHWRIGHT = [sys.executable, "-m", "graphwright"]


@pytest.mark.parametrize("module", ["click", "numpy", "google.protobuf"])
@pytest.mark.parametrize("line", [["graphwright", "inspect"], ["mo", "--input_model"]])
def test_ctrl_c_during_an_import(tmp_path, module, line):
    program = f"""if True:
        import sys
        def interrupt(event, arguments):
            if event == "import" and arguments[0] == {module!r}:
                raise KeyboardInterrupt
        sys.addaudithook(interrupt)
        from graphwright.cli.start import {line[0]} as main
        main()"""
    done = subprocess.run(
        [sys.executable, "-c", program, line[1], EXAMPLE], capture_output=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr.strip()) == (130, b"")


@pytest.mark.parametrize("line", [["--help"], ["inspect", EXAMPLE]])
def test_a_closed_pipe(line):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*GRAPHWRIGHT, *line], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, b"")


def test_a_name_that_the_terminal_cannot_encode(tmp_path):
    model = onnx_model("(float[2] x) => (y) { y = Relu(x) }")
    model.graph.output[0].name = model.graph.node[0].output[0] = "出力"
    onnx.save(model, tmp_path / "net.onnx")
    done = subprocess.run(
        [*GRAPHWRIGHT, "convert", tmp_path / "net.onnx", "-o", tmp_path / "out.xml"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert done.returncode == 0
    assert rb"\u51fa\u529b: f32[2]" in done.stdout


def test_version_and_help():
    assert __version__ in subprocess.check_output([*GRAPHWRIGHT, "--version"], text=True)
    assert "  graphwright convert " in subprocess.check_output([*GRAPHWRIGHT, "-h"], text=True)
