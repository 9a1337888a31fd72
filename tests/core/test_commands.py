import json
import os
import subprocess
import sys
from pathlib import Path
from select import select

import numpy as np
import onnx
import pytest

from graphwright import convert
from tests.support.invoking import invoke
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

EXAMPLE = Path(__file__).parents[2] / "examples" / "spirals.onnx"


def graphwright(*arguments):
    line = [sys.executable, "-m", "graphwright", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def test_the_example_converts_with_a_summary(tmp_path):
    done = graphwright("convert", EXAMPLE, "-o", tmp_path / "new folder" / "out.xml")
    assert (done.returncode, done.stderr) == (0, "")
    for line in ("points: f32[batch, 2]", "probabilities: f32[batch, 3]", "6 -> 6", "2022.1"):
        assert line in done.stdout
    feeds = {"points": floats(20, 2)}
    run = openvino_runner(tmp_path / "new folder" / "out.xml")
    assert_same(run(feeds), run_onnxruntime(EXAMPLE, feeds))


def test_an_error_has_no_traceback_unless_asked_and_its_names_stay_text(tmp_path):
    model = onnx_model("(float[n] x) => (float[n] y) { y = Frobnicate(x) }")
    model.graph.node[0].op_type = "Frob\x1b[2Jnicate"
    onnx.save(model, tmp_path / "model.onnx")
    line = ["convert", tmp_path / "model.onnx", "-o", tmp_path / "out.xml"]
    done = graphwright(*line)
    assert (done.returncode, done.stdout) == (2, "")
    assert r"Frob\x1b[2Jnicate" in done.stderr
    assert "Traceback" not in done.stderr
    assert "Traceback" in graphwright(*line, "--debug").stderr


def test_inspect_gives_every_tensor_a_formula_that_python_can_evaluate(tmp_path):
    model = onnx_model("""(float[past,4] a, float[new,4] b) => (int64[2,?] hits) {
        keys = Concat<axis=0>(a, b)
        unused = Add(a, b)
        hits = NonZero(keys)
    }""")
    onnx.save(model, tmp_path / "model.onnx")
    report = json.loads(graphwright("inspect", tmp_path / "model.onnx", "--json").stdout)
    shapes = {name: tensor["shape"] for tensor in report["tensors"] for name in tensor["names"]}
    assert shapes["keys"] == ["past + new", 4]
    assert eval(shapes["unused"][0], {"past": 1, "new": 0}) == np.broadcast_shapes(1, 0)[0]
    assert report["symbols"]["past"] == {"min": 0, "max": None}
    assert report["symbols"][shapes["hits"][1]]["at_most"] == "4 * past + 4 * new"


def test_long_work_shows_progress_on_a_terminal(tmp_path):
    """The extension is slow until the bar has been seen, however fast the machine is."""
    pty = pytest.importorskip("pty")
    (tmp_path / "slow.py").write_text(
        "import sys\n"
        "from graphwright import extension\n"
        "from graphwright.ops.softmax import Softmax\n"
        "extension.rule(Softmax)(lambda *_: sys.stdin.read() or None)\n"
    )
    terminal, stderr = pty.openpty()
    line = ["convert", EXAMPLE, "-o", tmp_path / "out.xml", "--extension", tmp_path / "slow.py"]
    process = subprocess.Popen(
        [sys.executable, "-m", "graphwright", *line],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env={**os.environ, "TERM": "xterm"},
    )
    os.close(stderr)
    shown = b""
    while b"Converting" not in shown:
        assert select([terminal], [], [], 60)[0], "no bar appeared"
        shown += os.read(terminal, 4096)
    assert b"wrote" in process.communicate()[0]
    os.close(terminal)


def test_the_summary_shortens_a_long_formula(tmp_path):
    inputs = ", ".join(f"float[rows_of_part_{i}] x{i}" for i in range(20))
    text = f"({inputs}) => (y) {{ y = Concat<axis=0>({', '.join(f'x{i}' for i in range(20))}) }}"
    onnx.save(onnx_model(text), tmp_path / "m.onnx")
    _, said = invoke("convert", tmp_path / "m.onnx", "-o", tmp_path / "out.xml")
    assert "output  y: f32[rows_of_part_0 + rows_of_part_1 + " in said
    assert max(len(line) for line in said.splitlines() if "f32" in line) < 80


@pytest.mark.parametrize(
    ("shape", "last", "is_noted"),
    [("n,3,8,8", "Flatten", True), ("n,3,h,w", "Flatten", False), ("1,3,h,w", "Shape", True)],
)
def test_static_dims_are_noted_only_where_no_weight_fixes_them(tmp_path, shape, last, is_noted):
    text = f"(float[{shape}] x) => (y) {{ t = Tanh(x) c = Conv(t, k) y = {last}(c) }}"
    source = onnx_model(text, k=floats(4, 3, 3, 3))
    assert bool(convert(source, tmp_path / "out.xml").notes) == is_noted
    assert not convert(source, tmp_path / "out.xml", reshapeable=True).notes


def test_the_first_example_of_the_readme_runs(tmp_path, monkeypatch):
    readme = (EXAMPLE.parents[1] / "README.md").read_text()
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    monkeypatch.chdir(tmp_path)
    exec(readme.split("```python")[1].split("```")[0], names := {})
    assert names["results"]["is_sorted"].round().tolist() == [1, 0]
    feeds = {"digits": np.array([[0, 3, 3, 7, 6], [0, 3, 3, 6, 7]])}
    assert_same(
        openvino_runner("build/sorted.xml")(feeds), run_onnxruntime("examples/sorted.onnx", feeds)
    )


def test_static_dims_are_noted_where_a_broadcast_may_be_dropped(tmp_path):
    text = "(float[2,3] x) => (y) { t = Mul(x, ones) y = Relu(t) }"
    source = onnx_model(text, ones=np.ones((2, 3), np.float32))
    assert "static dims" in convert(source, tmp_path / "out.xml").notes[0]
