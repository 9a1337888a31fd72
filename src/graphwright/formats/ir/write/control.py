"""If and Loop. Their bodies are already lowered, so any node added to a body must be a layer."""

from __future__ import annotations

from itertools import count

from graphwright import dims
from graphwright.formats.ir.layers import BodyLinks, LayerBuilder, PortLink, writes
from graphwright.graph import Graph, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import LONGEST, If, Loop
from graphwright.rewrite import Replacement

_STACKED = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}
_UNLIMITED = -1  # in IR, a negative trip count means no limit
HUGE = 2**28


class OpenEndedLoop(Loop, conforms=True):
    """A Loop whose trip count is written as unlimited whenever it is `HUGE` or more."""


@writes(If)
def if_(b: LayerBuilder, op: If, condition: Tensor, *captured: Tensor) -> Replacement:
    outputs = [PortLink(index, index) for index in range(len(b.root.outputs))]
    links = []
    for body, prefix in zip(op.bodies, ("then_", "else_"), strict=True):
        ports = [port for port, tensor in enumerate(body.inputs, 1) if tensor.consumers]
        for tensor in [tensor for tensor in body.inputs if not tensor.consumers]:
            remove_input(body, tensor)
        links.append(BodyLinks(list(map(PortLink, ports, count())), outputs, prefix=prefix))
    return b.layer_with_bodies("If", 8, [b.scalar(condition), *captured], op.bodies, links)


@writes(Loop, OpenEndedLoop)
def loop(b: LayerBuilder, op: Loop, limit: Tensor | None, *inputs: Tensor) -> Replacement:
    if limit is None or _lowest(limit) >= LONGEST:
        trips = b.constant(_UNLIMITED)
    else:
        trips = at_least_zero(b, limit)
        if isinstance(op, OpenEndedLoop):
            trips = b.select(b.less(trips, HUGE), trips, _UNLIMITED)
    return b.layer_with_bodies("Loop", 5, [trips, *inputs], op.bodies, [_loop_links(op)])


def at_least_zero(b: Builder, x: Tensor) -> Tensor:
    return x if _lowest(x) >= 0 else b.maximum(x, 0)


def _lowest(x: Tensor) -> float:
    return dims.lowest(x.fact.entries[0]) if x.fact.entries else -1


def remove_input(body: Graph, tensor: Tensor) -> None:
    body.inputs.remove(tensor)
    body.remove(tensor.producer)


def _loop_links(op: Loop) -> BodyLinks:
    body = LayerBuilder(op.body)
    for result in op.body.results[1 + op.carried :]:  # IR concatenates on an existing axis
        (row,) = result.inputs
        fact = row.fact.with_shape(None if row.shape is None else (1, *row.shape))
        result.rewire(body.emit("Unsqueeze", 1, [row, [0]], [fact]))
    inputs = [PortLink(1 + index, index) for index in range(1, len(op.body.inputs))]
    outputs = [
        PortLink(index, 1 + index, _STACKED if index >= op.carried else {})
        for index in range(len(op.body.results) - 1)
    ]
    return BodyLinks(
        [*inputs, PortLink(-1, 0, {"purpose": "current_iteration"})],
        [*outputs, PortLink(-1, 0, {"purpose": "execution_condition"})],
        back_edges=[(1 + index, 1 + index) for index in range(op.carried)],
    )
