"""What a user asks of a reader, whatever the format."""

from __future__ import annotations

from typing import Any, TypeAlias

from graphwright.graph import DType
from graphwright.record import Record


class Span(Record):
    """A dynamic dim of an input. Dims with one label are one symbol."""

    label: str | None = None
    low: int = 0
    high: int | None = None


DimSpec: TypeAlias = int | Span


class InputSpec(Record):
    """An input, as a file declares it or as a user asks for it. None means "not said"."""

    name: str
    dtype: DType | None = None
    shape: tuple[DimSpec, ...] | None = None
    value: Any = None  # freezes it
    item: InputSpec | None = None  # of a list or an optional


class Request(Record):
    inputs: tuple[InputSpec, ...] = ()  # a tensor inside the graph is cut from its producer
    outputs: tuple[str, ...] = ()  # by default, the model's own
    everything: bool = False  # also lower the nodes that no output needs
