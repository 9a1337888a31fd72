"""Write docs/ops.md from the readers' tables."""

import textwrap
from collections import defaultdict
from pathlib import Path

from graphwright.formats import FORMATS
from graphwright.formats.format import Format

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"
INTRODUCTION = """\
# Supported ops

These are the ops that graphwright reads. `make generated` writes this page. An op's family is the
module that reads it, under `src/graphwright/formats/FORMAT/read/`.

- An op that is not listed is an error only if an output needs it, and it cannot pass through. Cut
  it away, or add an [extension](extensions.md).
- Where a target cannot express an op or one of its attributes, the error names it.
"""


def section(format_: Format) -> str:
    families = defaultdict(list)
    operators = format_.operators.load()
    for key, module in (operators.modules or dict.fromkeys(operators.entries, "reader")).items():
        domain, _, name = key.rpartition("::")
        families[f"{module} ({domain})" if domain else module].append(name)
    rows = [
        f"| {family} | {', '.join(sorted(names, key=str.lower))} |"
        for family, names in sorted(families.items())
    ]
    title = f"## {format_.name} ({sum(map(len, families.values()))})"
    remarks = textwrap.fill(format_.remarks, 100)
    return "\n".join([title, "", remarks, "", "| Family | Ops |", "|---|---|", *rows, ""])


def page() -> str:
    formats = sorted(FORMATS, key=lambda format_: format_.name.lower())
    return "\n".join([INTRODUCTION, *(section(f) for f in formats if f.operators)])


if __name__ == "__main__":
    PAGE.write_text(page())
