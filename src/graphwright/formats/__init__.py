"""The file formats. Each is a package of its own, and imports no other format.

`importing`, `exporting` and `io` hold what they share. docs/adding-a-format.md is the guide.
"""

from __future__ import annotations

from graphwright.errors import unknown_name
from graphwright.formats import (
    caffe,
    checkpoint,
    ir,
    kaldi,
    mxnet,
    onnx,
    paddle,
    pytorch,
    tensorflow,
    tflite,
)
from graphwright.formats.format import Format, FormatOption

FORMATS: list[Format] = [  # a file belongs to the first that recognises it
    checkpoint.FORMAT,
    tflite.FORMAT,
    pytorch.FORMAT,
    paddle.FORMAT,
    kaldi.FORMAT,
    mxnet.FORMAT,
    caffe.FORMAT,
    tensorflow.FORMAT,
    ir.FORMAT,
    onnx.FORMAT,
]


def format_named(name: str) -> Format:
    """Look up a format by name, ignoring case."""
    for format_ in FORMATS:
        if format_.name.lower() == name.lower():
            return format_
    raise unknown_name("format", name, (format_.name for format_ in FORMATS))


def format_options() -> dict[str, FormatOption]:
    """The options of all formats, by name. Formats may share one."""
    return {option.name: option for format_ in FORMATS for option in format_.options}


def listed(formats: list[Format] = FORMATS, conjunction: str = "or") -> str:
    """The formats' names as a phrase for a message, such as "IR, ONNX or TensorFlow"."""
    *others, last = sorted((format_.name for format_ in formats), key=str.lower)
    return f"{', '.join(others)} {conjunction} {last}" if others else last
