"""Write the tables of workarounds in docs/numerics.md. The rest of that page is written by hand."""

import re
from pathlib import Path

from graphwright.formats import FORMATS
from graphwright.formats.exporting.workarounds import Workaround

PAGE = Path(__file__).parents[1] / "docs" / "numerics.md"


def releases(found: Workaround) -> str:
    bounds = ("from", found.since), ("before", found.fixed_in)
    return ", ".join(f"{word} {release}" for word, release in bounds if release) or "all"


def table(workarounds: list[Workaround]) -> str:
    rows = [("Name", "The runtime", "What is written instead", "When", "Releases"), ("---",) * 5]
    rows += [(f"`{w.name}`", w.fault, w.remedy, w.when, releases(w)) for w in workarounds]
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "".join(f"| {line} |\n" for line in lines) if workarounds else "None is needed.\n"


def page() -> str:
    text = PAGE.read_text()
    for format_ in FORMATS:
        if format_.target:
            start = f"<!-- `make generated` writes the workarounds for {format_.name} here. -->\n"
            before, after = text.split(start)
            rest = re.sub(r"\A(.+\n)*", "", after.lstrip("\n"))
            text = f"{before}{start}\n{table(format_.target.load().workarounds.complete())}{rest}"
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
