"""The variables that a decoder has beside its cache, such as a convolution's last inputs."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.graph import Tensor
from graphwright.graph.propagation import propagate
from graphwright.ops.builder import Builder
from graphwright.ops.state import Assign, ReadValue


def reorder_variables(b: Builder, beams: Tensor) -> list[str]:
    """Gather each variable's rows by `beams`. Returns a note for each that shows no batch axis."""
    graph, batch, notes = b.graph, beams.dims[0], []
    stored = {n.op.variable: n.inputs[0] for n in graph.nodes if isinstance(n.op, Assign)}
    for node in list(graph.walk()):
        if not isinstance(node.op, ReadValue) or batch == 1 or node.op.shape == ():
            continue
        state, value = node.output, stored.get(node.op.variable)
        axes = _batch_axes(state, value, batch) if value and node.graph is graph else []
        if len(axes) != 1:
            notes.append(f"beam search does not reorder the variable {node.op.variable!r}")
            continue
        readers, b.origin = list(state.consumers), node.origin
        last = b.sub(b.size(state, axes[0]), 1)  # at first, one row may stand for all
        rows = b.gather(state, b.minimum(b.cast(beams, last.dtype), last), axes[0])
        for reader in readers:
            reader.rewire([rows if x is state else x for x in reader.inputs])
        propagate(graph, readers, keep_known=False)
    b.origin = None
    return notes


def _batch_axes(state: Tensor, value: Tensor, batch: Dim) -> list[int]:
    pairs = enumerate(zip(state.shape or (), value.shape or (), strict=False))
    return [
        axis
        for axis, (old, new) in pairs
        if isinstance(new, Expr) and new in (batch, dims.broadcast(old, batch))
    ]
