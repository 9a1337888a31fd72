"""PyTorch's `.pt2` files, from `torch.export.save`, read without torch."""

from __future__ import annotations

import re

from graphwright.formats.format import Format, Lazy, Match
from graphwright.formats.io.model_file import ModelFile

# The name of a zip archive's first member starts at byte 30.
_ARCHIVE = rb"PK\x03\x04.{26}[^\0]*?(?:/data/weights/|/models/\w+\.json|/archive_format)"


def _sniff(file: ModelFile) -> Match:
    is_named_so = file.path is not None and file.path.suffix == ".pt2"
    is_archive = re.match(rb"PK\x03\x04" if is_named_so else _ARCHIVE, file.head, re.DOTALL)
    return Match.YES if is_archive else Match.NO


FORMAT = Format(
    name="PyTorch",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_pytorch"),
    operators=Lazy(f"{__name__}.node", "OPERATORS"),
    runtime=Lazy(f"{__name__}.runtime", "Torch"),
    suffix=".pt2",
    remarks="Ops are in the `aten` namespace unless another is given. The in-place and `out=` "
    "forms of each are read too. See [PyTorch](pytorch.md) for the arguments that are refused.",
)
