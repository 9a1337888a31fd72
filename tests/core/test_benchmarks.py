"""Each command of benchmarks/ on a tiny model.

A runtime's threads do not survive a fork, so the commands that use one get a fresh process.
"""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

from benchmarks import node_tests
from benchmarks.dims import verdicts
from benchmarks.runtimes import difference

ROOT = Path(__file__).parents[2]
HEADER = '<ir_version: 10, opset_import: ["": 19]>'
DENSE = """dense (float[n,2,4] x) => (float[n,8] y) <int64[1] rest = {8}> {
    rows = Shape<end=1>(x)
    shape = Concat<axis=0>(rows, rest)
    flat = Reshape(x, shape)
    product = MatMul(flat, w)
    same = Identity(product)
    y = Tanh(same)
}"""


def run(name, *arguments):
    argv = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    return subprocess.run(argv, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def saved(path, text):
    model = onnx.parser.parse_model(HEADER + text)
    w = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
    onnx.save(model, path)
    return path


@pytest.fixture
def dense(tmp_path):
    return saved(tmp_path / "dense.onnx", DENSE)


@pytest.mark.parametrize(
    ("command", "figure"),
    [
        ("results --vs ovc", r"ir: 1 of 1 match\n.*\novc: 1 of 1 match\nops: [01]\.\d\d of ovc's"),
        ("results --route onnx", "3 ops and 0 transposes\nonnx: 1 of 1 match"),
        ("results --route read-back", "read-back: 1 of 1 match"),
        ("reconvert", "1 of 1 give the same bytes"),
        ("latency", r"latency: \d+\.\d\d of ovc's"),
        ("dims", "10 exact, 0 open, 0 wrong\n100.0% exact and 0 wrong, in 1 of 1"),
        ("names", "0 of [1-9] names are wrong, in 1 of 1"),
        ("batch", "1 of 1 repaired"),
        ("faults", "in w is located at (product|same)\n1 of 1 located"),
        ("fp16", r"plain: error .*; with the limit: error .*, 1 of 1 weights kept in f32"),
    ],
)
def test_each_command_prints_its_figure(dense, command, figure):
    assert re.search(figure, run(*command.split(), dense))


def test_a_wrong_model_and_a_broken_one_count_against_the_figure(dense, tmp_path):
    noise = saved(tmp_path / "noise.onnx", DENSE.replace("Tanh", "RandomNormalLike"))
    broken = tmp_path / "broken.onnx"
    broken.write_bytes(dense.read_bytes()[:40])
    printed = run("results", "--route", "evaluator", noise, broken, dense)
    assert f"{noise}: wrong: y: " in printed
    assert f"{broken}: failed: " in printed
    assert "evaluator: 1 of 3 match" in printed


def test_inputs_beside_a_model_are_used(dense):
    np.savez(dense.with_suffix(".0.npz"), x=np.ones((1, 2, 4), np.float32))
    assert "more than one row\n0 of 1 repaired" in run("batch", dense)


def test_node_tests_that_do_not_pass_are_listed_by_name(capsys):
    """Collecting ONNX's own tests takes too long for this."""

    def node_test(op):
        text = f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}"
        x, y = np.float32([-1, 2]), np.float32([1, 2])
        return f"test_{op}", onnx.parser.parse_model(HEADER + text), {"x": x}, {"y": y}

    cases = map(node_test, ["Abs", "Relu", "Unheard"])
    node_tests.report("evaluator", partial(node_tests.check, "evaluator"), cases)
    wrong, failed, total = capsys.readouterr().out.splitlines()
    assert wrong == "wrong  test_Relu: y: 1 of 2 values differ"
    assert failed.startswith("failed test_Unheard: ")
    assert total == "evaluator: 1 of 3 pass, 1 run and are wrong, 1 do not run"


def test_dims_are_judged_by_the_real_sizes():
    shapes = {"x": ["n"], "y": ["max(n // 2, 1)", "n + 1", "found", "found"], "z": [1]}
    tensors = {"y": np.ones((3, 6, 2, 4)), "z": np.ones(())}
    found = [verdict for _, verdict in verdicts(shapes, {"x": np.ones(6)}, tensors)]
    assert found == ["exact", "wrong", "open", "wrong", "wrong"]


def test_a_difference_is_one_of_type_shape_or_value():
    expected = np.float32([100, np.nan, np.inf])
    assert difference(expected + np.float32(0.05), expected, 1e-3) is None
    assert difference(expected + np.float32(0.2), expected, 1e-3) == "1 of 3 values differ"
    assert difference(expected[None], expected, 1e-3) == "float32[1, 3], expected float32[3]"
    assert difference(np.int32(1), np.int64(1), 1e-3) == "int32[], expected int64[]"
