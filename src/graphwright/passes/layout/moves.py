"""The ops that a Transpose can move through, and how each is rebuilt on transposed inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from graphwright.graph import Node, Tensor
from graphwright.ops.activations import PRelu
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Elementwise
from graphwright.ops.quantization import Scaled
from graphwright.ops.reductions import Reduction
from graphwright.ops.shape import Expand, Tile
from graphwright.ops.slicing import Concat, Gather, Pad, Slice, Split
from graphwright.ops.softmax import LogSoftmax, Softmax
from graphwright.ops.support.axes import inverse
from graphwright.passes.matching import is_narrow

Perm: TypeAlias = tuple[int, ...]

_WITH_ONE_AXIS = Concat, Split, Softmax, LogSoftmax, Gather


def data_inputs(node: Node) -> Sequence[Tensor]:
    """The inputs whose axes align with the outputs'. Empty if a Transpose cannot move through."""
    op, inputs = node.op, node.inputs
    if isinstance(op, Elementwise | PRelu | Concat):
        data = inputs
    elif isinstance(op, Gather):
        data = inputs[:1] if inputs[1].shape and inputs[1].rank == 1 and not op.batch_dims else []
    elif isinstance(op, Scaled):
        data = inputs[:1] if all(x.shape == () for x in inputs[1:]) and not op.block_size else []
    elif isinstance(op, Expand):
        data = inputs[:1] if node.output.shape and inputs[1].shape == (node.output.rank,) else []
    else:
        data = inputs[:1] if isinstance(op, (*_WITH_ONE_AXIS, Slice, Pad, Tile, Reduction)) else []
    return () if any(x.shape is None or is_narrow(x) for x in (*data, *node.outputs)) else data


def drops_axes(node: Node) -> bool:
    return isinstance(node.op, Reduction) and not node.op.keep_dims


def remaining(node: Node, perm: Perm) -> Perm:
    """The output permutation of a reduction without `keep_dims`, given its input permutation."""
    assert isinstance(node.op, Reduction)
    dropped = {axis % len(perm) for axis in node.op.axes}
    kept = [axis for axis in perm if axis not in dropped]
    return tuple(sorted(kept).index(axis) for axis in kept)


def moved(b: Builder, node: Node, perm: Perm, data: Sequence[Tensor]) -> list[Tensor]:
    """Rebuild the node on `data` transposed by `perm`. Its outputs are transposed likewise."""
    op, others, place = node.op, node.inputs[len(data) :], inverse(perm)
    if isinstance(op, _WITH_ONE_AXIS):
        op = op.replace(axis=place[op.axis])
    elif isinstance(op, Slice):
        op = op.replace(axes=tuple(place[axis] for axis in op.axes))
    elif isinstance(op, Reduction):
        op = op.replace(axes=tuple(sorted(place[axis] for axis in op.axes)))
    elif isinstance(op, Pad | Tile | Expand):  # per-axis vectors, then Pad's fill value
        others = [*(b.gather(vector, perm) for vector in others[:2]), *others[2:]]
    return b.node(op, *data, *others).outputs
