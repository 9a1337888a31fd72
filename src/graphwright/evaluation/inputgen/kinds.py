"""Guessing the role of each model input from its type, its shape and its consumers."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from functools import partial
from itertools import islice

from graphwright.dims import Dim, Expr
from graphwright.graph import DType, Graph, Node, Tensor
from graphwright.ops.elementwise import Add, Convert, Equal, Select, Subtract
from graphwright.ops.indexing import GatherElements, OneHot
from graphwright.ops.shape import Rearrangement
from graphwright.ops.slicing import Gather

_SEARCH_LIMIT = 200  # how many downstream nodes are searched for the uses of an integer input


class Role(Enum):
    SIGNAL = auto()
    SETTING = auto()  # a few floats, such as a temperature or a scale
    PIXELS = auto()
    TEXT = auto()
    INDICES = auto()
    MASK = auto()
    LENGTHS = auto()  # sequence lengths, a count or a flag
    COORDINATES = auto()  # this and the next two are the parts of a COO sparse tensor
    ENTRIES = auto()
    DENSE_SHAPE = auto()


def roles_of(graph: Graph) -> dict[Tensor, Role]:
    roles = {tensor: _own_role(tensor) for tensor in graph.inputs}
    for coordinates, entries in sparse_pairs(graph).items():
        roles[coordinates] = Role.COORDINATES
        if roles[entries] is Role.LENGTHS:
            roles[entries] = Role.ENTRIES
        for tensor in graph.inputs:
            if tensor.dtype.is_integer and tensor.shape == coordinates.dims[1:]:
                roles[tensor] = Role.DENSE_SHAPE
    return roles


def _own_role(tensor: Tensor) -> Role:
    dtype, shape = tensor.dtype, tensor.shape or ()
    if not dtype.is_real:
        return Role.TEXT
    if dtype.is_float:
        return Role.SETTING if shape in ((), (1,), (2,), (3,)) else Role.SIGNAL
    if dtype.is_integer and dtype.bits <= 8 and len(shape) > 2:
        return Role.PIXELS
    if indexed_lengths(tensor):
        return Role.INDICES
    return Role.LENGTHS if dtype.is_integer and len(shape) < 2 else Role.MASK


def sparse_pairs(graph: Graph) -> dict[Tensor, Tensor]:
    """Pair each COO index input [n, rank] with the input most likely to hold its n values."""
    inputs = graph.inputs
    dynamic = [t for t in inputs if t.shape and isinstance(t.shape[0], Expr)]
    vectors, pairs = [tensor for tensor in dynamic if tensor.rank == 1], {}

    def distance(indices: Tensor, vector: Tensor) -> tuple[bool, int]:
        later = (inputs.index(vector) - inputs.index(indices)) % len(inputs)
        return vector.dims[0] != indices.dims[0], later

    for tensor in dynamic:
        has_shape = any(t.dtype.is_integer and t.shape == tensor.dims[1:] for t in inputs)
        ranks = (1, 2, 3, 4) if has_shape else (2,)
        if vectors and tensor.dtype is DType.i64 and tensor.rank == 2 and tensor.dims[1] in ranks:
            pairs[tensor] = min(vectors, key=partial(distance, tensor))
            vectors.remove(pairs[tensor])
    return pairs


def indexed_lengths(tensor: Tensor) -> list[Dim]:
    """The sizes that bound the tensor as an index: Gather axes and OneHot depths."""
    lengths: list[Dim] = []
    for node, used in islice(_uses(tensor), _SEARCH_LIMIT):
        match node.op, node.inputs:
            case Gather(axis=axis) | GatherElements(axis=axis), [table, index] if index is used:
                lengths += [table.dims[axis]] if table.shape else []
            case OneHot(), [index, depth, _] if index is used:
                lengths += depth.fact.entries or ()
    return lengths


def compared_values(tensor: Tensor) -> list[int]:
    """The constants that Equal nodes compare the tensor with."""
    tests = (node for node, _ in islice(_uses(tensor), _SEARCH_LIMIT) if isinstance(node.op, Equal))
    return [value for node in tests for other in node.inputs for value in other.fact.ints or ()]


def _uses(tensor: Tensor) -> Iterator[tuple[Node, Tensor]]:
    """The tensor's consumers, also past integer rearrangements, casts, Add, Subtract and Select."""
    pending, seen = deque([tensor]), {tensor}
    while pending:
        used = pending.popleft()
        for node in used.consumers:
            yield node, used
            op = node.op
            moves = isinstance(op, Rearrangement) and used in node.inputs[op.data]
            if moves or isinstance(op, Convert | Add | Subtract | Select):
                onward = [t for t in node.outputs if t.dtype.is_integer and t not in seen]
                seen.update(onward)
                pending += onward
