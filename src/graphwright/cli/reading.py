"""The options that say which part of a file is the model. They are keywords of `load`."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from click import option

from graphwright.formats import format_options

Command: TypeAlias = Callable[..., Any]


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


cutting_options = _together(
    option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME[DIMS]{TYPE}->VALUE,...",
        help="Start at these tensors; set their shapes and types, or freeze them.",
    ),
    option("--output", "outputs", multiple=True, metavar="NAME,...", help="End at these tensors."),
)

format_flags = _together(
    *(
        option(own.flag, own.name, multiple=own.multiple, metavar=own.metavar, help=own.help)
        for own in format_options().values()
    )
)
