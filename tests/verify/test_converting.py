from pathlib import Path

import numpy as np
import onnx
import pytest

from graphwright import GraphwrightError, convert
from graphwright.pipeline.options import ConvertOptions
from graphwright.verification.converting import CheckedConversion
from graphwright.verification.max_error import weights_to_keep
from graphwright.verification.measure import Gap
from tests.support.models import floats, onnx_model
from tests.support.runtimes import openvino_runner, run_onnxruntime

pytestmark = pytest.mark.usefixtures("cli")


def save_network():
    text = """(float[n,3,h,w] x, float gain) => (float[n,4,?,?] y) {
        a = Conv(x, kernel)  b = Mul(a, gain)  y = Tanh(b) }"""
    onnx.save(onnx_model(text, kernel=floats(4, 3, 1, 1) / 4), "source.onnx")


@pytest.mark.parametrize(
    ("changes", "runtime"),
    [
        ({}, "onnxruntime"),
        ({"outputs": "b"}, "onnxruntime"),
        ({"inputs": "x[2,3,5,7],gain->0.5"}, "onnxruntime"),
        ({"batch": 4}, "onnxruntime"),
        ({"layout": "x(nchw->nhwc),y(nchw->nhwc)"}, "onnxruntime"),
        ({"mean": "x[1,2,3]", "scale": "x[3,4,5]", "reverse_channels": True}, "onnxruntime"),
        ({"inputs": "x{u8},gain", "scale": "x[255]", "layout": "x(nchw->nhwc)"}, "onnxruntime"),
        ({"inputs": "a,gain"}, "graphwright's evaluator"),
    ],
)
def test_surgery_is_taken_into_account(changes, runtime):
    save_network()
    checked = CheckedConversion(
        "source.onnx", Path("out.xml"), ConvertOptions.from_keywords(changes)
    )
    checked.convert()
    report = checked.verify()
    assert report.match is True
    assert report.runtimes[0].startswith(runtime)


def test_surgery_that_went_wrong_is_found():
    save_network()
    convert("source.onnx", "out.xml", mean="x[1,2,3]")
    changes = {"mean": "x[1,2,3]", "reverse_channels": True}
    report = CheckedConversion(
        "source.onnx", Path("out.xml"), ConvertOptions.from_keywords(changes)
    ).verify()
    assert report.first_wrong.tensor == "a"


@pytest.mark.parametrize("changes", [{"batch": "n"}, {"state": "memory->kept"}])
def test_a_new_batch_and_state_are_checked_on_the_changed_graph(changes):
    text = """(float[1,4] x, float[1,4] memory) => (float[1,4] y, float[1,4] kept) {
        kept = Add(x, memory)  y = Tanh(kept) }"""
    onnx.save(onnx_model(text), "source.onnx")
    checked = CheckedConversion(
        "source.onnx", Path("out.xml"), ConvertOptions.from_keywords(changes)
    )
    checked.convert()
    report = checked.verify()
    assert report.match is True
    assert "batch" not in changes or len({run["x"] for run in report.runs}) > 1


def test_the_command_verifies(cli):
    save_network()
    status, text = cli("convert", "source.onnx", "-o", "out.onnx", "--verify")
    assert (status, text.splitlines()[-1]) == (0, "The models match.")


def test_a_file_is_never_checked_against_itself(cli):
    save_network()
    with pytest.raises(GraphwrightError, match="would replace the source"):
        cli("convert", "source.onnx", "-o", "./source.onnx", "--verify")


def test_the_weight_that_matters_stays_f32(cli):
    text = """(float[n,16] x) => (float[n,64] y) {
        a = MatMul(x, touchy)  b = Softmax(a)  y = MatMul(b, calm) }"""
    model = onnx_model(text, touchy=floats(16, 16) * 30, calm=floats(16, 64))
    onnx.save(model, "source.onnx")
    feeds = {"x": floats(200, 16)}
    np.savez("feeds.npz", **feeds)
    line = "convert", "source.onnx", "-o", "out.xml", "--fp16", "--samples", "feeds.npz"
    assert "1 of 2 weights kept in f32" in cli(*line, "--max-error", "1e-3")[1]
    assert Path("out.bin").stat().st_size == 16 * 16 * 4 + 16 * 64 * 2
    got, wanted = openvino_runner("out.xml")(feeds)["y"], run_onnxruntime(model, feeds)["y"]
    assert np.abs(got - wanted).max() <= 1e-3 * np.abs(wanted).max()
    with pytest.raises(GraphwrightError, match="no choice of weights meets"):
        cli(*line, "--max-error", "1e-12")


def test_a_limit_on_the_error_works_for_onnx(cli):
    text = """(float[n,16] x) => (float[n,64] y) {
        a = MatMul(x, touchy)  b = Softmax(a)  y = MatMul(b, calm) }"""
    model = onnx_model(text, touchy=floats(16, 16) * 30, calm=floats(16, 64))
    onnx.save(model, "source.onnx")
    feeds = {"x": floats(200, 16)}
    np.savez("feeds.npz", **feeds)
    line = "convert", "source.onnx", "-o", "out.onnx", "--fp16", "--samples", "feeds.npz"
    assert "1 of 2 weights kept in f32" in cli(*line, "--max-error", "1e-3")[1]
    sizes = sorted(len(weight.raw_data) for weight in onnx.load("out.onnx").graph.initializer)
    assert sizes == [16 * 16 * 4, 16 * 64 * 2]
    got, wanted = run_onnxruntime("out.onnx", feeds)["y"], run_onnxruntime(model, feeds)["y"]
    assert np.abs(got - wanted).max() <= 1e-3 * np.abs(wanted).max()


def test_a_limit_needs_fp16(cli):
    with pytest.raises(GraphwrightError, match="needs --fp16"):
        cli("convert", "source.onnx", "-o", "a.xml", "--max-error", "0.1")


def test_the_search_takes_few_runs_and_keeps_few_bytes():
    random = np.random.default_rng(0)
    sizes = {f"w{i}": int(size) for i, size in enumerate(10 ** random.uniform(2, 6, 500))}
    runs = set()

    def gap_keeping(kept):
        runs.add(kept)
        return Gap((len(sizes) - len(kept)) ** 0.5)

    kept = weights_to_keep(sizes, gap_keeping, 500**0.5 / 2)
    assert len(runs) < 30
    assert kept == set(sorted(sizes, key=sizes.get)[:375])
