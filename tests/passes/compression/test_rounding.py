"""`--weights`: how well the levels fit, and what computing them costs."""

import tracemalloc

import numpy as np
import onnx
import pytest

import graphwright
from graphwright.graph import DType
from graphwright.graph.recipes import Computed
from graphwright.graph.weights import ArrayWeight, pack, unpack
from graphwright.passes.compression import blocks, plan
from graphwright.passes.compression.blocks import read_rows
from graphwright.passes.compression.matrices import Matrix
from graphwright.passes.compression.quantization import Grids, Quantization
from graphwright.passes.compression.survey import survey
from tests.checking import unchecked
from tests.support.compressed import (
    IDS,
    TARGETS,
    dense,
    error_of,
    language_model,
    learned,
    rounded,
)
from tests.support.models import onnx_model


def test_the_search_beats_plain_rounding(tmp_path):
    matrix = learned(256, 64)
    groups = matrix.reshape(4, 64, 64)
    low, high = groups.min(1, keepdims=True), groups.max(1, keepdims=True)
    scale = (high - low) / 15
    zero = np.rint(-low / scale)
    plain = (np.clip(np.rint(groups / scale) + zero, 0, 15) - zero) * scale
    ours = rounded(matrix, tmp_path / "m.xml", weights="int4", group_size=64)
    assert np.square(ours - matrix).sum() < 0.93 * np.square(plain - groups).sum()


def test_weights_that_meet_large_features_are_rounded_best(tmp_path, monkeypatch):
    table = learned(320, 128)
    table[:, ::64] *= 30
    source = language_model(table=table, head=learned(128, 320), up=learned(128, 384) / 2)

    def error():
        graphwright.convert(source, tmp_path / "m.xml", weights="int4", group_size=64)
        return error_of(tmp_path / "m.xml", source, IDS)

    probed = error()
    monkeypatch.setattr(plan, "probe_importance", lambda *_: {})
    assert probed < 0.9 * error()


def quantized(array, by_rows, group):
    matrix = Matrix(ArrayWeight(array), by_rows)
    return Quantization(matrix, survey(matrix), group, None, Grids())


@pytest.mark.parametrize("group", [None, 32])
@pytest.mark.parametrize("source_by_rows", [False, True])
@pytest.mark.parametrize("by_rows", [False, True])
def test_blocks_agree_with_elements_in_every_layout(group, source_by_rows, by_rows):
    stack = learned(2, 611, 480)  # more than a block, and an odd number of channels
    source = stack if source_by_rows else stack.swapaxes(1, 2).copy()
    parts = quantized(source, source_by_rows, group).parts(by_rows=by_rows)
    for part in parts:
        whole = part.array().ravel()
        assert b"".join(part.blocks()) == pack(whole, part.dtype).tobytes()
        assert part.elements(1001, 1203).tobytes() == whole[1001:1203].tobytes()
    arrays = (part.array().astype(np.float32) for part in parts)
    levels, scales, zeros = (x if by_rows else x.swapaxes(1, 2) for x in arrays)
    steps = levels.reshape(*scales.shape, -1) - zeros[..., None]
    errors = (steps * scales[..., None]).reshape(stack.shape) - stack
    assert errors.std() < (0.085 if group else 0.008) * stack.std()


@pytest.mark.parametrize("suffix", TARGETS)
@pytest.mark.parametrize("fp16", [False, True])
def test_each_matrix_is_searched_once(tmp_path, monkeypatch, suffix, fp16):
    searched, search = [], Quantization.search
    monkeypatch.setattr(Quantization, "search", lambda self: searched.append(self) or search(self))
    table = learned(1100, 128)
    model = language_model(table=table, head=table.T)
    model.graph.output[0].type.tensor_type.shape.dim[2].dim_value = 1100
    with unchecked():
        graphwright.convert(
            model, tmp_path / f"m.{suffix}", weights="int4", group_size=16, fp16=fp16
        )
    assert len(searched) == len(set(searched)) == 3


def test_parts_are_compared_without_computing_them(monkeypatch):
    monkeypatch.delattr(Quantization, "search")
    stored, other = (quantized(learned(64, 64, seed=seed), True, 16) for seed in (0, 1))
    first, again, others = (x.parts(by_rows=True) for x in (stored, stored, other))
    assert len({*first, *again, *others}) == 6
    assert first.levels.reshaped((64, 4, 16)) == again.levels.reshaped((64, 4, 16)) != first.levels


def test_the_file_does_not_depend_on_the_number_of_cores(tmp_path, monkeypatch):
    source, contents = dense(learned(1024, 700)), set()
    for cores in (1, 3):
        monkeypatch.setattr(blocks, "_core_count", lambda cores=cores: cores)
        graphwright.convert(source, tmp_path / "m.xml", weights="int4")
        contents.add((tmp_path / "m.bin").read_bytes())
    assert len(contents) == 1


def test_a_matrix_is_never_whole_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_core_count", lambda: 2)
    matrix = np.tile(learned(64, 2048), (128, 1))
    onnx.save(dense(matrix), tmp_path / "m.onnx")
    tracemalloc.start()
    try:
        with unchecked():
            graphwright.convert(tmp_path / "m.onnx", tmp_path / "m.xml", weights="int4")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < matrix.nbytes / 2


@pytest.mark.parametrize("count", [0, 1, 6, 7])
def test_four_bit_values_are_packed_low_half_first(count):
    values = np.array([-8, 7, -1, 0, 3, -3, 5][:count]).astype(DType.i4.numpy)
    data = pack(values, DType.i4)
    assert (
        data.tobytes() == bytes([0x78, 0x0F, 0xD3, 0x05] if count > 1 else [0x08])[: -(-count // 2)]
    )
    assert unpack(data, DType.i4, count).tolist() == values.tolist()


def test_a_wide_matrix_is_read_by_columns(tmp_path):
    matrix = learned(16, 20000)
    got = rounded(matrix, tmp_path / "m.xml", weights="int8")
    assert abs(got - matrix).max() < 0.01


@pytest.mark.parametrize("transposed", [False, True])
def test_a_computed_stack_is_not_computed_again_for_each_matrix(transposed):
    values, calls = learned(5, 6, 4), []

    def compute():
        calls.append(1)
        return values

    stack = Computed(DType.f32, values.shape, compute, "stack")
    wanted = (values.swapaxes(1, 2) if transposed else values).reshape(-1, 6 if transposed else 4)
    blocks = dict(read_rows(stack, range(3, 19), transposed=transposed, size=12))
    assert len(calls) == 1
    assert sum(map(len, blocks.values())) == 16
    assert all((block == wanted[at : at + len(block)]).all() for at, block in blocks.items())


def test_activations_whose_squares_vanish_do_not_spoil_the_probe(tmp_path):
    text = """(int64[b, n] ids) => (float[b, n, 64] y) {
        rows = Gather(table, ids)
        faint = Mul(rows, gains)
        active = Relu(faint)
        y = MatMul(active, w)
    }"""
    gains = np.linspace(1e-22, 2e-22, 64, dtype=np.float32)
    source = onnx_model(text, table=learned(320, 64), gains=gains, w=learned(64, 64))
    assert graphwright.convert(source, tmp_path / "m.xml", weights="int8").weights
    assert error_of(tmp_path / "m.xml", source, IDS) < 0.015
