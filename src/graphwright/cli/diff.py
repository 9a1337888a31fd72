"""`graphwright diff`."""

from __future__ import annotations

import json
from typing import Any

import click

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.reading import cutting_options, format_flags
from graphwright.cli.tables import show_table
from graphwright.cli.terminal import byte_count, say
from graphwright.pipeline.api import load, optimize
from graphwright.reports.diff import diff

_SHOWN = 10


@click.command("diff")
@click.argument("first")
@click.argument("second")
@click.option("--optimize", "optimized", is_flag=True, help="Optimise both models first.")
@click.option("--json", "as_json", is_flag=True, help="Print every difference, as one JSON object.")
@cutting_options
@format_flags
@extension_option
@debug_option
def command(first: str, second: str, optimized: bool, as_json: bool, **options: Any) -> int:
    """Compare the structure and weights of two models. Exit with 1 if they differ.

    --input, --output and the options of a format, such as --signature, apply only to FIRST.
    """
    models = load(first, **options), load(second)
    report = diff(*(map(optimize, models) if optimized else models))
    if as_json:
        click.echo(json.dumps(report))
    elif report["same"]:
        say("The models have the same inputs, outputs, ops, weights and wiring.")
    else:
        _show(report)
    if unknown := ", ".join(report["unknown_ops"]):
        say(f"warning: some attributes of unknown ops may not be compared: {unknown}", err=True)
    return 0 if report["same"] else 1


def _show(report: dict[str, Any]) -> None:
    for title, key in ("Input", "inputs"), ("Output", "outputs"):
        rows = ([value or "absent" for value in row.values()] for row in report[key])
        show_table([title, "First", "Second"], rows)
    show_table(["Op", ">First", ">Second"], ([*row.values()] for row in report["ops"]))
    sizes = (row.values() for row in report["weight_bytes"])
    show_table(
        ["Weights", ">First", ">Second"], ([name, *map(byte_count, both)] for name, *both in sizes)
    )
    weights = (row.values() for row in report["weights"][:_SHOWN])
    show_table(
        ["Changed weight", "First", "Second", ">Largest difference"],
        ([*cells, "" if gap is None else f"{gap:.3g}"] for *cells, gap in weights),
    )
    say("\n  ".join(["Where they first differ:", *report["structure"][:_SHOWN]]))
    for what, key in ("changed weights", "weights"), ("places", "structure"):
        if len(report[key]) > _SHOWN:
            say(f"These are {_SHOWN} of {len(report[key]):,} {what}. --json lists them all.")
