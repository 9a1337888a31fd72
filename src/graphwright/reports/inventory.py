"""The `inspect` report, as JSON data."""

from __future__ import annotations

from math import inf, isinf
from typing import Any

from graphwright.dims import Dim, Expr, Requirement, Symbol, symbols_of
from graphwright.graph import Fact, Model, Parameter, Tensor
from graphwright.reports.cost import Cost
from graphwright.reports.weights import weights_of


def inventory(model: Model) -> dict[str, Any]:
    graph = model.graph
    tensors = [tensor for node in graph.ordered() for tensor in node.outputs if tensor.names]
    facts = [*(p.declared for p in graph.parameters), *(tensor.fact for tensor in tensors)]
    cost = Cost(graph)
    symbols = symbols_of(cost.total, *(dim for fact in facts for dim in fact.shape or ()))
    outputs = zip(graph.output_names, graph.outputs, strict=True)
    return {
        "inputs": [{"name": p.name, **_type(p.declared)} for p in graph.parameters],
        "outputs": [{"name": name, **_type(tensor.fact)} for name, tensor in outputs],
        "ops": dict(model.op_counts().most_common()),
        "weight_bytes": sum(weight.nbytes for _, weight in weights_of(model)),
        "multiply_adds": _plain(cost.total),
        "uncounted_ops": dict(cost.uncounted),
        "tensors": [{"names": tensor.names, **_type(declared_fact(tensor))} for tensor in tensors],
        "symbols": {symbol.name: _range(symbol) for symbol in symbols},
        "requirements": [
            {"holds": str(requirement), "node": origin and origin.name}
            for requirement, origin in model.requirements.items()
        ],
    }


def size_rules(model: Model) -> list[tuple[str, str]]:
    """List the constraints on input sizes, each with its origin, the shortest first."""
    declared = (dim for p in model.graph.parameters for dim in p.declared.shape or ())
    rules = {text: "its declared range" for s in symbols_of(*declared) for text in _limits(s)}
    for requirement, origin in model.requirements.items():
        if not any(symbol.derived for symbol in symbols_of(requirement.left, requirement.right)):
            for text in _solved(requirement):
                rules.setdefault(text, str(origin or ""))
    return sorted(rules.items(), key=lambda rule: len(rule[0]))


def _solved(requirement: Requirement) -> list[str]:
    """Format a constraint as bounds on one symbol if those are equivalent, or else as it is."""
    substitutions = requirement.consequences() if requirement.relation == ">=" else {}
    for old, new in substitutions.items():
        if isinstance(new, Expr) and new.symbol and requirement.given({old: new}).holds():
            return [text for text in _limits(new.symbol) if text not in _limits(old)]
    return [str(requirement)]


def _limits(symbol: Symbol) -> list[str]:
    bounds = (">=", symbol.low), ("<=", symbol.high)
    return [f"{symbol} {relation} {int(bound)}" for relation, bound in bounds if 0 < bound < inf]


def declared_fact(tensor: Tensor) -> Fact:
    """Return a tensor's fact. For an input, use the declared one rather than the inferred one."""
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
