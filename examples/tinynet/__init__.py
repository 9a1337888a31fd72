"""TinyNet, a made-up JSON format of four ops."""

import re

from graphwright.formats.format import Format, FormatOption, Lazy, Match
from graphwright.formats.io.model_file import ModelFile


def _sniff(file: ModelFile) -> Match:
    return Match.YES if re.match(r'\s*\{\s*"tinynet"', file.head_text) else Match.NO


FORMAT = Format(
    name="TinyNet",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_tinynet"),
    operators=Lazy(f"{__name__}.reader", "OPERATORS"),
    options=(FormatOption("head", "NAME", "The set of outputs of a TinyNet model."),),
)
