"""Telling a model's format from its content."""

from __future__ import annotations

from pathlib import Path

from graphwright.errors import GraphwrightError, InvalidModel
from graphwright.formats.request import Request
from graphwright.graph import Model


def read_model(source: Path | bytes, request: Request) -> Model:
    try:
        if (source.stat().st_size if isinstance(source, Path) else len(source)) == 0:
            raise InvalidModel("the file is empty")
        from graphwright.formats.onnx.reader import read_onnx

        return read_onnx(source, request)
    except OSError as error:
        raise GraphwrightError(f"cannot read it: {error.strerror}") from error
