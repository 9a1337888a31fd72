"""`graphwright inspect`."""

from __future__ import annotations

import json

import click

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.terminal import say
from graphwright.formats.request import Request
from graphwright.pipeline.api import read
from graphwright.reports.inventory import inventory


@click.command("inspect")
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print every tensor, as one JSON object.")
@extension_option
@debug_option
def command(model: str, as_json: bool) -> None:
    """Show the inputs, outputs, ops, weights and shapes of MODEL, without optimising it."""
    loaded = read(model, Request(everything=True))
    if as_json:
        click.echo(json.dumps(inventory(loaded)))
    else:
        say(str(loaded))
