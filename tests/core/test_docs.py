import re
import runpy
from pathlib import Path

import pytest

from graphwright.formats.onnx.writer import OnnxTarget
from graphwright.passes import fuse, simplify
from graphwright.pipeline import stages

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_page_on_optimisations_lists_exactly_the_rules():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/optimizations.md").read_text(), re.MULTILINE)
    rules = [*simplify.RULES, *fuse.RULES, *OnnxTarget(opset=21).rules()]
    passes = stages.SHARE_SIZES, stages.SHARE_TIED_WEIGHTS, stages.LAYOUT
    names = {*passes, *(n for r in rules for n in (r.name, r.group))}
    assert set(re.findall("`(.*?)`", " ".join(rows))) == names


def test_the_page_on_numerics_is_current():
    script = runpy.run_path(ROOT / "scripts/list_workarounds.py")
    assert script["PAGE"].read_text() == script["page"](), "run `make generated`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_readme_lists_each_page_and_each_link_leads_somewhere(page):
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text()
    for target in re.findall(r"\]\(((?!https?:)[^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
