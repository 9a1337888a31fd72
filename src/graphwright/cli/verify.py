"""`graphwright verify`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click import option

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.reading import format_flags
from graphwright.cli.terminal import say
from graphwright.formats.runtime import Settings
from graphwright.pipeline.options import LoadOptions
from graphwright.verification.comparison import VerifyOptions
from graphwright.verification.report import Cause, Fault, Generation, Report
from graphwright.verification.verifying import verify

_SHOWN_NODES = 6
_SHOWN_INPUTS = 4
_SHOWN_RUNS = 4
_CAUSES: dict[Cause, str] = {
    "graph": "the converted graph is wrong: the evaluator also gets a wrong result from it",
    "runtime": "the runtime: the evaluator gets the right result from the converted graph",
    "rounding": "accumulated rounding error: given the same inputs, these nodes agree",
    "compression": "the compressed weights, or a fault that their error hides",
    "unknown": "unknown: the evaluator cannot run the converted graph",
}
_VERDICTS = {
    True: (0, "The models match."),
    False: (1, "The models differ."),
    None: (2, "No difference was found, but not every output could be checked."),
}
_File = click.Path(path_type=Path)


@click.command("verify")
@click.argument("source")
@click.argument("converted")
@option(
    "--inputs",
    multiple=True,
    type=_File,
    metavar="FILE",
    help="An .npz file of inputs, or of a language model's prompt. Repeat it for more runs.",
)
@option(
    "--runs",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="The number of runs on generated inputs.",
)
@option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="The random seed for generated inputs.",
)
@option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME,...",
    help="Compare only these tensors of SOURCE.",
)
@option(
    "--tolerance",
    type=float,
    metavar="E",
    help="The largest error allowed, relative to an output's largest value.",
)
@option(
    "--runtime",
    type=click.Choice(["auto", "native", "numpy"]),
    default="auto",
    help="native: each format's own runtime. numpy: graphwright's evaluator. "
    "auto (the default): native if it is available, else numpy.",
)
@option(
    "--device",
    default="CPU",
    metavar="NAME",
    help="The OpenVINO device or onnxruntime provider that runs CONVERTED.",
)
@option(
    "--precision",
    type=click.Choice(["f32", "f16", "bf16"]),
    default="f32",
    help="OpenVINO's inference precision for CONVERTED.",
)
@option(
    "--all-tensors", is_flag=True, help="Compare intermediate tensors even if the outputs match."
)
@option(
    "--reproducer",
    type=_File,
    metavar="DIR",
    help="Write the faulty subgraph, its inputs and its expected output to DIR.",
)
@format_flags
@option("--json", "as_json", is_flag=True, help="Print the report as one JSON object.")
@extension_option
@debug_option
def command(
    source: str, converted: str, device: str, precision: str, as_json: bool, **given: Any
) -> int:
    """Run SOURCE and CONVERTED on the same inputs, and find where they first differ."""
    own = {name: given.pop(name) for name in VerifyOptions.fields if name in given}
    options = VerifyOptions(settings=Settings(device, precision), **own)
    report = verify(source, converted, LoadOptions.from_keywords(given).request, options)
    if as_json:
        click.echo(json.dumps(report.as_json()))
        return _VERDICTS[report.match][0]
    return show(report, all_tensors=options.all_tensors)


def show(report: Report, *, all_tensors: bool = False) -> int:
    """Print a report, and return the exit status."""
    status, verdict = _VERDICTS[report.match]
    for title, text in _rows(report, all_tensors):
        say(f"{title:11}{text}".replace("\n", "\\n"))  # a name must not fake a report line
    say(verdict)
    return status


def _rows(report: Report, all_tensors: bool) -> Iterator[tuple[str, str]]:
    yield from zip(("source", "converted"), report.runtimes, strict=True)
    for run in report.runs[:_SHOWN_RUNS]:
        yield (
            "run",
            _truncated_list([f"{name}: {fact}" for name, fact in run.items()], _SHOWN_INPUTS),
        )
    if report.runs[_SHOWN_RUNS:]:
        yield "", f"and {len(report.runs) - _SHOWN_RUNS} more"
    if generation := report.generation:
        yield from _generation_rows(generation)
    if generation and generation.divergence_limit is not None:
        yield "tolerance", f"a mean divergence of {generation.divergence_limit:.2g} in each run"
    else:
        yield "tolerance", f"{report.tolerance:g}"
    for name, gap in report.tensors.items() if all_tensors else ():
        yield "tensor", f"{name}: {gap}"
    for name, outcome in report.outputs.items():
        yield outcome.status, f"{name}: {outcome.gap}"
    if generation and generation.first_wrong_call:
        yield "  in", generation.first_wrong_call
    if report.first_wrong:
        yield from _fault_rows(report.first_wrong)
    if report.reproducer:
        yield "wrote", ", ".join(map(str, report.reproducer))
    yield from (("note", note) for note in report.notes)


def _generation_rows(found: Generation) -> Iterator[tuple[str, str]]:
    yield "steps", f"{found.steps} through the cache, on {found.text}: {', '.join(found.runs)}"
    if found.positions:
        yield "divergence", f"mean {found.divergence:.3g}, largest {found.largest_divergence:.3g}"
        yield "top token", f"agrees at {found.agreement:.1%} of {found.positions} positions"


def _fault_rows(fault: Fault) -> Iterator[tuple[str, str]]:
    yield "first", f"{fault.tensor}: {fault.gap}"
    if fault.span:
        yield "  from", str(fault.span[-1])
        yield "  as", fault.attributes
    if earlier := [str(origin) for origin in fault.span[-2::-1]]:
        yield "  or from", _truncated_list(earlier, _SHOWN_NODES)
    yield from (("  input", f"{name}: {gap}") for name, gap in fault.inputs.items())
    yield "  cause", _CAUSES[fault.cause]


def _truncated_list(items: list[str], limit: int) -> str:
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more
