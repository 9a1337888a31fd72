"""What a release offers, and what it wrote, must work in every later one."""

from pathlib import Path

import numpy as np
import pytest

import graphwright
from tests.release.surface import surface
from tests.support.runtimes import assert_same

HERE = Path(__file__).parent
WRITTEN = sorted(path for path in HERE.glob("files/*/*") if path.suffix in (".xml", ".onnx"))


def test_the_public_surface_is_the_pinned_one():
    """Add a line to surface.txt for each new promise. Never remove one."""
    assert surface() == (HERE / "surface.txt").read_text().splitlines()


@pytest.mark.parametrize("path", WRITTEN, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_that_a_release_wrote_opens_whole(path):
    """`run.npz` holds onnxruntime's results on the source of these files."""
    run = dict(np.load(path.with_name("run.npz")))
    model = graphwright.load(path)
    assert_same(graphwright.evaluate(model, {"x": run.pop("x")}), run, 5e-3)
    assert model.graph.parameters[0].declared.dims[0].symbol.label == "batch size"
    assert model.metadata == {"purpose": "a fixture"}
    assert "hidden" in model.tensors()
