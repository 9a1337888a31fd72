"""`--weights`: what is written, and how the runtimes run it."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest

import graphwright
from graphwright.errors import UsageError
from tests.support.compressed import (
    IDS,
    TARGETS,
    dense,
    error_of,
    language_model,
    learned,
    run,
    weight_bytes,
)
from tests.support.models import floats, ints, onnx_model
from tests.support.quantized import codes, scales
from tests.support.runtimes import openvino_core

ERRORS = {"int8": 0.02, "int4": 0.2}
TABLE, LAYERS = 320 * 128, 2 * 128 * 384

both_targets = pytest.mark.parametrize("suffix", TARGETS)
both_types = pytest.mark.parametrize("weights", ERRORS)


@both_targets
@both_types
@pytest.mark.parametrize("fp16", [False, True])
def test_a_tied_table_is_stored_once_in_8_bits(tmp_path, suffix, weights, fp16):
    source, path = language_model(), tmp_path / f"m.{suffix}"
    conversion = graphwright.convert(source, path, weights=weights, fp16=fp16)
    if weights == "int8":
        counts, levels = {"int8": TABLE + LAYERS}, TABLE + LAYERS
    else:
        counts, levels = {"int8": TABLE, "int4 (groups of 128)": LAYERS}, TABLE + LAYERS // 2
    assert conversion.weights == counts
    assert levels < weight_bytes(path) < levels * 1.06
    assert ERRORS[weights] / 20 < error_of(path, source, IDS) < ERRORS[weights]


@pytest.mark.parametrize(("weights", "levels"), [("int8", "u8"), ("int4", "u4")])
@pytest.mark.parametrize("fp16", [False, True])
def test_openvino_computes_from_the_levels(tmp_path, weights, levels, fp16):
    source = language_model(head=learned(128, 320, seed=1))
    graphwright.convert(source, tmp_path / "m.xml", weights=weights, fp16=fp16)
    compiled = openvino_core().compile_model(tmp_path / "m.xml", "CPU")
    kernels = [
        (kind, node.input(int(kind != "Gather")).get_element_type().get_type_name())
        for node in compiled.get_runtime_model().get_ordered_ops()
        if (kind := node.get_rt_info()["layerType"].astype(str))
        in ("Gather", "FullyConnected", "MatMul")
    ]
    products = [("FullyConnected", name) for name in (levels, levels, "u8")]
    assert kernels == [("Gather", "u8"), *products]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_an_index_outside_a_table_of_ir_still_gives_zeros(tmp_path, dtype):
    source, path = tmp_path / "source.xml", tmp_path / "m.xml"
    text = "(int64[n] ids) => (float[n, 128] y) { rows = Gather(table, ids) y = Cast<to=1>(rows) }"
    graphwright.convert(onnx_model(text, table=learned(16, 128).astype(dtype)), source)
    conversion = graphwright.convert(source, path, weights="int8")
    assert conversion.weights == {"int8": 16 * 128}
    compiled = openvino_core().compile_model(path, "CPU")
    compiled({"ids": ints(1, 2, 3, 4, 5)})  # this leaves rows in the output's memory
    feeds = {"ids": ints(15, 16, -16, -17, 1000)}
    got = compiled(feeds)["y"]
    assert not got[[1, 3, 4]].any()
    np.testing.assert_allclose(got, run(source, feeds)["y"], atol=0.01)


def optimised_by_onnxruntime(path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(path.with_name("optimised.onnx"))
    options.log_severity_level = 3
    ort.InferenceSession(path, options)
    return [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]


@pytest.mark.parametrize(("weights", "opset"), [("int8", 13), ("int4", 21)])
def test_onnxruntime_computes_from_the_levels(tmp_path, weights, opset):
    path = tmp_path / "m.onnx"
    conversion = graphwright.convert(language_model(opset=11), path, weights=weights)
    onnx.checker.check_model(path, full_check=True)
    assert conversion.needs.endswith(f"opset {opset}")
    assert conversion.ops_after["DequantizeLinear"] == 3
    kinds = optimised_by_onnxruntime(path)
    assert kinds.count("MatMulNBits") == 3
    assert "DequantizeLinear" not in kinds


PERCEPTRON = """(float[64, n] x) => (float[n, 48] y) {
    first = Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0> (x, w1, c1)
    active = Tanh(first)
    second = Gemm(active, w2, c2)
    rectified = Relu(second)
    y = Gemm(rectified, w3)
}"""


@both_targets
@both_types
def test_gemm_in_every_layout(tmp_path, suffix, weights):
    matrices = {"w1": learned(96, 64), "w2": learned(96, 40), "w3": learned(40, 48)}
    source = onnx_model(PERCEPTRON, c1=learned(96), c2=learned(40), **matrices)
    path = tmp_path / f"m.{suffix}"
    counts = graphwright.convert(source, path, weights=weights).weights
    assert error_of(path, source, {"x": floats(64, 5)}) < ERRORS[weights]
    if weights == "int4":
        assert counts == {"int4 (groups of 64)": 6144, "int4 (groups of 32)": 3840, "int8": 1920}
    if suffix == "onnx":  # the first operand of the first product is transposed
        assert optimised_by_onnxruntime(path).count("MatMulNBits") >= 2


@both_targets
@pytest.mark.parametrize(
    ("depth", "group_size", "form"),
    [
        (96, 64, "int4 (groups of 32)"),
        (1024, 512, "int4 (groups of 512)"),
        (40, 8, "int4 (groups of 8)"),
        (80, 64, "int4 (groups of 16)"),
        (64, 64, "int4 (groups of 64)"),
        (72, None, "int8"),
        (33, None, "int8"),
    ],
)
def test_a_width_that_the_group_does_not_divide(tmp_path, suffix, depth, group_size, form):
    source, path = dense(learned(depth, 35)), tmp_path / f"m.{suffix}"
    conversion = graphwright.convert(source, path, weights="int4", group_size=group_size)
    assert conversion.weights == {form: depth * 35}
    assert error_of(path, source, {"x": floats(3, depth)}) < 0.12


STACKS = """(float[3, n, 64] x) => (float[3, n, 5, 8] y) {
    first = MatMul(x, w1)
    swapped = Transpose <perm = [0, 2, 1]> (w2)
    second = MatMul(first, swapped)
    y = Einsum <equation = "bnk,hkd->bnhd"> (second, w3)
}"""


@both_targets
@both_types
def test_stacks_of_matrices_and_einsum(tmp_path, suffix, weights):
    matrices = {"w1": learned(3, 64, 96), "w2": learned(3, 128, 96), "w3": learned(5, 128, 8)}
    source, path = onnx_model(STACKS, **matrices), tmp_path / f"m.{suffix}"
    conversion = graphwright.convert(source, path, weights=weights)
    assert conversion.weights.total() == sum(matrix.size for matrix in matrices.values())
    assert error_of(path, source, {"x": floats(3, 4, 64)}) < ERRORS[weights]


@both_targets
@both_types
@pytest.mark.parametrize("opset", [13, 21])
def test_models_that_store_or_compute_in_16_bits(tmp_path, suffix, weights, opset):
    text = """(float16[n, 64] x, float[n, 64] z) => (float16[n, 48] y, float[n, 48] u) {
        y = MatMul(x, half)
        wide = Cast <to = 1> (brain)
        u = MatMul(z, wide)
    }"""
    half, brain = (learned(64, 48).astype(dtype) for dtype in (np.float16, ml_dtypes.bfloat16))
    source, path = onnx_model(text, opset, half=half, brain=brain), tmp_path / f"m.{suffix}"
    assert graphwright.convert(source, path, weights=weights).weights.total() == 2 * half.size
    feeds = {"x": floats(3, 64).astype(np.float16), "z": floats(3, 64)}
    assert error_of(path, source, feeds) < ERRORS[weights]


BODIES = """(float[n, 64] x, bool c, int64 count) => (float[n, 64] y) {
    wide = Cast <to = 1> (half)
    chosen = If(c) <
        then_branch = then () => (float[n, 64] a) { a = MatMul(x, shared) },
        else_branch = otherwise () => (float[n, 64] b) { b = MatMul(x, wide) }
    >
    y = Loop(count, , chosen) <
        body = step (int64 i, bool going, float[n, 64] h) => (bool on, float[n, 64] next) {
            on = Identity(going)
            mixed = MatMul(h, shared)
            next = MatMul(mixed, wide)
        }
    >
}"""


@both_targets
@both_types
def test_weights_in_branches_and_loops_are_stored_once(tmp_path, suffix, weights):
    half, shared = learned(64, 64, seed=1).astype(np.float16), learned(64, 64)
    source, path = onnx_model(BODIES, half=half, shared=shared), tmp_path / f"m.{suffix}"
    assert graphwright.convert(source, path, weights=weights).weights.total() == 2 * 4096
    assert weight_bytes(path) < 2 * 4096 * 1.3
    for condition in (True, False):
        feeds = {"x": floats(3, 64), "c": np.array(condition), "count": ints(2).reshape(())}
        assert error_of(path, source, feeds) < ERRORS[weights] * 1.5


@both_targets
def test_save_and_no_optimize_compress_too(tmp_path, suffix, recwarn):
    model, path = graphwright.load(language_model()), tmp_path / f"m.{suffix}"
    before = str(model)
    graphwright.save(model, path, weights="int4", group_size=32)
    assert str(model) == before
    assert weight_bytes(path) < TABLE + LAYERS
    graphwright.convert(language_model(), path, weights="int4", optimize=False)
    assert weight_bytes(path) < TABLE + LAYERS
    assert error_of(path, language_model(), IDS) < ERRORS["int4"]


@both_targets
@pytest.mark.parametrize("first", TARGETS)
def test_quantised_weights_are_not_rounded_again(tmp_path, suffix, first):
    once, twice = tmp_path / f"once.{first}", tmp_path / f"twice.{suffix}"
    graphwright.convert(language_model(), once, weights="int8")
    conversion = graphwright.convert(once, twice, weights="int4")
    assert not conversion.weights
    assert any("--weights found no" in note for note in conversion.notes)
    assert error_of(twice, language_model(), IDS) < ERRORS["int8"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "int2"}, "must be int8 or int4"),
        ({"group_size": 32}, "is for --weights int4"),
        ({"weights": "int8", "group_size": 32}, "is for --weights int4"),
        ({"weights": "int4", "group_size": 0}, "a power of two"),
        ({"weights": "int4", "group_size": 48}, "a power of two"),
        ({"weights": "int4", "opset": 17}, "needs opset 21"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        graphwright.convert(language_model(), tmp_path / "m.onnx", **options)


def test_openvino_is_kept_from_misreading_a_source_with_groups_of_48(tmp_path):
    text = """(float[n, 96] x) => (float[n, 64] y) {
        w = DequantizeLinear <axis = 0, block_size = 48> (q, s, z)
        y = MatMul(x, w)
    }"""
    levels, zeros = codes(ml_dtypes.uint4, 96, 64), codes(ml_dtypes.uint4, 2, 64)
    source = onnx_model(text, q=levels, s=scales(2, 64), z=zeros)
    graphwright.convert(source, tmp_path / "m.xml")
    assert error_of(tmp_path / "m.xml", source, {"x": floats(3, 96)}) < 1e-5


@pytest.mark.parametrize("is_captured", [False, True])
@pytest.mark.parametrize(
    ("dtype", "attributes", "grid"),
    [(np.uint8, "", ()), (np.int8, "", (64,)), (ml_dtypes.uint4, ", block_size = 32", (64, 2))],
)
def test_onnxruntime_loads_a_source_that_dequantises_in_a_branch(
    tmp_path, is_captured, dtype, attributes, grid
):
    text = f"""(float[n, 64] x, bool c) => (float[n, 64] y) {{
        y = If(c) <
            then_branch = then () => (float[n, 64] a) {{
                w = DequantizeLinear <axis = {int(len(grid) < 2)}{attributes}> (q, s, z)
                a = MatMul(x, w)
            }},
            else_branch = otherwise () => (float[n, 64] b) {{ b = Neg(x) }}
        >
    }}"""
    shape, path = grid[::-1], tmp_path / "m.onnx"
    source = onnx_model(text, q=codes(dtype, 64, 64), s=scales(*shape), z=codes(dtype, *shape))
    if not is_captured:
        source.graph.node[0].attribute[0].g.initializer.extend(source.graph.initializer)
        del source.graph.initializer[:]
    conversion = graphwright.convert(source, path)
    assert any("quantises the activations" in note for note in conversion.notes)
    onnx.checker.check_model(path, full_check=True)
    assert error_of(path, source, {"x": floats(3, 64), "c": np.array(True)}) < 1e-5
    optimised_by_onnxruntime(path)
    assert b"MatMulNBits" in path.with_name("optimised.onnx").read_bytes()


@both_targets
def test_the_scales_of_features_are_not_rounded_with_the_weights(tmp_path, suffix, recwarn):
    text = "(float[n, 64] x) => (float[n, 48] y) { unit = Div(x, spread)\ny = MatMul(unit, w) }"
    spread, path = np.exp(1.5 * floats(64)), tmp_path / f"m.{suffix}"
    source, feeds = (
        onnx_model(text, spread=spread, w=learned(64, 48)),
        {"x": floats(9, 64) * spread},
    )
    assert "fold-feature-scales" in graphwright.convert(source, path).rules_fired
    assert error_of(path, source, feeds) < 1e-5
    assert graphwright.convert(source, path, weights="int8").weights
    assert error_of(path, source, feeds) < 0.01
    for target in (None, "ir" if suffix == "xml" else "onnx"):
        optimised = graphwright.optimize(graphwright.load(source), target)
        graphwright.save(optimised, path, weights="int8")
        assert error_of(path, source, feeds) < 0.01
