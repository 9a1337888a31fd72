"""TensorList and TensorArray ops. A TensorArray is tracked by its flow tensor, not its handle."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.handles import handle, opened
from graphwright.formats.tensorflow.lists import Items
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.formats.tensorflow.tensors import PartialShape
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumSum
from graphwright.ops.indexing import GatherND, NonZero
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.slicing import END


def _list(node: TfNode, value: Tensor) -> Items:
    node.ignore("element_dtype", "dtype")
    return opened(value, Items)


def _blank(b: Builder, node: TfNode, shape: Tensor, count: Tensor | int) -> Items:
    declared: PartialShape = None
    if shape.shape and shape.fact.entries is not None:
        declared = tuple(size if isinstance(size, int) else -1 for size in shape.fact.entries)
    length = b.cast(b.scalar(b.alike(count)[0]), DType.i64)
    return Items(node.dtype("element_dtype"), declared, count=length)


def _written(b: Builder, items: Items, indices: Tensor, rows: Tensor, *, grows: bool) -> Tensor:
    if grows:
        reach = b.reduce(ReduceMax, b.vector([items.length(b), b.add(indices, 1)]), [0])
        items = items.resized(b, reach)
    return handle(b, items.written(b, indices, rows))


def _concatenated(b: Builder, items: Items) -> Sequence[Tensor]:
    """Concatenate all items along axis 0. Also returns each item's length."""
    if 0 not in items.ragged or not items.sizes:
        rows = items.gathered(b)
        count, each = b.size(rows, 0), b.size(rows, 1)
        return b.reshape(rows, [b.mul(count, each), b.sizes(rows, 2)]), b.expand(each, [count])
    others = items.ragged[1:]
    rows = items.replace(ragged=others, sizes=items.sizes if others else None).gathered(b)
    lengths = b.gather(items.sizes, 0, axis=1)
    lengths = b.select(b.equal(lengths, END), 0, lengths)
    is_real = b.less(b.range(0, b.size(rows, 1)), b.unsqueeze(lengths, 1))
    return b(GatherND(), rows, b.transpose(b(NonZero(), is_real), [1, 0])), lengths


def _split(b: Builder, items: Items, x: Tensor, lengths: Tensor) -> Tensor:
    known = lengths.fact.ints
    if known and len(set(known)) == 1:
        return handle(b, items.holding(b.reshape(x, [len(known), known[0], b.sizes(x, 1)])))
    lengths, last = b.vector(lengths), b.sub(b.size(x, 0), 1)
    steps = b.range(0, b.reduce(ReduceMax, b.vector([lengths, 0]), [0]))
    places = b.add(b.unsqueeze(b(CumSum(exclusive=True), lengths), 1), steps)
    rest = b.expand(b.sizes(x, 1), [b.size(lengths, 0), x.rank - 1])
    sizes = b.concat([b.unsqueeze(lengths, 1), rest], 1)
    rows = b.gather(x, b.minimum(places, last))
    return handle(b, items.holding(rows).replace(sizes=sizes, ragged=(0,)))


@reads("TensorListReserve")
def reserve(b: Builder, node: TfNode, shape: Tensor, count: Tensor) -> Tensor:
    return handle(b, _blank(b, node, shape, count))


@reads("EmptyTensorList")
def empty(b: Builder, node: TfNode, shape: Tensor, limit: Tensor) -> Tensor:
    return handle(b, _blank(b, node, shape, 0))


@reads("TensorListFromTensor")
def from_tensor(b: Builder, node: TfNode, x: Tensor, shape: Tensor) -> Tensor:
    return handle(b, _blank(b, node, shape, 0).holding(x))


@reads("TensorListScatter", "TensorListScatterV2")
def scatter(
    b: Builder, node: TfNode, x: Tensor, indices: Tensor, shape: Tensor, count: Tensor | int = 0
) -> Tensor:
    return _written(b, _blank(b, node, shape, count), indices, x, grows=True)


@reads("TensorListScatterIntoExistingList")
def scatter_into(b: Builder, node: TfNode, list_: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    return _written(b, _list(node, list_), indices, x, grows=True)


@reads("TensorListSplit")
def split(b: Builder, node: TfNode, x: Tensor, shape: Tensor, lengths: Tensor) -> Tensor:
    return _split(b, _blank(b, node, shape, 0), x, lengths)


@reads("TensorListSetItem")
def set_item(b: Builder, node: TfNode, list_: Tensor, index: Tensor, item: Tensor) -> Tensor:
    grows = node.flag("resize_if_index_out_of_bounds")
    return _written(b, _list(node, list_), b.vector(index), b.unsqueeze(item, 0), grows=grows)


@reads("TensorListPushBack")
def push_back(b: Builder, node: TfNode, list_: Tensor, item: Tensor) -> Tensor:
    return handle(b, _list(node, list_).extended(b, b.unsqueeze(item, 0)))


@reads("TensorListPopBack")
def pop_back(b: Builder, node: TfNode, list_: Tensor, shape: Tensor) -> Sequence[Tensor]:
    items = _list(node, list_).readable(b, shape)
    return handle(b, items.resized(b, b.sub(items.length(b), 1))), items.read(b, -1)


@reads("TensorListResize")
def resize(b: Builder, node: TfNode, list_: Tensor, length: Tensor) -> Tensor:
    return handle(b, _list(node, list_).resized(b, length))


@reads("TensorListGetItem")
def get_item(b: Builder, node: TfNode, list_: Tensor, index: Tensor, shape: Tensor) -> Tensor:
    return _list(node, list_).readable(b, shape).read(b, index)


@reads("TensorListGather")
def gather(b: Builder, node: TfNode, list_: Tensor, indices: Tensor, shape: Tensor) -> Tensor:
    return _list(node, list_).readable(b, shape).gathered(b, indices)


@reads("TensorListStack")
def stack(b: Builder, node: TfNode, list_: Tensor, shape: Tensor) -> Tensor:
    node.ignore("num_elements")
    return _list(node, list_).readable(b, shape).gathered(b)


@reads("TensorListConcat", "TensorListConcatV2")
def concat(
    b: Builder,
    node: TfNode,
    list_: Tensor,
    shape: Tensor | None = None,
    leading: Tensor | None = None,
) -> Sequence[Tensor]:
    if leading is not None and leading.fact.size != 0:
        raise Unsupported("leading_dims, the sizes of unwritten items, is not supported")
    return _concatenated(b, _list(node, list_).readable(b, shape or node.shape("element_shape")))


@reads("TensorListLength")
def length(b: Builder, node: TfNode, list_: Tensor) -> Tensor:
    return b.cast(_list(node, list_).length(b), DType.i32)


@reads("TensorArrayV3")
def array(b: Builder, node: TfNode, size: Tensor) -> Sequence[Tensor]:
    node.ignore("clear_after_read", "tensor_array_name")
    items = Items(
        node.dtype("dtype"),
        node.shape("element_shape"),
        grows=node.flag("dynamic_size"),
        is_uniform=node.flag("identical_element_shapes"),
        count=b.cast(b.scalar(size), DType.i64),
    )
    return handle(b), handle(b, items)


@reads("TensorArrayWriteV3")
def write(b: Builder, node: TfNode, _: Tensor, index: Tensor, item: Tensor, flow: Tensor) -> Tensor:
    return array_scatter(b, node, _, b.vector(index), b.unsqueeze(item, 0), flow)


@reads("TensorArrayScatterV3")
def array_scatter(
    b: Builder, node: TfNode, _: Tensor, indices: Tensor, x: Tensor, flow: Tensor
) -> Tensor:
    items = _list(node, flow)
    return _written(b, items, indices, x, grows=items.grows)


@reads("TensorArraySplitV3")
def array_split(
    b: Builder, node: TfNode, _: Tensor, x: Tensor, lengths: Tensor, flow: Tensor
) -> Tensor:
    return _split(b, _list(node, flow), x, lengths)


@reads("TensorArrayReadV3")
def read(b: Builder, node: TfNode, _: Tensor, index: Tensor, flow: Tensor) -> Tensor:
    return _list(node, flow).readable(b, None).read(b, index)


@reads("TensorArrayGatherV3")
def array_gather(b: Builder, node: TfNode, _: Tensor, indices: Tensor, flow: Tensor) -> Tensor:
    return _list(node, flow).readable(b, node.shape("element_shape")).gathered(b, indices)


@reads("TensorArrayConcatV3")
def array_concat(b: Builder, node: TfNode, _: Tensor, flow: Tensor) -> Sequence[Tensor]:
    rest = node.shape("element_shape_except0")
    return _concatenated(b, _list(node, flow).readable(b, None if rest is None else (0, *rest)))


@reads("TensorArraySizeV3")
def array_size(b: Builder, node: TfNode, _: Tensor, flow: Tensor) -> Tensor:
    return length(b, node, flow)
