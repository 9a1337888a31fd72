"""Pooling."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.formats.ir.workarounds.padding import is_pointwise
from graphwright.graph import Tensor
from graphwright.ops.convolution import Conv
from graphwright.ops.pooling import AdaptiveAveragePool, AdaptiveMaxPool, MaxPool, Pool
from graphwright.rewrite import Replacement

_EXACT_IN_F32 = 1 << 24


@workaround(
    MaxPool,
    fault="Gets MaxPool's automatic padding wrong on dynamic shapes",
    remedy="A Pad before the layer, and corrected indices",
    when="The indices are an output",
)
def auto_padded_indices(b: Patcher, op: MaxPool, x: Tensor) -> Replacement:
    return op.on_padded_input(b, x) if op.indices and op.window.auto_pad != "explicit" else None


@workaround(
    Pool,
    Conv,
    fault="Gives the shape and values of an earlier call if a pool's batch is empty. It makes a "
    "pool of a pointwise convolution's strides too",
    remedy="The batch padded to one image, and the result sliced back",
    when="The batch is a number of boxes, or depends on data in another way",
)
def pool_of_no_images(b: Patcher, op: Pool | Conv, x: Tensor, *weights: Tensor) -> Replacement:
    if isinstance(op, Conv) and not (is_pointwise(b.root) and max(op.window.strides) > 1):
        return None
    if x.shape is None or dims.lowest(x.dims[0]) > 0 or not _counts_boxes(b, x.dims[0]):
        return None
    count, others = b.size(x, 0), [0] * (x.rank - 1)
    padded = b.pad(x, [0, *others], b.vector([b.maximum(b.sub(1, count), 0), *others]))
    return [b.slice(y, 0, 0, count) for y in b.node(op, padded, *weights).outputs]


def _counts_boxes(b: Patcher, batch: dims.Dim) -> bool:
    """An ordinary batch is not guarded, because the two copies would slow each call."""
    lists = (x.shape for x in b.model.graph.inputs if x.shape and x.shape[1:] in ((4,), (5,)))
    counts = {*dims.symbols_of(*(shape[0] for shape in lists))}
    return any(symbol.derived or symbol in counts for symbol in dims.symbols_of(batch))


@workaround(
    Pool,
    fault="Refuses a pool whose window is larger than its padded input",
    remedy="A warning",
    when="The result is known to have no pixels",
)
def pool_of_no_windows(b: Patcher, op: Pool, x: Tensor) -> None:
    if 0 in (b.root.outputs[0].shape or ())[2:]:
        b.warn("the window is larger than the input, so OpenVINO will refuse the model")


@workaround(
    AdaptiveAveragePool,
    AdaptiveMaxPool,
    fault="Finds the edges of an adaptive pool's windows in f32, so that some move by one",
    remedy="Gathers and a reduction",
    when="The old and the new size of an axis are static, and their product is above 2²⁴",
)
def adaptive_window_edges(
    b: Patcher, op: AdaptiveAveragePool | AdaptiveMaxPool, x: Tensor, sizes: Tensor
) -> Replacement:
    olds, news = (declared_shape(b.model, y)[2:] for y in (x, b.root.outputs[0]))
    products = (old * new for old, new in zip(olds, news, strict=True))
    is_rounded = any(isinstance(n, int) and n > _EXACT_IN_F32 for n in products)
    return op.decompose(b, x, sizes) if is_rounded else None
