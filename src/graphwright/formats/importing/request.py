"""What a user asks of a reader, whatever the format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from graphwright.formats.extensions import REGISTERED, Extensions
from graphwright.graph import DType
from graphwright.record import Record


class DynamicDim(Record):
    """A dynamic dim of an input. Dims with one label are one symbol."""

    label: str | None = None
    low: int = 0
    high: int | None = None


DimSpec: TypeAlias = int | DynamicDim


class InputSpec(Record):
    """An input, as a file declares it or as a user asks for it. None means "not said"."""

    name: str
    dtype: DType | None = None
    shape: tuple[DimSpec, ...] | None = None
    value: Any = None  # freezes it
    item: InputSpec | None = None  # of a list or an optional


class Request(Record):
    """A name is a place: a tensor, a node, `node:output` or `input:node`.

    Only the model's names tell where one item of a list ends, so lists stay text until it is read.
    """

    inputs: tuple[InputSpec, ...] = ()  # a tensor inside the graph is cut from its producer
    outputs: tuple[str, ...] = ()  # names or lists of them; by default, the model's own
    everything: bool = False  # also import the nodes that no output needs
    input_lists: tuple[str, ...] = ()  # more inputs
    frozen_lists: tuple[str, ...] = ()  # more inputs with values, which `shapes` does not count
    shapes: tuple[tuple[DimSpec, ...], ...] = ()  # one for each input that is named, or that exists
    resized: Mapping[str, tuple[DimSpec, ...]] = {}  # the last word on the inputs' shapes
    reshapeable: bool = False  # rely on no static dim of an input
    options: Mapping[str, Any] = {}  # the format's own
    extensions: Extensions = REGISTERED

    @property
    def uncut(self) -> Request:
        """For the whole model that this request picks from the file."""
        return Request(options=self.options, extensions=self.extensions)

    @property
    def names_places(self) -> bool:
        return any((self.inputs, self.outputs, self.input_lists, self.frozen_lists, self.shapes))
