"""The interpreter: any model, in NumPy."""

from graphwright.evaluation.interpreter import evaluate

__all__ = ["evaluate"]
