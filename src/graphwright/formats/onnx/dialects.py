"""The ops that keep an ONNX op's name, inputs and attributes, and share a reader and a writer."""

from __future__ import annotations

from inspect import get_annotations

from graphwright.ops import (
    contrib,
    contrib_attention,
    contrib_quantized,
    gguf,
    integer,
    packing,
    transformers,
)
from graphwright.ops.mirror import Mirror

OPS: list[type[Mirror]] = [
    *integer.MIRRORS,
    *transformers.MIRRORS,
    *packing.MIRRORS,
    *gguf.MIRRORS,
    *contrib.MIRRORS,
    *contrib_attention.MIRRORS,
    *contrib_quantized.MIRRORS,
]


def attribute_types(kind: type[Mirror]) -> dict[str, str]:
    """The annotation of each field that is an ONNX attribute."""
    hints = {name: hint for base in kind.__mro__ for name, hint in get_annotations(base).items()}
    own = kind.fields[len(Mirror.fields) :]
    return {name: hints[name].removesuffix(" | None") for name in own}
