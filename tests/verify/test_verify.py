import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphwright
from graphwright import GraphwrightError
from graphwright.verification.runtimes.select import open_runtime
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, run_onnxruntime

CHAIN = """(float[n,8] x) => (float[n,8] y) {
    a = MatMul(x, first)  b = Tanh(a)  c = MatMul(b, second)
    d = Softplus(c)  y = MatMul(d, third) }"""
WEIGHTS = {name: floats(8, 8, seed=i) for i, name in enumerate(("first", "second", "third"))}


def chain(**changed):
    return onnx_model(CHAIN, **WEIGHTS | changed)


def unary(body, **weights):
    return onnx_model(f"(float[n,8] x) => (float[n,8] y) {{ {body} }}", **weights)


@pytest.mark.parametrize("out", ["out.xml", "out.onnx"])
def test_a_faithful_model_matches_in_the_real_runtimes_at_several_sizes(verify, out):
    report = verify(chain(), out=out)
    assert (report["match"], report["first_wrong"]) == (True, None)
    assert report["runtimes"]["source"].startswith("onnxruntime")
    assert report["runtimes"]["converted"].startswith("OpenVINO" if "xml" in out else "onnx")
    assert len({run["x"] for run in report["inputs"]}) > 1


@pytest.mark.parametrize(
    ("out", "runtime"), [("a.xml", "auto"), ("a.onnx", "auto"), ("a.xml", "numpy")]
)
def test_a_wrong_weight_is_found_at_its_node(verify, out, runtime):
    report = verify(chain(), chain(second=-WEIGHTS["second"]), "--runtime", runtime, out=out)
    fault = report["first_wrong"]
    assert (fault["tensor"], fault["op"], fault["cause"]) == ("c", "MatMul", "graph")
    errors = {tensor["name"]: tensor["error"] for tensor in report["tensors"] + fault["inputs"]}
    assert errors["b"] < 1e-5
    assert errors["c"] == pytest.approx(2, 1e-3) == errors["second"]


def test_a_fault_is_told_from_an_earlier_difference_that_does_no_harm(verify):
    body = """low = Less(x, edge)  masked = Where(low, fill, x)  p = Softmax(masked)
        q = MatMul(p, w)  y = Tanh(q)"""
    same = {"edge": np.float32(-1), "fill": np.float32(-1e4), "w": floats(8, 8)}
    other = same | {"fill": np.float32(-1e9), "w": -same["w"]}
    assert verify(unary(body, **same), unary(body, **other))["first_wrong"]["tensor"] == "q"


def test_rounding_that_grows_is_not_called_a_fault(verify):
    # A learned layer lies between `w` and the angle, so `w` does go to f16.
    body = "a = MatMul(x, w)  t = Tanh(a)  b = MatMul(t, gains)  y = Sin(b)"
    model = unary(body, w=floats(8, 8), gains=np.round(floats(8, 8) * 8) * 512)
    fault = verify(model, fp16=True, optimize=False)["first_wrong"]
    assert (fault["tensor"], fault["cause"]) == ("y", "rounding")


def test_a_runtime_that_runs_a_right_graph_wrongly_gets_the_blame(verify):
    # OpenVINO's CPU plugin computes 64-bit integers in 32 bits.
    text = """(float[n] x) => (int64[n] y) {
        scaled = Mul(x, gain)  whole = Cast<to=7>(scaled)  y = Mul(whole, whole) }"""
    fault = verify(onnx_model(text, gain=np.float32(2**20)))["first_wrong"]
    assert (fault["tensor"], fault["cause"]) == ("y", "runtime")


def test_the_tolerance_suits_the_precision_and_can_be_set(verify):
    report = verify(chain(), fp16=True)
    assert (report["match"], report["tolerance"]) == (True, 2e-2)
    assert verify(chain(), None, "--tolerance", "1e-5", fp16=True)["match"] is False
    with pytest.raises(GraphwrightError, match="tolerance"):
        verify(chain(), None, "--tolerance", "nan")


def test_the_reproducer_is_the_sources_own_node(verify):
    verify(chain(), chain(second=-WEIGHTS["second"]), "--reproducer", "small")
    part = onnx.load("small/model.onnx")
    onnx.checker.check_model(part, full_check=True)
    assert list(part.graph.node) == [chain().graph.node[2]]
    got = run_onnxruntime(part, dict(np.load("small/inputs.npz")))
    assert_same(got, dict(np.load("small/expected.npz")))


NOISY = (
    "a = MatMul(x, w)  noise = RandomNormalLike<seed=1.0>(a)  b = Mul(noise, level)  y = Add(a, b)"
)


def test_a_random_output_is_never_a_match_but_what_precedes_it_is_checked(verify):
    noisy = unary(NOISY, w=floats(8, 8), level=np.float32(1))
    report = verify(noisy)
    assert (report["match"], report["outputs"][0]["problem"]) == (None, "random by design")
    faulty = unary(NOISY, w=-floats(8, 8), level=np.float32(1))
    assert verify(noisy, faulty)["first_wrong"]["tensor"] == "a"


def test_randomness_with_no_effect_is_checked(verify):
    assert verify(unary(NOISY, w=floats(8, 8), level=np.float32(0)))["match"] is True


def test_an_output_of_nothing_but_nan_is_no_match(verify):
    assert verify(unary("a = Exp(x)  b = Neg(a)  y = Sqrt(b)"))["match"] is None


def test_a_missing_output_is_a_difference_unless_others_are_chosen(verify):
    report = verify(chain(), outputs="c")
    assert (report["match"], report["first_wrong"]["tensor"]) == (False, "y")
    assert verify(chain(), None, "--output", "c", outputs="c")["match"] is True


def test_a_tensor_inside_can_be_chosen_though_it_needs_fewer_inputs(verify):
    text = "(float[n] x, float[n] z) => (float[n] y) { a = Tanh(x)  y = Add(a, z) }"
    report = verify(onnx_model(text), onnx_model(text.replace("Add", "Sub")), "--output", "a")
    assert (report["match"], report["notes"]) == (True, [])


def test_inputs_are_made_at_the_sizes_that_the_converted_model_fixes(verify):
    report = verify(chain(), inputs="x[7,8]")
    assert report["match"] is True
    assert {run["x"] for run in report["inputs"]} == {"f32[7, 8]"}


def test_a_converted_model_that_fails_on_good_inputs_differs(verify):
    np.savez("five.npz", x=floats(5, 8))
    assert verify(chain(), None, "--inputs", "five.npz")["inputs"] == [{"x": "f32[5, 8]"}]
    report = verify(chain(), None, "--inputs", "five.npz", inputs="x[7,8]")
    assert (report["match"], report["outputs"][0]["problem"]) == (False, "it does not run")


def test_a_wrong_size_is_found_though_it_stops_the_model_later(verify):
    text = """(float[n,t] x, float[n,t] z) => (float[n,t] y) {
        a = Tanh(x)  b = Relu(a)  c = Exp(b)  y = Add(c, z) }"""
    other = text.replace("Relu(a)", "Concat<axis=1>(a, a)")
    report = verify(onnx_model(text), onnx_model(other))
    assert report["outputs"][0]["problem"] == "it does not run"
    assert (report["first_wrong"]["tensor"], report["first_wrong"]["cause"]) == ("b", "graph")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"z": floats(1, 8)}, "no input named 'z'"),
        ({}, "'x' is missing"),
        ({"x": np.zeros((1, 8))}, r"is f64\[1, 8\]"),
        ({"x": floats(1, 9)}, "the source refuses"),
    ],
)
def test_bad_inputs_are_an_error_not_a_difference(verify, arrays, cause):
    np.savez("bad.npz", **arrays)
    with pytest.raises(GraphwrightError, match=cause):
        verify(chain(), None, "--inputs", "bad.npz")


@pytest.mark.parametrize("out", ["out.xml", "out.onnx"])
def test_a_device_reaches_the_runtime(verify, out):
    with pytest.raises(GraphwrightError, match="has no device 'ABACUS'"):
        verify(chain(), None, "--device", "ABACUS", out=out)


def test_tensors_are_compared_when_the_weights_lie_beside_the_source(cli):
    Path("folder").mkdir()
    onnx.save(chain(), "folder/source.onnx", save_as_external_data=True, size_threshold=0)
    graphwright.convert(chain(first=-WEIGHTS["first"]), "out.xml")
    report = json.loads(cli("verify", "folder/source.onnx", "out.xml", "--json")[1])
    assert (report["first_wrong"]["tensor"], report["notes"]) == ("a", [])


def test_names_stay_text(cli):
    source, other = chain(), chain(third=-WEIGHTS["third"])
    source.graph.node[-1].name = "\x1b[2J\nThe models match."
    onnx.save(source, "source.onnx")
    graphwright.convert(other, "out.xml")
    status, text = cli("verify", "source.onnx", "out.xml")
    assert (status, text.splitlines()[-1]) == (1, "The models differ.")
    assert "\x1b" not in text
    assert "The models match." not in text.splitlines()


def run_python(prelude, *words):
    code = f"import sys\n{prelude}\nfrom graphwright.cli.main import main\nmain()"
    return subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)


def test_the_evaluator_stands_in_for_a_missing_runtime_unless_it_was_asked_for(verify):
    verify(chain())
    line = "sys.modules['openvino'] = None", "verify", "source.onnx", "out.xml"
    done, asked = run_python(*line), run_python(*line, "--device", "GPU")
    assert (done.returncode, asked.returncode) == (0, 2)
    assert "converted  graphwright's evaluator" in done.stdout
    assert 'pip install "graphwright[openvino]"' in asked.stderr


def test_no_telemetry_is_imported(verify):
    verify(chain())
    spy = "import atexit; atexit.register(lambda: print(*sys.modules))"
    modules = run_python(spy, "verify", "source.onnx", "out.xml").stdout.splitlines()[-1].split()
    assert "openvino" in modules
    assert not [name for name in modules if "telemetry" in name or ".ovc" in name]


def test_the_note_on_a_fallback_names_a_model_in_memory():
    model, notes = graphwright.load(chain()), []
    model.format = "Caffe"  # which has no runtime
    open_runtime(model, notes)
    assert notes[0].endswith("so the evaluator ran the model in memory.")
