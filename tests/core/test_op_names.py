"""Two ops never print alike."""

from collections import Counter
from importlib import import_module
from pkgutil import walk_packages

import graphwright
from graphwright import ops
from graphwright.edit import Editor, first_difference
from graphwright.graph import Op
from tests.support.models import onnx_model


def test_no_two_ops_have_one_name():
    modules = [import_module(m.name) for m in walk_packages(ops.__path__, "graphwright.ops.")]
    kinds = {
        kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Op) and not kind.__name__.startswith("_")
    }
    names = Counter((kind.dialect, kind.__name__) for kind in kinds)
    assert names["", "Gelu"] == names["microsoft", "Gelu"] == 1
    assert [name for name, count in names.items() if count > 1] == []
    assert not [
        name for dialect, name in names if dialect == "support" and name != "CheckedComposite"
    ]


def test_ops_of_one_name_are_told_apart_by_their_dialects():
    first, second, refused = (
        graphwright.load(onnx_model(f"(float[2] x) => (y) {{ y = {op}(x) }}"))
        for op in ("com.microsoft.Gelu", "Gelu", "Gelu<odd=1>")
    )
    assert "microsoft.Gelu in the first, but Gelu in the second" in first_difference(first, second)
    assert list(refused.op_counts()) == ["ONNX.Gelu"]
    assert len(Editor(first).nodes("Gelu")) == len(Editor(first).nodes("microsoft.Gelu")) == 1
