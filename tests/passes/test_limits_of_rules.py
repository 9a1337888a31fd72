"""Models just beyond the cases that a rule or workaround was first written for."""

import numpy as np
import pytest

import graphwright
from tests.support.models import onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround

MOST = 2**63 - 1


@pytest.mark.parametrize(
    "nodes",
    [
        "e = Neg(end) y = Slice(x, last, e, zero, last)",
        "e = Clip(end, , six) y = Slice(x, zero, e)",
        "e = ReduceMax(end) y = Slice(x, zero, e)",
        "c = Equal(end, last) e = Where(c, zero, end) y = Slice(x, zero, e)",
    ],
)
def test_a_fed_bound_is_clamped_before_the_ops_on_its_way(nodes):
    weights = {"zero": np.int64([0]), "last": np.int64([-1]), "six": np.int64(6)}
    source = onnx_model(f"(float[8] x, int64[1] end) => (y) {{ {nodes} }}", **weights)
    feeds = [{"x": np.arange(8, dtype=np.float32), "end": np.int64([end])} for end in (MOST, 3)]
    check_workaround("fed-bound", source, *feeds)


@pytest.mark.parametrize(
    "nodes",
    [
        "d = Sub(one, x) s = Add(d, epsilons) y = Log(s)",
        "d = Conv(x, minus, one) s = Add(d, epsilon) y = Log(s)",
    ],
)
def test_an_epsilon_is_not_merged_into_an_offset(nodes):
    values = {"one": [1], "minus": [[[-1]]], "epsilon": 1e-8, "epsilons": [1e-8, 1e-9]}
    weights = {name: np.float32(value) for name, value in values.items()}
    source = onnx_model(f"(float[1,1,2] x) => (y) {{ {nodes} }}", **weights)
    check_workaround("merged-constants", source, {"x": np.float32([[[1, 0.5]]])})


@pytest.mark.parametrize(
    ("name", "reduction"),
    [
        ("integer-reduction-over-channels", "ReduceSum"),
        ("integer-reduction-over-channels", "ReduceMax"),
        ("wide-integer-product", "ReduceProd"),
    ],
)
def test_arithmetic_after_an_integer_reduction_is_exact(name, reduction):
    nodes = f"n = Cast<to=6>(x) r = {reduction}(n, axes) y = Add(r, large)"
    weights = {"axes": np.int64([1]), "large": np.int32(2**24 + 2)}
    source = onnx_model(f"(bool[2,3] x) => (y) {{ {nodes} }}", **weights)
    check_workaround(name, source, {"x": np.ones((2, 3), bool)})


@pytest.mark.parametrize(
    "nodes",
    [
        'y = Einsum<equation="i->">(x)',
        "c = Less(x, zero) y = Where(c, x, most)",
        "m = Max(x, wide) y = Cast<to=1>(m)",
    ],
)
def test_integers_that_openvino_changes_are_warned_of(nodes, tmp_path):
    weights = {"zero": np.int64(0), "most": np.int64(MOST), "wide": np.int64(2**40)}
    source, path = onnx_model(f"(int64[n] x) => (y) {{ {nodes} }}", **weights), tmp_path / "m.xml"
    assert any("OpenVINO computes" in note for note in graphwright.convert(source, path).notes)
    feeds = {"x": np.int64([2**24 + 1, 2])}
    assert (openvino_runner(path)(feeds)["y"] != run_onnxruntime(source, feeds)["y"]).any()


@pytest.mark.parametrize("suffix", [".xml", ".onnx"])
def test_fp16_keeps_a_table_of_ids(suffix, tmp_path):
    ids = np.arange(4000, 4100, dtype=np.float32)
    source = onnx_model("(int64[n] x) => (y) { y = Gather(ids, x) }", ids=ids)
    path, feeds = tmp_path / f"m{suffix}", {"x": np.int64([1, 3, 5])}
    graphwright.convert(source, path, fp16=True)
    got = openvino_runner(path)(feeds) if suffix == ".xml" else run_onnxruntime(path, feeds)
    assert_same(got, run_onnxruntime(source, feeds), tolerance=0)


@pytest.mark.parametrize(("size", "is_folded"), [(3, True), (8001, False)])
def test_the_window_of_an_lrn_counts_against_the_fold_budget(size, is_folded):
    nodes = f"c = Expand(half, shape) n = LRN<size={size}>(c) y = Add(x, n)"
    weights = {"half": np.float32(0.5), "shape": np.int64([1, 100, 1, 1])}
    model = graphwright.load(onnx_model(f"(float[1] x) => (y) {{ {nodes} }}", **weights))
    assert ("LRN" not in graphwright.optimize(model).op_counts()) == is_folded


@pytest.mark.parametrize(("divisor", "is_warned"), [(0.1, True), (0.5, False)])
def test_a_float_remainder_is_warned_of(divisor, is_warned, tmp_path):
    source = onnx_model("(float[n] x) => (y) { y = Mod<fmod=1>(x, k) }", k=np.float32(divisor))
    done = graphwright.convert(source, tmp_path / "out.xml")
    assert ("float-remainder" in done.rules_fired, bool(done.notes)) == (is_warned, is_warned)
