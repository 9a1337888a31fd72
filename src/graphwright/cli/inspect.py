"""`graphwright inspect`."""

from __future__ import annotations

import json
from typing import Any

import click

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.reading import cutting_options, format_flags
from graphwright.cli.tables import show_table
from graphwright.cli.terminal import byte_count, say, shortened
from graphwright.dims import Dim, symbols_of
from graphwright.graph import Model
from graphwright.pipeline.api import read
from graphwright.pipeline.options import LoadOptions
from graphwright.reports.cost import Cost
from graphwright.reports.inventory import inventory, size_rules
from graphwright.reports.weights import bytes_by_type, weights_of

_SHOWN_WEIGHTS, _SHOWN_RULES = 5, 12
_LONGEST_CELL, _LONGEST_TOTAL = 100, 800  # characters of a formula


@click.command("inspect")
@click.argument("model")
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON report that lists every tensor."
)
@click.option("--graph", "as_text", is_flag=True, help="Print the graph, one node per line.")
@cutting_options
@format_flags
@extension_option
@debug_option
def command(model: str, as_json: bool, as_text: bool, **options: Any) -> None:
    """Show the inputs, outputs, ops, weights and shapes of MODEL, without optimising it."""
    if as_json and as_text:
        raise click.UsageError("--json and --graph cannot be combined")
    request = LoadOptions.from_keywords(options).request
    loaded = read(model, request.replace(everything=not request.names_places))
    if as_json:
        click.echo(json.dumps(inventory(loaded)))
    elif as_text:
        say(str(loaded))
    else:
        _show(loaded)


def _show(model: Model) -> None:
    graph, cost, weights = model.graph, Cost(model.graph), weights_of(model)
    outputs = zip(graph.output_names, graph.outputs, strict=True)
    show_table(["Input", "Type"], ((p.name, p.declared) for p in graph.parameters))
    show_table(["Output", "Type"], ((name, shortened(tensor.fact)) for name, tensor in outputs))
    rules = size_rules(model)
    show_table(["Input sizes must have", "Because of"], rules[:_SHOWN_RULES])
    if len(rules) > _SHOWN_RULES:
        say(f"These are {_SHOWN_RULES} of {len(rules)} requirements. --json lists them all.\n")
    counts = model.op_counts()
    show_table(
        ["Op", ">Count", "Multiply-adds"],
        ((kind, n, _formula(cost.by_op.get(kind, ""))) for kind, n in counts.most_common()),
    )
    show_table(
        ["Largest weights", "Type", ">Size"],
        ((name or "(no name)", w, byte_count(w.nbytes)) for name, w in weights[:_SHOWN_WEIGHTS]),
    )
    sizes = ", ".join(f"{byte_count(n)} of {t}" for t, n in bytes_by_type(weights).most_common())
    say(f"ops            {counts.total():,}")
    say(f"weights        {sum(w.size for _, w in weights):,} values{sizes and ': '}{sizes}")
    say(f"multiply-adds  {_formula(cost.total, _LONGEST_TOTAL)}")
    if unknowns := [symbol.name for symbol in symbols_of(cost.total) if symbol.derived]:
        say(f"               with data-dependent sizes: {_formula(', '.join(unknowns))}")
    if cost.uncounted:
        listed = ", ".join(f"{n} {kind}" for kind, n in cost.uncounted.most_common())
        say(f"               not counting {listed}, which are unknown ops or have unknown ranks")


def _formula(formula: Dim | str, limit: int = _LONGEST_CELL) -> str:
    if isinstance(formula, int):
        return f"{formula:,}"
    text = str(formula)
    return text if len(text) <= limit else f"{text[:limit]}…"
