"""Importing optional dependencies, and reporting what they raise."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from graphwright.errors import GraphwrightError

_EXTRAS = {"ai_edge_litert": "tflite", "huggingface_hub": "hub", "pygraphviz": "view"}


def install_hint(module: str) -> str:
    """An extra that is not listed is named after its module."""
    return f'Install it with: pip install "graphwright[{_EXTRAS.get(module, module)}]"'


def import_extra(module: str, purpose: str, extra: str | None = None) -> Any:
    """Import an optional module, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == module
        state = "is not installed" if is_absent else f"cannot be imported ({error})"
        raise GraphwrightError(
            f"{purpose} needs {module}, which {state}", install_hint(extra or module)
        ) from error


def import_openvino(purpose: str) -> Any:
    """Import OpenVINO without its optional converter, whose import sends telemetry."""
    converter = "openvino.tools.ovc"
    if converter in sys.modules:
        return import_extra("openvino", purpose)
    sys.modules[converter] = None  # type: ignore[assignment]
    try:
        return import_extra("openvino", purpose)
    finally:
        del sys.modules[converter]


@contextmanager
def reported_as(report: Callable[[Exception], GraphwrightError]) -> Iterator[None]:
    """Turn what a library raises into an error of ours. Lack of memory is not the model's fault."""
    try:
        yield
    except (GraphwrightError, MemoryError):
        raise
    except Exception as error:  # their exceptions have no common base class
        raise report(error) from error
