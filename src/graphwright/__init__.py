"""A model optimiser that reads a framework's files without it, and writes OpenVINO IR or ONNX."""

from importlib import import_module
from typing import TYPE_CHECKING

from graphwright.errors import GraphwrightError
from graphwright.version import __version__

# The other names are imported lazily, so that a command starts quickly and can catch Ctrl-C.
_MODULES = {"Model": "graph", "evaluate": "evaluation", "StatefulEvaluator": "evaluation.stateful"}
_MODULES |= dict.fromkeys(["convert", "load", "optimize", "save"], "pipeline.api")

if TYPE_CHECKING:
    from graphwright.evaluation import evaluate
    from graphwright.evaluation.stateful import StatefulEvaluator
    from graphwright.graph import Model
    from graphwright.pipeline.api import convert, load, optimize, save
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'graphwright' has no attribute {name!r}")
        return getattr(import_module(f"graphwright.{_MODULES[name]}"), name)

    def __dir__():
        return __all__


__all__ = [
    "GraphwrightError",
    "Model",
    "StatefulEvaluator",
    "__version__",
    "convert",
    "evaluate",
    "load",
    "optimize",
    "save",
]
