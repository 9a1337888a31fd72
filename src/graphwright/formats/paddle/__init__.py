"""PaddlePaddle's inference models, as `.pdmodel` or `.json`, read without Paddle."""

from __future__ import annotations

import re
from pathlib import Path

from graphwright.formats.format import Format, FormatOption, Lazy, Match
from graphwright.formats.io.model_file import ModelFile

# A program starts with its first block, whose index is 0 and whose parent is -1.
_PROTOBUF = rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10\xff{9}\x01"
# Paddle writes the magic first. A tool that orders the keys anew may put the program there.
_JSON = r'\s*\{\s*(?:"base_code"\s*:\s*\{[^}]*"magic"\s*:\s*"pir"|"program"\s*:\s*\{\s*"regions")'


def is_json(file: ModelFile) -> bool:
    return re.match(_JSON, file.head_text) is not None


def holds_weights(file: ModelFile) -> bool:
    return file.path is not None and file.path.suffix == ".pdiparams" and file.head[:4] == bytes(4)


def _sniff(file: ModelFile) -> Match:
    is_ours = re.match(_PROTOBUF, file.head) or is_json(file) or holds_weights(file)
    return Match.YES if is_ours else Match.NO


FORMAT = Format(
    name="Paddle",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_paddle"),
    operators=Lazy(f"{__name__}.node", "OPERATORS"),
    options=(FormatOption("pdiparams", "PATH", "The file of a Paddle model's weights.", Path),),
    runtime=Lazy(f"{__name__}.runtime", "Paddle"),
    suffix=".pdmodel",
    owns_suffix=True,
    weight_files=r"\.pdiparams(?:\.info)?|\.pdparams|\.pdopt",
    folder_files=("__model__",),
    remarks="The list has the names of both `.pdmodel` and `.json` files. An op's in-place form, "
    "such as `add_`, is read too. See [Paddle](paddle.md) for what is refused.",
)
