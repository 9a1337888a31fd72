"""`graphwright run`."""

from __future__ import annotations

from pathlib import Path

import click
import numpy as np

from graphwright.cli.extend import extension_option
from graphwright.cli.main import debug_option
from graphwright.cli.terminal import say
from graphwright.evaluation import evaluate
from graphwright.evaluation.archives import flattened, read_arrays, write_arrays
from graphwright.formats.importing.request import Request
from graphwright.formats.io.atomic_write import replacing
from graphwright.graph import Fact
from graphwright.pipeline.api import read

_SHOWN_VALUES = 24


@click.command("run")
@click.argument("model")
@click.option("--inputs", metavar="FILE", help="An .npz file with an array for each input.")
@click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="Compute this tensor instead of the model's outputs. Repeat it for more.",
)
@click.option("-o", "--out", metavar="FILE", help="Save the results in an .npz file.")
@extension_option
@debug_option
def command(model: str, inputs: str | None, outputs: tuple[str, ...], out: str | None) -> None:
    """Evaluate MODEL in NumPy, without optimising it."""
    arrays = read_arrays(Path(inputs)) if inputs else {}
    loaded = read(model, Request(everything=bool(outputs)))
    results = evaluate(loaded, arrays, outputs or None)
    if out:
        if inputs:
            loaded.files.add(Path(inputs))
        loaded.files.check_spared([Path(out)])
        with replacing(Path(out)) as (file,):
            write_arrays(file, results)
    for name, array in flattened(results).items():
        say(f"{name}: {Fact.of(array)}")
        if not out:
            say(np.array2string(array, threshold=_SHOWN_VALUES, edgeitems=2))
