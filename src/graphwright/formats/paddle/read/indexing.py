"""Gathers, scatters, embeddings and masks."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import axis_in, merged
from graphwright.graph import DType, Tensor
from graphwright.ops import indexing as ops
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumSum
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.sorting import SearchSorted
from graphwright.ops.support.known import known_int
from graphwright.ops.support.vectors import flat

_REDUCTIONS: dict[str, ops.Combine] = {
    "assign": "none",
    "add": "add",
    "mul": "mul",
    "multiply": "mul",
    "amin": "min",
    "amax": "max",
    "mean": "mean",
}


def _without_column(b: Builder, indices: Tensor) -> Tensor:
    """Paddle takes a column of indices for a vector."""
    return b.squeeze(indices, 1) if indices.rank == 2 and indices.dims[1] == 1 else indices


@reads("gather", "X Index #Axis|axis")
def gather(
    b: Builder, node: PaddleNode, x: Tensor, indices: Tensor, axis: Tensor | None = None
) -> Tensor:
    node.ignore("overwrite")
    return b.gather(x, _without_column(b, indices), known_int(axis, "axis") if axis else 0)


@reads("index_select", "X Index")
def index_select(b: Builder, node: PaddleNode, x: Tensor, indices: Tensor) -> Tensor:
    return b.gather(x, flat(b, indices), node.int("axis|dim", 0))


@reads("gather_nd", "X Index")
def gather_nd(b: Builder, node: PaddleNode, x: Tensor, indices: Tensor) -> Tensor:
    return b(ops.GatherND(), x, indices)


@reads("take_along_axis index_sample", "Input|X Index -> Result|Out")
def take_along_axis(b: Builder, node: PaddleNode, x: Tensor, indices: Tensor) -> Tensor:
    return b(ops.GatherElements(axis_in(x, node.int("axis|Axis", 1))), x, indices)


@reads("embedding lookup_table_v2 lookup_table", "Ids W")
def embedding(b: Builder, node: PaddleNode, ids: Tensor, table: Tensor) -> Tensor:
    padding = node.int("padding_idx", -1)
    node.ignore(*node.unread)  # the rest say how the table is trained
    ids = b.squeeze(ids, -1) if node.op_type == "lookup_table" else ids
    rows, weight = b.gather(table, ids), table.weight
    if padding == -1:
        return rows
    if weight and len(weight.shape) == 2 and 0 <= padding < weight.shape[0]:
        width = weight.shape[1]
        if not weight.elements(padding * width, (padding + 1) * width).any():
            return rows
    return b.select(b.unsqueeze(b.equal(ids, padding), -1), 0, rows)


@reads("one_hot one_hot_v2 legacy_one_hot", "X #depth_tensor|depth")
def one_hot(b: Builder, node: PaddleNode, ids: Tensor, depth: Tensor) -> Tensor:
    node.ignore("allow_out_of_range")
    ids = b.squeeze(ids, -1) if node.op_type == "legacy_one_hot" else ids
    values = b.constant([0, 1], node.element_type("dtype", DType.f32))
    return b(ops.OneHot(), ids, b.scalar(depth), values)


@reads("scatter", "X Ids Updates")
def scatter(b: Builder, node: PaddleNode, x: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    """Without `overwrite`, a row becomes the sum of its updates, and loses its old value."""
    updates = b.unsqueeze(updates, 0) if updates.rank < x.rank else updates
    places = b.unsqueeze(flat(b, ids), 1)
    updates = b.slice(updates, 0, 0, b.size(places, 0))
    if node.flag("overwrite", True):
        return b(ops.ScatterND(), x, places, updates)
    cleared = b(ops.ScatterND(), x, places, b.full(b.shape_of(updates), 0, x.dtype))
    return b(ops.ScatterND("add"), cleared, places, updates)


@reads("scatter_nd_add", "X Index Updates")
def scatter_nd_add(b: Builder, node: PaddleNode, x: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    return b(ops.ScatterND("add"), x, ids, updates)


@reads("index_add", "X Index AddValue")
def index_add(b: Builder, node: PaddleNode, x: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    axis = node.int("axis", 0)
    rows, added = b.move_axis(x, axis, 0), b.move_axis(updates, axis, 0)
    return b.move_axis(b(ops.ScatterND("add"), rows, b.unsqueeze(flat(b, ids), 1), added), 0, axis)


@reads("put_along_axis", "Input Index Value -> Result")
def put_along_axis(b: Builder, node: PaddleNode, x: Tensor, ids: Tensor, values: Tensor) -> Tensor:
    axis, how = (
        axis_in(x, node.int("axis|Axis")),
        node.choice("reduce|Reduce", "assign", _REDUCTIONS),
    )
    op = ops.ScatterElements(
        axis, how, node.flag("include_self|Include_self", True) or how == "none"
    )
    for along in range(ids.rank):  # the values may be larger than the indices
        if values.dims[along] != ids.dims[along]:
            values = b.slice(values, along, 0, b.size(ids, along))
    values = b.cast(values, x.dtype)
    if how == "mean" and x.dtype.is_integer and node.release < (3, 3):  # it rounds towards zero
        summing = op.replace(reduction="add")
        own, added = (b.full(b.shape_of(y), 1, x.dtype) for y in (x, values))
        return b.div(b(summing, x, ids, values), b(summing, own, ids, added))
    return b(op, x, ids, values)


@reads("index_put", "x *indices value -> out")
def index_put(
    b: Builder, node: PaddleNode, x: Tensor, indices: list[Tensor], value: Tensor
) -> Tensor:
    adds, (first, *others) = node.flag("accumulate"), indices
    if first.dtype is DType.boolean and not others and value.fact.size == 1:
        mask, value = b.unsqueeze(first, *range(first.rank, x.rank)), b.scalar(value)
        return b.select(mask, b.add(x, value) if adds else value, x)
    columns: list[Tensor] = []
    for index in indices:
        if index.dtype is DType.boolean:
            found = b(ops.NonZero(), index)
            columns += [b.gather(found, axis) for axis in range(index.rank)]
        else:
            columns.append(ops.from_front(b, b.cast(index, DType.i64), b.size(x, len(columns))))
    widest = columns[0]
    for column in columns[1:]:
        widest = b.expand(widest, b.shape_of(column))
    places = b.stack([b.expand(column, b.shape_of(widest)) for column in columns], -1)
    sizes = b.vector([b.shape_of(widest), b.sizes(x, len(columns))])
    updates = b.reshape(b.expand(value, sizes), sizes)
    return b(ops.ScatterND("add" if adds else "none"), x, places, updates)


@reads("nonzero where_index", "Condition")
def nonzero(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    if not x.rank:
        raise Unsupported("its input is a scalar")
    return b.transpose(b(ops.NonZero(), x), (1, 0))


@reads("masked_select", "X Mask -> Y")
def masked_select(b: Builder, node: PaddleNode, x: Tensor, mask: Tensor) -> Tensor:
    x = b.expand(x, b.shape_of(mask))
    return b(ops.Compress(0), flat(b, x), flat(b, b.expand(mask, b.shape_of(x))))


def owners(b: Builder, counts: Tensor, total: Tensor | None = None) -> Tensor:
    """For rows that are grouped by these counts, the index of each row's group."""
    counts = b.cast(counts, DType.i64)
    rows = b.range(0, total or b.reduce(ReduceSum, counts, [0]))
    return b(SearchSorted(right=True), b(CumSum(0), counts), rows)


@reads("repeat_interleave repeat_interleave_with_tensor_index", "X RepeatsTensor")
def repeat_interleave(
    b: Builder, node: PaddleNode, x: Tensor, counts: Tensor | None = None
) -> Tensor:
    node.ignore("output_size")
    axis, count = axis_in(x, node.int("axis|dim", 0)), node.int("repeats|Repeats", 0)
    if counts:
        return b.gather(x, owners(b, b.expand(flat(b, counts), [b.size(x, axis)])), axis)
    sizes = [1] * (axis + 1) + [count] + [1] * (x.rank - axis - 1)
    return merged(b, b.expand(b.unsqueeze(x, axis + 1), sizes), axis, axis + 2)


@reads("multiplex", "*X Ids")
def multiplex(b: Builder, node: PaddleNode, choices: list[Tensor], ids: Tensor) -> Tensor:
    ids = b.cast(flat(b, ids), DType.i64)
    return b(ops.GatherND(), b.stack(choices, 0), b.stack([ids, b.range(0, b.size(ids, 0))], 1))


@reads("gather_tree", "Ids Parents")
def gather_tree(b: Builder, node: PaddleNode, ids: Tensor, parents: Tensor) -> Tensor:
    """Follows each beam back from the last step. The tensors are [time, batch, beams]."""
    steps = b.size(ids, 0)

    def step(b: Builder, trip: Tensor, beams: Tensor) -> tuple[None, list[Tensor], list[Tensor]]:
        time = b.sub(b.sub(steps, 1), trip)
        chosen, earlier = (
            b(ops.GatherElements(1), b.gather(x, time), beams) for x in (ids, parents)
        )
        return None, [earlier], [chosen]

    last = b.expand(b.cast(b.range(0, b.size(ids, 2)), parents.dtype), b.sizes(ids, 1))
    return b.slice(b.loop(steps, None, [last], step)[1], 0, None, None, -1)
