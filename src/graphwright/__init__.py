"""A model optimiser: ONNX, TensorFlow and OpenVINO IR in, IR or ONNX out."""

from importlib import import_module
from typing import TYPE_CHECKING

from graphwright.errors import GraphwrightError
from graphwright.version import __version__

# The rest is imported on first use, so that a command starts at once and can catch Ctrl-C.
_HOMES = {"Model": "graph", "evaluate": "evaluation"}
_HOMES |= dict.fromkeys(["convert", "load", "optimize", "save"], "pipeline.api")

if TYPE_CHECKING:
    from graphwright.evaluation import evaluate
    from graphwright.graph import Model
    from graphwright.pipeline.api import convert, load, optimize, save
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'graphwright' has no attribute {name!r}")
        return getattr(import_module(f"graphwright.{_HOMES[name]}"), name)

    def __dir__():
        return __all__


__all__ = [
    "GraphwrightError",
    "Model",
    "__version__",
    "convert",
    "evaluate",
    "load",
    "optimize",
    "save",
]
