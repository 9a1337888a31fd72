"""Ports and connections: views of a graph, for rewiring it one edge at a time."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

from graphwright.edit.wiring import feed, graph_of, loose_end
from graphwright.errors import UsageError
from graphwright.graph import ABSENT, Node, Parameter, Tensor
from graphwright.graph.checks import Loose
from graphwright.record import Record

Mode: TypeAlias = Literal["merge", "source", "dest"]
"""Which tensor names a rewired connection keeps: both ends', the source's or the destination's."""


class OutPort(Record):
    """An output port: output number `index` of `node`."""

    node: Node
    index: int = 0

    @property
    def tensor(self) -> Tensor:
        """The tensor that this port produces."""
        return self.node.outputs[self.index]

    @property
    def destinations(self) -> list[InPort]:
        """The input ports that consume this port's tensor."""
        return [
            InPort(consumer, index)
            for consumer in self.tensor.consumers
            for index, tensor in enumerate(consumer.inputs)
            if tensor is self.tensor
        ]

    @property
    def connection(self) -> Connection:
        """The connection from this port to all its consumers."""
        return Connection(self, self.destinations)


class InPort(Record):
    """An input port: input number `index` of `node`."""

    node: Node
    index: int = 0

    @property
    def source(self) -> OutPort | None:
        """The output port that feeds this one, or None if it is unconnected."""
        tensor = self.node.inputs[self.index]
        is_free = tensor is ABSENT or isinstance(tensor.op, Loose)
        return None if is_free else OutPort(tensor.producer, tensor.index)

    @property
    def connection(self) -> Connection:
        """The connection from this port's source, if it has one, to this port alone."""
        return Connection(self.source, [self])

    def connect(self, source: OutPort) -> None:
        """Feed this port from `source`. Tensor names do not change."""
        feed(source.tensor, [(self.node, self.index)])

    def disconnect(self) -> None:
        """Leave this port unconnected. The model cannot be saved until it is connected again."""
        feed(loose_end(graph_of(self.node)), [(self.node, self.index)])


class Connection:
    """The edges from one output port to some input ports. Either end may be missing.

    A `mode` chooses the tensor names that a rewired connection keeps: those of the producer
    ("source"), those of the tensor that the consumers had ("dest"), or both ("merge"). The default
    is "merge", or "source" if the connection starts at a model input.

    - `source`: the output port, or None.
    - `destinations`: the input ports.
    """

    def __init__(self, source: OutPort | None, destinations: list[InPort]) -> None:
        self.source, self.destinations = source, destinations

    @property
    def names(self) -> list[str]:
        """The names of the source's tensor."""
        return list(self.source.tensor.names) if self.source else []

    def set_source(self, port: OutPort, mode: Mode | None = None) -> None:
        """Feed the destinations from `port`. Names that move to it leave the old source."""
        mode = self._resolved(mode)
        feed(port.tensor, [(place.node, place.index) for place in self.destinations])
        if port != self.source:
            port.tensor.names = _names(mode, port.tensor.names, self.names)
            if self.source and mode != "source":
                self.source.tensor.names = []
        self.source = port

    def set_destination(self, port: InPort, mode: Mode | None = None) -> None:
        """Feed only `port`, and disconnect the old destinations. Names are copied, not moved."""
        if self.source is None:
            raise UsageError("a connection needs a source before it can get a destination")
        mode, read = self._resolved(mode), port.connection.names
        port.connect(self.source)
        for other in self.destinations:
            if other != port:
                other.disconnect()
        self.source.tensor.names = _names(mode, self.names, read)
        self.destinations = [port]

    def _resolved(self, mode: Mode | None) -> Mode:
        if mode is None:
            return (
                "source" if self.source and isinstance(self.source.node.op, Parameter) else "merge"
            )
        if mode not in get_args(Mode):
            raise UsageError(f"the mode is {mode!r}, but must be 'merge', 'source' or 'dest'")
        return mode


def _names(mode: Mode, produced: list[str], read: list[str]) -> list[str]:
    return list(dict.fromkeys({"merge": produced + read, "source": produced, "dest": read}[mode]))
