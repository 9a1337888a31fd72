"""What a tensor's recorded strides say of where its elements lie."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.dims import Dim, SymbolTable
from graphwright.formats.pytorch.formulas import parse_formula
from graphwright.formats.pytorch.program import Extent, Formula, Meta
from graphwright.graph.facts import element_count


def same_addresses(first: Meta, second: Meta) -> bool:
    """Whether both have their elements, taken in row-major order, at the same offsets."""
    a, b, c, d = traced(first.sizes, first.strides, second.sizes, second.strides)
    return _runs(a, b) == _runs(c, d)


def same_strides(first: Meta, second: Meta) -> bool:
    a, b = traced(first.strides, second.strides)
    return a == b


def dense_order(meta: Meta) -> list[int] | None:
    """The axes from the slowest to the fastest. None if the elements overlap or have gaps."""
    sizes, strides = traced(meta.sizes, meta.strides)
    axes = list(range(len(sizes)))
    if 0 in sizes or [stride for _, stride in _runs(sizes, strides)] in ([], [1]):
        return axes
    by_stride = {strides[axis]: axis for axis in axes if sizes[axis] != 1}
    order: list[int] = []
    step: Dim = 1
    while step in by_stride:
        order.insert(0, by_stride.pop(step))
        step *= sizes[order[0]]
    rest = [axis for axis in axes if axis not in order]
    return rest + order if all(sizes[axis] == 1 for axis in rest) else None


def lies_within(view: Meta, dense: Meta) -> bool:
    """Whether a view addresses only elements of a dense tensor on the same storage."""
    groups = view.sizes, view.strides, dense.sizes, (view.offset, dense.offset)
    sizes, strides, whole, (offset, start) = traced(*groups)
    span = dims.total((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    end = start + element_count(whole)
    return bool(dims.at_least(offset, start) and dims.less(offset + span, end))


def traced(*groups: Sequence[Extent]) -> list[list[Dim]]:
    """The extents as they were for the example inputs, or as formulas if one depends on data."""
    formulas = [x for group in groups for x in group if isinstance(x, Formula)]
    if all(formula.hint is not None for formula in formulas):
        return [[x if isinstance(x, int) else x.hint or 0 for x in group] for group in groups]
    symbols = SymbolTable()

    def symbol(name: str) -> Dim:
        return symbols.named(name, 2)  # torch traces as if no dynamic size were 0 or 1

    def dim(extent: Extent) -> Dim:
        known = extent if isinstance(extent, int) else parse_formula(extent.text, symbol)
        return symbol(str(extent)) if known is None else known

    return [list(map(dim, group)) for group in groups]


def _runs(sizes: Sequence[Dim], strides: Sequence[Dim]) -> list[tuple[Dim, Dim]]:
    """Each size and stride, without axes of size 1, and with adjoining axes merged."""
    runs: list[tuple[Dim, Dim]] = []
    for size, stride in zip(sizes, strides, strict=True):
        if runs and size != 1 and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size != 1:
            runs.append((size, stride))
    return runs
