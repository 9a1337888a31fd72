"""Extensions change global tables, so most of these run the command line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import openvino.opset1 as opset1
import pytest

import graphwright
from graphwright import extension
from graphwright.errors import UsageError
from tests.support.ir import save_ir
from tests.support.models import floats
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "extension.py"
X = floats(2, 3)
WANTED = {"y": (2 * X * 0.25) ** 3}
CUSTOM = """<ir_version: 10, opset_import: ["": 21, "com.example": 1]>
g (float[n, 3] x) => (float[n, 3] y) {
    s = com.example.ScaledSum<scale = 0.25>(x, x)
    m = Neg(s)
    c = com.example.Cube(m)
    y = Neg(c)
}"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    onnx.save(onnx.parser.parse_model(CUSTOM), tmp_path / "work" / "m.onnx")
    return tmp_path / "work"


def run(folder, *arguments, path=""):
    command = [sys.executable, "-m", "graphwright", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(path)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def install_example(site):
    (site / "my_ops-1.0.dist-info").mkdir(parents=True)
    listing = "[graphwright.extensions]\nmy_ops = my_ops\n"
    (site / "my_ops-1.0.dist-info" / "entry_points.txt").write_text(listing)
    shutil.copy(EXAMPLE, site / "my_ops.py")


def test_the_page_shows_the_example():
    assert EXAMPLE.read_text() in (ROOT / "docs" / "extensions.md").read_text()


def test_the_example_converts_and_evaluates(folder):
    np.savez(folder / "in.npz", x=X)
    for command in ("convert -o m.xml", "convert -o out.onnx", "run --inputs in.npz -o out.npz"):
        done = run(folder, *command.split(), "m.onnx", "--extension", EXAMPLE)
        assert done.returncode == 0, done.stderr
    assert_same(openvino_runner(folder / "m.xml")({"x": X}), WANTED)
    assert_same(run_onnxruntime(folder / "out.onnx", {"x": X}), WANTED)
    assert_same(np.load(folder / "out.npz"), WANTED)
    assert "Negative" not in layer_counts(folder / "m.xml")


def test_an_installed_package_is_loaded(folder):
    install_example(folder.parent / "site")
    done = run(folder, "convert", "m.onnx", "-o", "m.xml", path=folder.parent / "site")
    assert done.returncode == 0, done.stderr
    assert_same(openvino_runner(folder / "m.xml")({"x": X}), WANTED)


def test_nothing_beside_the_model_is_loaded(folder):
    install_example(folder)
    done = run(folder, "convert", "m.onnx", "-o", "m.xml")
    assert done.returncode == 2
    assert "Cube at 'c': the op is unknown" in done.stderr


def test_the_search_for_packages_imports_nothing_slow():
    code = """import sys; from graphwright.pipeline.plugins import load_installed
load_installed(); print("importlib.metadata" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_broken_extension_is_named(tmp_path):
    (tmp_path / "broken.py").write_text("1 / 0")
    with pytest.raises(UsageError, match=r"broken\.py' failed to load: ZeroDivisionError"):
        extension.load_extension(tmp_path / "broken.py")
    with pytest.raises(UsageError, match=r"absent\.py' failed to load: FileNotFoundError"):
        extension.load_extension(tmp_path / "absent.py")


class PassThrough(extension.Op):
    def infer(self, ctx, *inputs):
        return list(inputs)

    def evaluate(self, *inputs):
        return inputs


def test_a_custom_layer_with_outputs_of_two_types(tmp_path):
    extension.reads_ir("PassThrough")(lambda b, layer, *xs: b.node(PassThrough(), *xs).outputs)
    extension.writes_ir(PassThrough)(lambda b, op, *xs: b.layer("PassThrough", "custom", *xs))
    feeds = {"x0": X, "x1": np.float64([[0.5, 1.5], [2.5, 3.5]])}
    plain = graphwright.load(
        save_ir(tmp_path / "m.xml", lambda x, y: opset1.abs(x), *feeds.values())
    )
    b = extension.Builder(plain.graph)
    for name, tensor in zip("yz", b.node(PassThrough(), *plain.graph.inputs).outputs, strict=True):
        b.output(name, tensor)
    graphwright.save(plain, tmp_path / "custom.xml")
    assert 'type="PassThrough" version="custom"' in (tmp_path / "custom.xml").read_text()
    results = graphwright.evaluate(graphwright.load(tmp_path / "custom.xml"), feeds)
    assert_same(results, {"y": feeds["x0"], "z": feeds["x1"]}, 0)
