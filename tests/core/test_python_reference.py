"""docs/python.md is current, and covers what a release promises."""

import re
import runpy
from pathlib import Path

import pytest

from tests.release.surface import op_classes, python_names

SCRIPT = runpy.run_path(Path(__file__).parents[2] / "scripts" / "python_reference.py")


def test_the_page_is_current():
    assert SCRIPT["PAGE"].read_text() == SCRIPT["page"](), "run `make generated`"


def test_the_page_names_the_whole_public_interface():
    text = SCRIPT["page"]()
    lines = [*python_names(), *op_classes()]
    names = {re.search(r"(\w+)(=\)|\(.*\))?$", line.replace("(...", " "))[1] for line in lines}
    names.remove("fields")  # of Record, which the ports inherit from
    assert {name for name in names if not re.search(f"`{name}[`(:]", text)} == set()


def test_a_public_member_without_a_docstring_is_an_error():
    class Editor:
        def undo(self):
            pass

    with pytest.raises(ValueError, match=r"Editor\.undo is public"):
        SCRIPT["member_line"](Editor, "undo")
