"""How far two distributions of the next token are apart, and how far they may be."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod

import numpy as np

from graphwright.graph import Array, DType, Model, Node, Tensor, Weight
from graphwright.graph.search import downstream
from graphwright.ops.elementwise import Convert
from graphwright.ops.shape import Rearrangement
from graphwright.ops.softmax import LogSoftmax
from graphwright.verification.measure import TOLERANCES, quantises_activations

# By the weights' type: the mean divergence allowed, as a share of that between unrelated positions.
_SHARES = {"int8": 0.05, "int4": 0.3}
_WIDEST_SPREAD = 3.0  # a trained model's is several times that, and would excuse a broken one
_SPREAD_SAMPLES = 32
_ACCURACY_LEVELS = {2: "f16", 3: "bf16", 4: "quantised"}  # of onnxruntime's MatMulNBits
_LEAST_COMPRESSED = 0.02  # of the source's floats; folding and padding change fewer


def divergences(wanted: Array, got: Array) -> Array:
    """KL(source ‖ converted) in nats, for each row of logits. It is infinite for NaN."""
    with np.errstate(all="ignore"):
        values = [_divergence(*map(_log_softmax, rows)) for rows in zip(wanted, got, strict=True)]
    return np.nan_to_num(np.maximum(values, 0), nan=np.inf, posinf=np.inf)


def mean_of_finite(values: Array) -> float:
    """The logits' own comparison judges those that are not numbers."""
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if finite.size else 0.0


def _log_softmax(logits: Array) -> Array:
    return LogSoftmax(0).evaluate(logits.astype(np.float64))


def _divergence(wanted: Array, got: Array) -> float:
    chances = np.exp(wanted)
    return float(np.where(chances == 0, 0, chances * (wanted - got)).sum())


def divergence_limit(weights: str, logits: Array) -> float:
    """The limit for compressed weights. It is lower for a model that always predicts alike."""
    some = logits[:: -(-len(logits) // _SPREAD_SAMPLES)]
    spread = float(divergences(some, np.roll(some, 1, 0)).mean())
    return _SHARES[weights] * min(spread, _WIDEST_SPREAD)


def compression(source: Model, converted: Model) -> str | None:
    """The type of the converted model's low-bit weights, if the source has floats for them."""
    ours, theirs = _matrices(source), _matrices(converted)
    floats, kept = (sum(prod(w.shape) for w in side if w.dtype.bits > 8) for side in (ours, theirs))
    old, new = (sum(w.nbytes for w in side if w.dtype.bits <= 8) for side in (ours, theirs))
    if min(floats - kept, (new - old) * 2) <= floats * _LEAST_COMPRESSED:
        return None
    return "int4" if any(weight.dtype.bits < 8 for weight in theirs) else "int8"


def _matrices(model: Model) -> list[Weight]:
    weights = (node.output.weight for node in model.graph.walk() if node.outputs)
    return [w for w in weights if w and len(w.shape) > 1 and w.dtype is not DType.boolean]


def arithmetic_tolerance(precisions: Iterable[str], *models: Model) -> float:
    """The tolerance for the lowest of `precisions` and those that the models compute in."""
    found = set(precisions)
    for node in (node for model in models for node in _arithmetic(model)):
        found.update(y.dtype.name for y in node.outputs)
        found.add(_ACCURACY_LEVELS.get(getattr(node.op, "accuracy_level", 0), "f32"))
        found.update(["quantised"] * quantises_activations(node))
    return max(TOLERANCES.get(precision, 0) for precision in found)


def weight_tolerance(source: Model, converted: Model) -> float:
    """Weights that both models store as bf16 or f16 cause no error."""
    old, new = map(_commonest_float, (source, converted))
    return 0 if new == old else TOLERANCES[new]


def _arithmetic(model: Model) -> list[Node]:
    """The nodes that compute with what the inputs give, and do not only move or cast it."""
    fed: set[Tensor] = set()
    for x in model.graph.inputs:
        fed.update(downstream(x, lambda node: fed.isdisjoint(node.outputs)))
    nodes = {x.producer for x in fed}.difference(x.producer for x in model.graph.inputs)
    inner = (node for outer in nodes for body in outer.op.bodies for node in body.walk())
    return [node for node in (*nodes, *inner) if not isinstance(node.op, Rearrangement | Convert)]


def _commonest_float(model: Model) -> str:
    sizes: dict[str, int] = {}
    for weight in (weight for weight in _matrices(model) if weight.dtype.name in TOLERANCES):
        sizes[weight.dtype.name] = sizes.get(weight.dtype.name, 0) + prod(weight.shape)
    return max(sizes, key=sizes.__getitem__, default="f32")
