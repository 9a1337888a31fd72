"""Sparse constants. Each level of their traversal is dense or compressed, as the rows of CSR."""

from __future__ import annotations

from math import prod

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tflite.enums import ENUMS
from graphwright.formats.tflite.tables import Table
from graphwright.graph import Array, Weight
from graphwright.graph.recipes import Computed
from graphwright.graph.weights import ArrayWeight

_DENSE_LIMIT = 1 << 28  # elements


def densified(values: Weight, name: str, shape: tuple[int, ...], sparsity: Table) -> Weight:
    if not 0 < prod(shape) <= _DENSE_LIMIT or not shape:
        raise Unsupported(f"the sparse tensor {name!r} has the shape {list(shape)}")
    try:
        places = _places(shape, sparsity, values.size)
    except (LookupError, ValueError) as error:
        raise InvalidModel(f"the indices of {name!r} are invalid: {error}") from None

    def scatter(stored: Array, places: Array) -> Array:
        dense = np.zeros(prod(shape), stored.dtype)
        dense[places] = stored[: places.size]
        return dense.reshape(shape)

    if not places.size:
        return ArrayWeight(np.zeros(shape, values.dtype.numpy))
    return Computed(values.dtype, shape, scatter, "densify", values, ArrayWeight(places))


def _places(shape: tuple[int, ...], sparsity: Table, count: int) -> Array:
    """The flat position in the dense tensor of each stored value."""
    order, levels = sparsity["traversal_order"].tolist(), sparsity["dim_metadata"]
    blocked = sparsity["block_map"].tolist()
    if sorted(order) != list(range(len(shape) + len(blocked))) or len(levels) != len(order):
        raise ValueError("the traversal does not visit each axis once")
    sizes, strides = list(shape), [prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, len(shape)):
        block = levels[order.index(inner)]["dense_size"]
        if not 0 <= axis < len(shape) or block < 1 or sizes[axis] % block:
            raise ValueError(f"axis {axis} has no blocks of {block}")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    places = np.zeros(1, np.int32)
    for position, (axis, level) in enumerate(zip(order, levels, strict=True)):
        if not level["format"]:
            later = [other for other in levels[position:] if other["format"]]
            most = _vector(later[0], "array_segments").size if later else count
            if level["dense_size"] != sizes[axis] or places.size * sizes[axis] > most:
                raise ValueError(f"axis {axis} does not fit the data")
            steps = np.arange(sizes[axis] if places.size else 0, dtype=np.int32)
            places = (places[:, None] + steps * strides[axis]).ravel()
            continue
        ends = _vector(level, "array_segments")[: places.size + 1]
        indices = _vector(level, "array_indices")[: ends[places.size]]
        if ends[0] or ends[-1] != indices.size or np.any((indices < 0) | (indices >= sizes[axis])):
            raise ValueError(f"one is out of range for axis {axis}")
        places = np.repeat(places, np.diff(ends)) + indices * strides[axis]
    if places.size > count:
        raise ValueError("there are more of them than values")
    return places


def _vector(level: Table, name: str) -> Array:
    table = level.union(name, "SparseIndexVector")
    if table is None or table.kind not in ENUMS["SparseIndexVector"]:
        raise ValueError(f"a compressed axis has no {name}")
    values: Array = table["values"].astype(np.int32)
    return values
