"""Advice for a model that is written with a tensor of unknown rank."""

from __future__ import annotations

from graphwright.graph import Model


def cure(model: Model) -> str:
    """The flags that give the inputs their ranks, or else their sizes."""
    inputs = {p.name: x for p, x in zip(model.graph.parameters, model.graph.inputs, strict=True)}
    if unranked := [name for name, x in inputs.items() if x.shape is None]:
        flags = " ".join(f"--input '{name}[?,?]'" for name in unranked)
        return f"give it with {flags}, with one ? for each axis"
    for name, x in inputs.items():
        if x.fact.static_shape is None:
            sizes = ",".join(str(dim) if isinstance(dim, int) else "SIZE" for dim in x.dims)
            return f"fix the sizes that decide it, as in --input '{name}[{sizes}]'"
    return "freeze the input that decides it, with --input 'NAME->VALUE'"
