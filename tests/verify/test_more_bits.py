"""`--weights` with `--max-error` and `--verify`."""

import numpy as np
import pytest

from graphwright.errors import UsageError
from tests.support.compressed import TARGETS, language_model, learned, run
from tests.support.invoking import invoke, saved
from tests.support.models import floats, onnx_model
from tests.support.runtimes import run_onnxruntime

FEEDS = {"x": floats(50, 64)}
TWO_PATHS = """(float[n, 64] x) => (float[n, 48] y) {
    strong = MatMul(x, touchy)
    weak = MatMul(x, calm)
    sum = Add(strong, weak)
    y = MatMul(sum, head)
}"""


@pytest.fixture
def source(tmp_path):
    np.savez(tmp_path / "feeds.npz", **FEEDS)
    touchy, calm = learned(64, 96), learned(64, 96, seed=1) / 1000
    model = onnx_model(TWO_PATHS, touchy=touchy, calm=calm, head=learned(96, 48))
    return saved(model, tmp_path / "source.onnx")


def limited(source, out, limit, *more):
    samples = "--samples", source.with_name("feeds.npz"), *more
    return invoke("convert", source, "-o", out, "--weights", "int4", *samples, "--max-error", limit)


@pytest.mark.parametrize("suffix", TARGETS)
@pytest.mark.parametrize(
    ("limit", "forms"),
    [
        (0.3, ["12,288 in int4 (groups of 64)", "4,608 in int8"]),
        (0.03, ["10,752 in int8", "6,144 in int4 (groups of 64)"]),
        (0.0005, ["6,144 in int8"]),
    ],
)
def test_only_the_matrices_that_matter_get_more_bits(source, suffix, limit, forms):
    out = source.with_name(f"out.{suffix}")
    lines = limited(source, out, limit)[1].splitlines()
    assert [line[8:] for line in lines if line.startswith("weights ")] == forms
    got, wanted = run(out, FEEDS)["y"], run_onnxruntime(source, FEEDS)["y"]
    assert abs(got - wanted).max() <= limit * abs(wanted).max()


def test_a_limit_that_floats_miss_is_an_error(source):
    with pytest.raises(UsageError, match="With none quantised"):
        limited(source, source.with_name("out.xml"), 1e-6, "--fp16")


@pytest.mark.parametrize("weights", ["int8", "int4"])
def test_verify_allows_for_the_rounding(tmp_path, weights):
    source = saved(language_model(), tmp_path / "source.onnx")
    line = "convert", source, "-o", tmp_path / "out.xml", "--weights", weights, "--verify"
    assert invoke(*line)[0] == 0
