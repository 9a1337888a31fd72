"""`graphwright convert`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click

from graphwright.cli.main import debug_option
from graphwright.cli.terminal import byte_count, progress_bar, say
from graphwright.pipeline.api import Conversion, convert


@click.command("convert")
@click.argument("model")
@click.option("-o", "--out", required=True, metavar="FILE", help="OUT.xml for IR, or OUT.onnx.")
@click.option("--input", "inputs", multiple=True, metavar="NAMES", help="Start at these tensors.")
@click.option("--output", "outputs", multiple=True, metavar="NAMES", help="End at these tensors.")
@click.option("--fp16", is_flag=True, help="Store f32 weights as f16.")
@debug_option
def command(
    model: str, out: str, inputs: tuple[str, ...], outputs: tuple[str, ...], fp16: bool
) -> None:
    """Convert and optimise MODEL."""
    with progress_bar("Writing") as progress:
        conversion = convert(
            model,
            Path(out),
            inputs=[name for names in inputs for name in names.split(",")],
            outputs=[name for names in outputs for name in names.split(",")],
            fp16=fp16,
            progress=progress,
        )
    say("\n".join(summary(conversion)))


def summary(conversion: Conversion) -> Iterator[str]:
    for side, facts in (("input ", conversion.inputs), ("output", conversion.outputs)):
        yield from (f"{side}  {name}: {fact}" for name, fact in facts.items())
    yield f"ops     {conversion.ops_before.total()} -> {conversion.ops_after.total()}"
    size = byte_count(sum(file.stat().st_size for file in conversion.files))
    yield f"wrote   {', '.join(map(str, conversion.files))} ({size})"
    yield f"needs   {conversion.needs} or newer"
