"""Differences that no workaround removes: the summary warns of each, and only where it applies."""

import numpy as np
import onnx
import pytest

import graphwright
from tests.support.models import onnx_model
from tests.support.runtimes import openvino_runner, run_onnxruntime

WEIGHTS = {"huge": np.int64(2**32 + 5), "prime": np.int64(1000003), "end": np.int64([2**40])}
WEIGHTS["nine"] = np.uint32(9)


def notes(source, path, name, **options):
    """The notes that go away when the workaround is skipped."""
    others = graphwright.convert(source, path, skip=[name], **options).notes
    return [n for n in graphwright.convert(source, path, **options).notes if n not in others]


@pytest.mark.parametrize(
    ("name", "text", "x"),
    [
        ("wide-constant", "(int64[n] x) => (y) { y = Add(x, huge) }", np.int64([1])),
        ("wide-constant", "(int64[n] x) => (y) { y = Mul(x, prime) }", np.int64([30000])),
        ("wide-integer-matmul", "(int32[n,n] x) => (y) { y = MatMul(x, x) }", np.int32([[4099]])),
        ("unsigned-as-signed", "(uint32[n] x) => (y) { y = Less(x, nine) }", np.uint32([2**31])),
        ("f64-as-f32", "(double[n] x) => (y) { y = Mul(x, x) }", np.float64([1 + 1e-9])),
        (
            "inexact-half-cast",
            "(float[n] x) => (y) { h = Cast<to=10>(x) y = Cast<to=1>(h) }",
            np.float32([1.0003]),
        ),
        (
            "twice-rounded-cast",
            "(float[n] x) => (y) { h = Cast<to=17>(x) y = Cast<to=1>(h) }",
            np.float32([0.7813]),
        ),
    ],
)
def test_a_difference_is_named(name, text, x, tmp_path):
    source, path = onnx_model(text, **WEIGHTS), tmp_path / "m.xml"
    (note,) = notes(source, path, name)
    assert "OpenVINO" in note
    assert openvino_runner(path)({"x": x})["y"] != run_onnxruntime(source, {"x": x})["y"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wide-constant", "(float[n] x, int64[1] a) => (y) { y = Slice(x, a, end) }"),
        ("wide-constant", "(int64[n] x) => (y) { y = Min(x, huge) }"),
        ("wide-integer-matmul", "(uint8[n,n] x) => (y) { y = MatMulInteger(x, x) }"),
        ("f64-as-f32", "(double[n] x) => (y) { s = Cast<to=1>(x) y = Mul(s, s) }"),
        ("inexact-half-cast", "(float[n] x) => (y) { y = Cast<to=10>(x) }"),
    ],
)
def test_no_note_is_given_without_a_difference(name, text, tmp_path):
    assert not notes(onnx_model(text, **WEIGHTS), tmp_path / "m.xml", name)


def load(path):
    return openvino_runner(path) if path.suffix == ".xml" else onnx.checker.check_model(path)


@pytest.mark.parametrize(
    ("name", "file"), [("unknown-rank", "m.xml"), ("port-without-shape", "m.onnx")]
)
@pytest.mark.parametrize(
    ("text", "advice", "inputs"),
    [
        ("(float[] x) => (y) { y = Relu(x) }", "--input 'x[?,?]'", "x[?,?]"),
        ("(float[n,4] x) => (y) { y = Squeeze(x) }", "--input 'x[SIZE,4]'", "x[2,4]"),
    ],
)
def test_an_unknown_rank_names_its_cure(name, file, text, advice, inputs, tmp_path):
    source, path = onnx_model(text), tmp_path / file
    (note,) = notes(source, path, name)
    assert advice in note
    with pytest.raises((RuntimeError, onnx.checker.ValidationError)):
        load(path)
    assert not notes(source, path, name, inputs=inputs)
    load(path)


@pytest.mark.parametrize(("share", "warns"), [(0.8, True), (0.875, False)])
def test_a_rounded_share_of_a_size_in_f64(tmp_path, share, warns):
    text = """(float[n] x) => (y) {
        size = Shape(x) real = Cast<to=11>(size) part = Mul(real, share) y = Cast<to=7>(part)
    }"""
    source = onnx_model(text, share=np.float64(share))
    assert bool(notes(source, tmp_path / "m.xml", "f64-share-of-size")) == warns


@pytest.mark.parametrize(
    ("steps", "warns"),
    [
        ("ratio = Div(three, real) part = Mul(real, ratio)", True),
        ("third = Div(real, three) part = Add(third, third)", True),
        ("part = Pow(real, fraction)", True),
        ("third = Div(real, three) part = Add(third, three)", False),
        ("triple = Mul(real, three) part = Div(triple, real)", False),
    ],
)
def test_a_rounded_ratio_of_sizes_in_f64(tmp_path, steps, warns):
    text = f"""(float[n] x) => (y) {{
        size = Shape(x) real = Cast<to=11>(size) {steps} y = Cast<to=7>(part)
    }}"""
    source = onnx_model(text, three=np.float64(3), fraction=np.float64(1 / 3))
    assert bool(notes(source, tmp_path / "m.xml", "f64-share-of-size")) == warns


@pytest.mark.parametrize(("filters", "warns"), [("n", True), ("3", False)])
def test_weights_of_a_dynamic_shape(tmp_path, filters, warns):
    source = onnx_model(f"(float[1,2,6,6] x, float[{filters},2,3,3] w) => (y) {{ y = Conv(x, w) }}")
    assert bool(notes(source, tmp_path / "m.xml", "dynamic-kernel", reshapeable=True)) == warns
