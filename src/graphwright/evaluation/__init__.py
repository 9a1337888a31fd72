"""The evaluator, which runs a model in NumPy, and the generation of test inputs."""

from graphwright.evaluation.interpreter import evaluate

__all__ = ["evaluate"]
