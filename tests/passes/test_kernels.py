"""OpenVINO runs each normalisation and attention in our IR as one kernel."""

import pytest

import graphwright
from tests.kv_cache.support import kernels
from tests.passes import test_layer_fusions as layers
from tests.support.rules import built


@pytest.mark.parametrize(
    ("kernel", "build", "shapes"),
    [
        ("MVN", layers.torch_norm, [layers.ROWS]),
        ("RMS", layers.rms_norm, [layers.ROWS]),
        ("Subgraph", layers.attention, [layers.HEADS] * 3),
    ],
)
def test_a_layer_keeps_its_kernel(kernel, build, shapes, tmp_path):
    graphwright.save(built(build, *shapes), tmp_path / "m.onnx")
    graphwright.convert(tmp_path / "m.onnx", tmp_path / "m.xml")
    found = kernels(tmp_path / "m.xml")
    assert found.count(kernel) == 1
    assert not {"Reduce", "Softmax", "MatMul"}.intersection(found)
