"""Write docs/ops.md from the readers' tables."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from graphwright.formats.ir.node import READERS as IR
from graphwright.formats.onnx.node import READERS as ONNX
from graphwright.formats.tensorflow.node import READERS as TENSORFLOW

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"
INTRODUCTION = """\
# Supported ops

These are the ops that graphwright reads. `python scripts/list_ops.py` writes this page.

- An ONNX op that the standard defines as a function is read through that definition, listed or not.
- Any other op is carried through to a file of its own format. For another format it is an error,
  unless you cut it away or add an [extension](extensions.md).
- Where a target cannot express an op or one of its attributes, the error names it.
"""


def section(title: str, readers: Iterable[tuple[str, object]]) -> str:
    families = defaultdict(list)
    for name, reader in readers:
        if reader.__module__.startswith("graphwright."):  # and not an extension
            families[reader.__module__.rpartition(".")[2].replace("_", " ")].append(name)
    rows = [
        f"| {family} | {', '.join(sorted(names, key=str.lower))} |"
        for family, names in sorted(families.items())
    ]
    count = sum(map(len, families.values()))
    return "\n".join([f"## {title} ({count})", "", "| Family | Ops |", "|---|---|", *rows, ""])


def page() -> str:
    domains = defaultdict(list)
    for (domain, name), reader in ONNX.complete().items():
        if reader.__module__.startswith("graphwright."):
            domains[f"ONNX, {domain}" if domain else "ONNX"].append((name, reader))
    sections = [section(title, readers) for title, readers in sorted(domains.items())]
    sections.append(section("TensorFlow", TENSORFLOW.complete().items()))
    sections.append(section("OpenVINO IR", IR.complete().values()))
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page())
