"""Shapes and reshaping."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.shape import Range, Tile
from graphwright.ops.support.axes import resolve_axis

_BROADCAST_MODES = {mode: mode for mode in ("numpy", "bidirectional", "explicit", "pdpd")}
_BROADCAST_MODES["none"] = "explicit"


@reads("ShapeOf")
def shape_of(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b.cast(b.shape_of(x), layer.dtype("output_type", DType.i64))


@reads("Identity")
def identity(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return x


@reads("Reshape")
def reshape(b: Builder, layer: IrLayer, x: Tensor, target: Tensor) -> Tensor:
    target, special_zero = b.vector(target), layer.flag("special_zero")
    entries, shape = target.fact.ints or (), x.shape or ()
    if not special_zero or -1 not in entries:
        return b.reshape(x, target, special_zero=special_zero)
    copied = [axis for axis, entry in enumerate(entries[: len(shape)]) if entry == 0]
    if all(dims.at_least(shape[axis], 1) for axis in copied):
        return b.reshape(x, target, special_zero=True)

    # OpenVINO ignores the copied dims when it infers the -1, so they may be 0.
    def count(sizes: Tensor, length: int, left_out: list[int]) -> Tensor:
        kept = b.gather(sizes, [axis for axis in range(length) if axis not in left_out])
        return b.reduce(ReduceProd, kept, [0], keep_dims=True)

    rest = entries.index(-1)
    size = b.div(count(b.shape_of(x), x.rank, copied), count(target, len(entries), [*copied, rest]))
    sizes = [b.size(x, axis) if axis in copied else entry for axis, entry in enumerate(entries)]
    return b.reshape(x, [*sizes[:rest], size, *sizes[rest + 1 :]])


@reads("Squeeze")
def squeeze(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor | None = None) -> Tensor:
    """A static axis whose size is not 1 is kept; with `allow_axis_skip`, a dynamic one too."""
    may_skip = layer.flag("allow_axis_skip")
    listed = axes.fact.ints if axes else ()
    if listed and x.shape is None and not may_skip:
        return b.squeeze(x, *set(listed))
    if listed is not None and x.shape is not None:
        named = {resolve_axis(axis, x.rank) for axis in listed} or range(x.rank)
        is_one = {axis: dims.equal(x.shape[axis], 1) for axis in named}
        if None not in is_one.values() or (listed and not may_skip):
            return b.squeeze(x, *(axis for axis in named if is_one[axis] is not False))
    if may_skip and listed != ():
        raise Unsupported("whether it removes an axis depends on a size that is not known")
    from graphwright.ops.dynamic_axes import SqueezeDynamic

    return b(SqueezeDynamic(), x, axes if listed is None else None)


@reads("Unsqueeze")
def unsqueeze(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    if axes.fact.ints is not None:
        return b.unsqueeze(x, *set(axes.fact.ints))
    from graphwright.ops.dynamic_axes import UnsqueezeDynamic

    return b(UnsqueezeDynamic(), x, axes)


@reads("Transpose")
def transpose(b: Builder, layer: IrLayer, x: Tensor, perm: Tensor) -> Tensor:
    if perm.fact.ints is not None:
        return b.transpose(x, perm.fact.ints or reversed(range(x.rank)))
    from graphwright.ops.dynamic_axes import TransposeDynamic

    return b(TransposeDynamic(), x, perm)


@reads("Broadcast")
def broadcast(
    b: Builder, layer: IrLayer, x: Tensor, shape: Tensor, axes: Tensor | None = None
) -> Tensor:
    mode, shape = layer.choice("mode", "numpy", _BROADCAST_MODES), b.vector(shape)
    first = layer.int("axis", -1)
    ones = b.full(b.shape_of(shape), 1, DType.i64)
    if mode == "pdpd" and first >= 0:
        sizes = [b.slice(ones, 0, 0, first), b.shape_of(x), ones]
        x = b.reshape(x, b.slice(b.vector(sizes), 0, 0, b.size(shape, 0)))
    elif mode == "explicit" and x.shape != ():
        if axes is None:
            raise InvalidModel("an explicit broadcast needs the axes of its input")
        from graphwright.ops.indexing import ScatterND

        x = b.reshape(x, b(ScatterND(), ones, b.unsqueeze(b.vector(axes), 1), b.shape_of(x)))
    return b.expand(x, shape)


@reads("Tile")
def tile(b: Builder, layer: IrLayer, x: Tensor, repeats: Tensor) -> Tensor:
    """The input shape or the repeats, whichever is shorter, is padded with leading ones."""
    count = x.rank if repeats.fact.entries is None else len(repeats.fact.entries)
    if repeats.fact.size != count:
        raise Unsupported("the number of repeats must be known before the model runs")
    x = b.unsqueeze(x, *range(count - x.rank))
    return b(Tile(), x, b.vector([*[1] * (x.rank - count), repeats]))


@reads("Range")
def range_(b: Builder, layer: IrLayer, start: Tensor, stop: Tensor, step: Tensor) -> Tensor:
    dtype = layer.dtype("output_type", start.dtype)
    bounds = [b.scalar(bound) for bound in (start, stop, step)]
    is_wider = dtype.is_float and any(
        t.dtype.is_float and t.dtype.bits > dtype.bits for t in bounds
    )
    wide = DType.f64 if is_wider else dtype
    return b.cast(b(Range(), *(b.cast(bound, wide) for bound in bounds)), dtype)
