"""Ports and connections: views of a graph, for rewiring it one edge at a time."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

from graphwright.edit.wiring import feed, graph_of, loose_end
from graphwright.errors import UsageError
from graphwright.graph import ABSENT, Node, Parameter, Tensor
from graphwright.graph.checks import Loose
from graphwright.record import Record

Mode: TypeAlias = Literal["merge", "source", "dest"]
"""Whose names a rewired connection gets: the producer's, those the consumer read, or both."""


class OutPort(Record):
    node: Node
    index: int = 0

    @property
    def tensor(self) -> Tensor:
        return self.node.outputs[self.index]

    @property
    def destinations(self) -> list[InPort]:
        return [
            InPort(consumer, index)
            for consumer in self.tensor.consumers
            for index, tensor in enumerate(consumer.inputs)
            if tensor is self.tensor
        ]

    @property
    def connection(self) -> Connection:
        """From here to everything that reads it."""
        return Connection(self, self.destinations)


class InPort(Record):
    node: Node
    index: int = 0

    @property
    def source(self) -> OutPort | None:
        tensor = self.node.inputs[self.index]
        is_free = tensor is ABSENT or isinstance(tensor.op, Loose)
        return None if is_free else OutPort(tensor.producer, tensor.index)

    @property
    def connection(self) -> Connection:
        """From its source, if it has one, to here alone."""
        return Connection(self.source, [self])

    def connect(self, source: OutPort) -> None:
        """Read `source`. No name moves."""
        feed(source.tensor, [(self.node, self.index)])

    def disconnect(self) -> None:
        feed(loose_end(graph_of(self.node)), [(self.node, self.index)])


class Connection:
    """A source and its destinations. Either end may be missing.

    The default mode is `merge`, or `source` if the connection starts at a model input.
    """

    def __init__(self, source: OutPort | None, destinations: list[InPort]) -> None:
        self.source, self.destinations = source, destinations

    @property
    def names(self) -> list[str]:
        return list(self.source.tensor.names) if self.source else []

    def set_source(self, port: OutPort, mode: Mode | None = None) -> None:
        """Feed the destinations from `port`. Names that it takes over leave the old source."""
        mode = self._resolved(mode)
        feed(port.tensor, [(place.node, place.index) for place in self.destinations])
        if port != self.source:
            port.tensor.names = _names(mode, port.tensor.names, self.names)
            if self.source and mode != "source":
                self.source.tensor.names = []
        self.source = port

    def set_destination(self, port: InPort, mode: Mode | None = None) -> None:
        """Feed `port` alone, and leave the old destinations loose. Names are copied, not moved."""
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
