"""The `--extension` option, which every command that reads a model takes."""

from __future__ import annotations

import click

from graphwright.pipeline.plugins import load_extension, load_installed


def _load(ctx: click.Context, parameter: click.Parameter, paths: tuple[str, ...]) -> None:
    load_installed()  # first, so that a file can override an installed extension
    for path in paths:
        load_extension(path)


extension_option = click.option(
    "--extension",
    multiple=True,
    metavar="FILE",
    expose_value=False,
    callback=_load,
    help="Run this Python file first, to add ops or rules.",
)
