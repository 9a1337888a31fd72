"""The Opaque op: a node stored as one file format's own type and attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from graphwright.errors import Unsupported
from graphwright.graph import Effect, Fact, Graph, Inference, Op

UNKNOWN_OP = "the op is unknown"


class Opaque(Op, generic=True):
    """An op that could not be imported, or that is already lowered.

    An importer makes one for an unsupported node, and says why in `reason`. Lowering turns every
    node into one just before it is written. Only its own format interprets its attributes.
    """

    format: str
    type: str
    version: str = ""  # an IR opset, or an ONNX domain
    attributes: Mapping[str, Any] = {}
    outputs: tuple[Fact, ...] = ()
    graphs: tuple[Graph, ...] = ()
    reason: str = ""
    stateful: bool = False

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def kind(self) -> str:
        return self.type

    @property
    def qualified_kind(self) -> str:
        """The type. Unimported ops get an opset, domain or format prefix, to differ from ours."""
        if self.reason:
            return f"{self.version or self.format}.{self.type}".lstrip(".")
        return f"{self.version}.{self.type}" if "." in self.version else self.type

    @property
    def effect(self) -> Effect:
        return Effect.STATEFUL if self.stateful else Effect.RANDOM

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return self.graphs

    def with_bodies(self, bodies: Sequence[Graph]) -> Self:
        return self.replace(graphs=tuple(bodies)) if bodies else self

    def infer(self, ctx: Inference, *inputs: Fact | None) -> Sequence[Fact]:
        return self.outputs

    def evaluate(self, *inputs: Any) -> Any:
        raise Unsupported(f"it cannot be evaluated: {self.reason or 'its meaning is unknown'}")
