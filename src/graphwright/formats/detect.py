"""Telling a model's format from its content."""

from __future__ import annotations

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from graphwright.errors import GraphwrightError, InvalidModel, UsageError
from graphwright.formats.request import Request
from graphwright.formats.tensorflow.recognition import is_tensorflow
from graphwright.graph import Model

_HEAD_BYTES = 4096


def read_model(source: Path | bytes, request: Request) -> Model:
    try:
        if is_tensorflow(source):
            from graphwright.formats.tensorflow.reader import read_tensorflow

            return read_tensorflow(source, request)
        if isinstance(source, Path) and source.is_dir():
            raise InvalidModel("it is a folder with no saved_model.pb", "Name the model's file.")
        if request.tags or request.signature or request.checkpoint:
            raise UsageError("--tags, --signature and --checkpoint are for TensorFlow models")
        head = _head(source)
        if not head:
            raise InvalidModel("the file is empty")
        if _is_xml(head):
            from graphwright.formats.ir.reader import read_ir

            return read_ir(source, request)
        from graphwright.formats.onnx.reader import read_onnx

        return read_onnx(source, request)
    except OSError as error:
        raise GraphwrightError(f"cannot read it: {error.strerror}") from error


def _head(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source[:_HEAD_BYTES]
    with source.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _is_xml(head: bytes) -> bool:
    text = head.removeprefix(BOM_UTF8).lstrip()
    return head.startswith((BOM_UTF16_BE, BOM_UTF16_LE)) or text.startswith(
        (b"<?xml", b"<net", b"<!--", b"<!DOCTYPE")
    )
