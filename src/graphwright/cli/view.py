"""`graphwright view`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.reading import cutting_options, format_flags
from graphwright.cli.terminal import byte_count, say
from graphwright.errors import UsageError
from graphwright.formats.io.atomic_write import replacing
from graphwright.pipeline.api import load, optimize
from graphwright.reports.view.findings import read_findings
from graphwright.reports.view.layout import graphviz
from graphwright.reports.view.page import page


@click.command("view")
@click.argument("model")
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    help="The HTML file to write. [default: MODEL's name, with .html]",
)
@click.option(
    "--report",
    metavar="FILE",
    help="Colour nodes by their error in this report from verify --json.",
)
@click.option("--optimize", "optimized", is_flag=True, help="Optimise the model first.")
@cutting_options
@format_flags
@extension_option
@debug_option
def command(
    model: str, out: str | None, report: str | None, optimized: bool, **options: Any
) -> None:
    """Draw MODEL in one HTML file, which works offline."""
    source = Path(model).absolute()
    path = Path(out or f"{source.stem}.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"the output {str(path)!r} must end in .html")
    graphviz()  # fail before a long read if Graphviz is missing
    findings = read_findings(Path(report)) if report else None
    loaded = load(model, **options)
    text = page(optimize(loaded) if optimized else loaded, source.name, findings).encode()
    loaded.files.check_spared([path])
    with replacing(path) as (file,):
        file.write(text)
    say(f"wrote {path} ({byte_count(len(text))})")
