"""What `inspect` reports, as plain data."""

from __future__ import annotations

from math import isinf
from typing import Any

from graphwright.dims import Dim, Symbol, symbols_of
from graphwright.graph import Fact, Model, Parameter, Tensor


def inventory(model: Model) -> dict[str, Any]:
    graph = model.graph
    tensors = [tensor for node in graph.ordered() for tensor in node.outputs if tensor.names]
    facts = [*(p.declared for p in graph.parameters), *(tensor.fact for tensor in tensors)]
    symbols = symbols_of(*(dim for fact in facts for dim in fact.shape or ()))
    weights = [t.weight for node in graph.walk() for t in node.outputs if t.weight is not None]
    outputs = zip(graph.output_names, graph.outputs, strict=True)
    return {
        "inputs": [{"name": p.name, **_type(p.declared)} for p in graph.parameters],
        "outputs": [{"name": name, **_type(tensor.fact)} for name, tensor in outputs],
        "ops": dict(model.op_counts().most_common()),
        "weight_bytes": sum(weight.nbytes for weight in weights),
        "tensors": [{"names": tensor.names, **_type(_shown(tensor))} for tensor in tensors],
        "symbols": {symbol.name: _range(symbol) for symbol in symbols},
        "requirements": [
            {"holds": str(requirement), "node": origin and origin.name}
            for requirement, origin in model.requirements.items()
        ],
    }


def _shown(tensor: Tensor) -> Fact:
    return tensor.op.declared if isinstance(tensor.op, Parameter) else tensor.fact


def _type(fact: Fact) -> dict[str, Any]:
    shape = None if fact.shape is None else [_plain(dim) for dim in fact.shape]
    return {"dtype": str(fact.dtype), "shape": shape}


def _plain(dim: Dim) -> int | str:
    return dim if isinstance(dim, int) else str(dim)


def _range(symbol: Symbol) -> dict[str, Any]:
    low, high = (None if isinf(bound) else int(bound) for bound in (symbol.low, symbol.high))
    formula = {} if symbol.at_most is None else {"at_most": str(symbol.at_most)}
    return {"min": low, "max": high, **formula}
