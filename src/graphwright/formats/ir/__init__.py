"""OpenVINO IR, read and written without OpenVINO."""

from __future__ import annotations

import re

from graphwright.formats.format import Format, Lazy, Match
from graphwright.formats.io.model_file import ModelFile

_NET = r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+<net[\s>]"
_ANY_XML = r"\s*<[?!\w]"


def _sniff(file: ModelFile) -> Match:
    if re.match(_NET, file.head_text, re.DOTALL):
        return Match.YES
    return Match.MAYBE if re.match(_ANY_XML, file.head_text) else Match.NO


FORMAT = Format(
    name="IR",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_ir"),
    operators=Lazy(f"{__name__}.node", "OPERATORS"),
    runtime=Lazy(f"{__name__}.runtime", "OpenVino"),
    target=Lazy(f"{__name__}.writer", "IrTarget"),
    suffix=".xml",
    weight_files=r"\.bin",
    remarks="`Parameter`, `Const` and `Result` are read too. Any other layer passes through to an "
    "IR output unchanged. The layers under *proposals* have shapes only: they can be written as "
    "IR, but neither evaluated nor written as ONNX.",
)
