"""A model optimiser: ONNX, TensorFlow and OpenVINO IR in, IR or ONNX out."""

from graphwright.errors import GraphwrightError
from graphwright.evaluation import evaluate
from graphwright.graph import Model
from graphwright.pipeline.api import convert, load, optimize, save
from graphwright.version import __version__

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
