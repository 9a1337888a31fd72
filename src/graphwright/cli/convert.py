"""`graphwright convert`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click import option

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.reading import cutting_options, format_flags
from graphwright.cli.terminal import byte_count, progress_bar, say, shortened
from graphwright.graph import Fact
from graphwright.pipeline.api import Conversion, convert_with
from graphwright.pipeline.options import DEFAULT_GROUP_SIZE, WEIGHT_TYPES, ConvertOptions

_LISTED_VARIABLES = 4
_LISTED_FILES = 3
_EXAMPLES = """\b
Examples:
  graphwright convert model.onnx -o model.xml --input 'ids[batch,1..512]'
  graphwright convert saved_model -o model.onnx --input 'training->false'
  graphwright convert net.onnx -o net.xml --input 'image{u8}' --scale 255
"""


@click.command("convert", epilog=_EXAMPLES)
@click.argument("model")
@option("-o", "--out", required=True, metavar="FILE", help="OUT.xml for OpenVINO IR, or OUT.onnx.")
@cutting_options
@option("--batch", metavar="N|NAME", help="Set the batch size, or make it a dynamic dim.")
@option("--batch-axis", type=int, metavar="AXIS", help="The batch axis, if it is not axis 0.")
@option("--reshapeable", is_flag=True, help="Keep the result valid for other input shapes.")
@option("--mean", metavar="NAME[VALUES],...", help="Subtract a per-channel mean from an input.")
@option("--scale", metavar="NAME[VALUES],...", help="Divide an input per channel, after --mean.")
@option("--reverse-channels", is_flag=True, help="Swap the input's channels between RGB and BGR.")
@option(
    "--layout",
    multiple=True,
    metavar="NAME(OLD->NEW),...",
    help="Name or transpose the axes of an input or output, as in 'image(nchw->nhwc)'.",
)
@option(
    "--state",
    multiple=True,
    metavar="INPUT->OUTPUT,...",
    help="Turn an input and an output into state that is kept between runs. "
    "Patterns pair many, as in 'past.*->present.*'.",
)
@option(
    "--kv-cache",
    is_flag=True,
    help="Make a decoder's cache state, in the form that OpenVINO GenAI runs.",
)
@format_flags
@option("--fp16", is_flag=True, help="IR: store weights as f16. ONNX: compute in f16.")
@option(
    "--weights",
    type=click.Choice(WEIGHT_TYPES),
    help="Store the weights of matrix products and embeddings in fewer bits.",
)
@option(
    "--group-size",
    type=int,
    metavar="N",
    help=f"With --weights int4: how many weights share a scale. [default: {DEFAULT_GROUP_SIZE}]",
)
@option(
    "--max-error",
    type=float,
    metavar="E",
    help="With --fp16 or --weights: keep enough bits that the error is at most E.",
)
@option("--verify", is_flag=True, help="Run the result and the source, and compare them.")
@option(
    "--samples",
    multiple=True,
    metavar="FILE",
    help="An .npz file of inputs for --verify and --max-error.",
)
@option("--opset", type=int, metavar="N", help="The ONNX opset. [default: the source's, or 21]")
@option("--external-data", is_flag=True, help="Put ONNX weights in OUT.onnx.data.")
@option("--mapping", is_flag=True, help="Write OUT.mapping, which maps source tensors to IR ports.")
@option(
    "--skip",
    multiple=True,
    metavar="RULE",
    help="Disable a rewrite rule. --explain lists their names.",
)
@option(
    "--no-optimize", "optimize", flag_value=False, default=True, help="Convert without optimising."
)
@option(
    "--explain",
    is_flag=True,
    help="List the rules that fired, and the op counts before and after optimising and as written.",
)
@extension_option
@debug_option
def command(
    model: str,
    out: str,
    explain: bool,
    verify: bool,
    max_error: float | None,
    samples: tuple[str, ...],
    **keywords: Any,
) -> int:
    """Convert and optimise MODEL."""
    options, checked = ConvertOptions.from_keywords(keywords), None
    if verify or max_error is not None:
        from graphwright.verification.converting import CheckedConversion

        checked = CheckedConversion(model, Path(out), options, [*map(Path, samples)], max_error)
    elif samples:
        raise click.UsageError("--samples is for --verify and --max-error")
    with progress_bar("Converting") as progress:
        conversion = (
            checked.convert(progress)
            if checked
            else convert_with(model, Path(out), options, progress)
        )
    say("\n".join([*(explanation(conversion) if explain else ()), *summary(conversion)]))
    if not (checked and verify):
        return 0
    from graphwright.cli.verify import show

    return show(checked.verify())


def explanation(conversion: Conversion) -> Iterator[str]:
    yield from (f"rule    {n:6}  {name}" for name, n in conversion.rules_fired.most_common())
    stages = conversion.ops_before, conversion.ops_optimized, conversion.ops_after
    for stage, ops in zip(("before", "after", "written"), stages, strict=True):
        yield from (f"{stage:7} {n:6}  {kind}" for kind, n in ops.most_common())


def summary(conversion: Conversion) -> Iterator[str]:
    for side, facts in (("input ", conversion.inputs), ("output", conversion.outputs)):
        yield from (f"{side}  {name}: {shortened(fact)}" for name, fact in facts.items())
    yield from (f"state   {line}" for line in _variable_lines(conversion.variables))
    yield f"ops     {conversion.ops_before.total()} -> {conversion.ops_optimized.total()}"
    yield from (f"weights {n:,} in {form}" for form, n in conversion.weights.most_common())
    size = byte_count(sum(file.stat().st_size for file in conversion.files))
    yield f"wrote   {_file_list(conversion.files)} ({size}, {conversion.ops_after.total()} nodes)"
    yield f"needs   {conversion.needs} or newer"
    yield from (f"note    {note}" for note in conversion.notes)


def _file_list(files: Sequence[Path]) -> str:
    """Of many files, such as a checkpoint's, only the graph and the weights are named."""
    if len(files) <= _LISTED_FILES:
        return ", ".join(map(str, files))
    graph, weights, *others = files
    return f"{graph}, {weights} and {len(others)} more files"


def _variable_lines(variables: Mapping[str, Fact]) -> Iterator[str]:
    """Many variables of one type and shape, such as a decoder's caches, share a line."""
    alike: dict[str, list[str]] = {}
    for name, fact in variables.items():
        sizes = (str(dim) if isinstance(dim, int) else "?" for dim in fact.shape or ())
        kind = str(fact) if fact.shape is None else f"{fact.dtype}[{', '.join(sizes)}]"
        alike.setdefault(kind, []).append(name)
    for kind, names in alike.items():
        if len(names) > _LISTED_VARIABLES:
            names = [f"{names[0]} and {len(names) - 1} more"]
        yield from (f"{name}: {kind}" for name in names)
