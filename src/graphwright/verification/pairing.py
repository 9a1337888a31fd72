"""Matching the converted model's inputs and outputs to the source's."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from math import inf
from typing import Any

from graphwright import dims
from graphwright.dims import Expr
from graphwright.errors import UsageError
from graphwright.evaluation.inputgen.shapes import Bounds
from graphwright.formats.runtime import Runtime, Values
from graphwright.graph import Model
from graphwright.ops.state import ReadValue


class Pairing:
    """`inputs` and `outputs` map the source's names to those of the converted model."""

    def __init__(self, source: Model, converted: Model, notes: list[str], *, is_cut: bool) -> None:
        """With `is_cut`, the source's outputs may be inner tensors of the converted model."""
        self._source, self._converted = source, converted
        ours, theirs = source.graph, converted.graph
        tensors = converted.tensors()
        takes = {p.name: x.names for p, x in zip(theirs.parameters, theirs.inputs, strict=True)}
        gives = {n: y.names for n, y in zip(theirs.output_names, theirs.outputs, strict=True)}
        if not is_cut and (kept := inputs_kept_as_state(source, converted)):
            raise UsageError(
                f"the source's input {min(kept)!r} is a variable in the converted model",
                "Check it with convert --state ... --verify.",
            )
        self.inputs = _paired([p.name for p in ours.parameters], takes, "input", notes)
        taken = gives if is_cut else source.tensors()
        self.outputs = _paired(ours.output_names, gives, "output", notes, taken)
        if is_cut:
            self.outputs = {n: n for n in ours.output_names if n in tensors} | self.outputs
        self.shared = tensors.keys() | self.outputs.keys()
        if lone := takes.keys() - self.inputs.values():
            raise UsageError(
                f"the converted model has the input {min(lone)!r}, which the source lacks",
                "If it was cut from the source, check it with convert --verify.",
            )

    def bounds(self) -> Bounds:
        """Return the ranges that the converted model's inputs allow for the source's symbols."""
        declared = {p.name: p.declared.shape for p in self._converted.graph.parameters}
        graph, found = self._source.graph, dict[str, tuple[float, float]]()
        for parameter, tensor in zip(graph.parameters, graph.inputs, strict=True):
            other = declared.get(self.inputs.get(parameter.name, "")) or ()
            for ours, theirs in zip(tensor.shape or (), other, strict=False):
                if isinstance(ours, Expr) and ours.symbol:
                    low, high = found.get(ours.symbol.name, (0, inf))
                    low, high = max(low, dims.lowest(theirs)), min(high, dims.highest(theirs))
                    found[ours.symbol.name] = low, high
        return found


def inputs_kept_as_state(source: Model, converted: Model) -> set[str]:
    """The inputs that `--state` has made into variables, which have their names."""
    ours, theirs = ({p.name for p in model.graph.parameters} for model in (source, converted))
    variables = {n.op.variable for n in converted.graph.nodes if isinstance(n.op, ReadValue)}
    return (ours - theirs) & variables


def _paired(
    names: Sequence[str],
    ports: Mapping[str, Sequence[str]],
    side: str,
    notes: list[str],
    taken: Container[str] = (),
) -> dict[str, str]:
    """Match by name, ignoring TensorFlow's `:0`, then by position among the ports not `taken`."""
    owners = {name: port for port, others in ports.items() for name in others}
    owners |= {port: port for port in ports}
    pairs = {}
    for name in names:
        if found := [s for s in (name, f"{name}:0", name.removesuffix(":0")) if s in owners]:
            pairs[name] = owners[found[0]]
    ours = [name for name in names if name not in pairs]
    theirs = [port for port in ports if port not in pairs.values() and port not in taken]
    if len(ours) == len(theirs):
        for name, port in zip(ours, theirs, strict=True):
            notes.append(f"the {side} {name!r} is taken to be {port!r}, by its position")
            pairs[name] = port
    return pairs


class Renamed(Runtime):
    """The converted model's runtime, addressed by the source's input and output names."""

    def __init__(self, inner: Runtime, pairing: Pairing) -> None:
        super().__init__(inner.model)
        self.label, self.inner, self.pairing = inner.label, inner, pairing

    def exposes(self, name: str) -> bool:
        own = self.pairing.outputs.get(name, name)
        return name in self.pairing.shared and self.inner.exposes(own)

    def around(self, runtime: Runtime) -> Renamed:
        """The same model in another runtime."""
        return Renamed(runtime, self.pairing)

    def feeds(self, inputs: Mapping[str, Any]) -> Values:
        return {theirs: inputs[ours] for ours, theirs in self.pairing.inputs.items()}

    def run(self, inputs: Mapping[str, Any], names: Sequence[str] | None = None) -> Values:
        gives = self.pairing.outputs
        own = {name: gives.get(name, name) for name in (gives if names is None else names)}
        values = self._run(inputs, list(dict.fromkeys(own.values())))
        return {name: values[theirs] for name, theirs in own.items()}

    def _run(self, inputs: Mapping[str, Any], names: Sequence[str]) -> Values:
        return self.inner.run(self.feeds(inputs), names)
