"""Checking numerically that a rebatched model matches its source on every row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.evaluation.inputgen.values import accepted_samples, sample_inputs
from graphwright.graph import Array, Graph, Model, Tensor
from graphwright.graph.execution import Program
from graphwright.passes.rebatch.placement import Batched, Place

_BATCHES = 3
_TOLERANCES = {
    2: 2e-2,
    4: 2e-3,
    8: 1e-6,
}  # by a float's size in bytes; relative to the largest value


class Trial:
    """Test inputs: several batches for the source, concatenated into one for the new model."""

    def __init__(self, source: Model, axes: Mapping[str, int], baked: int) -> None:
        self._source, self._baked = source.graph, baked
        first, _ = next(accepted_samples(source))
        sizes = {
            dim.symbol.name: size
            for tensor, array in zip(source.graph.inputs, first.values(), strict=True)
            for dim, size in zip(tensor.dims, array.shape, strict=True)
            if isinstance(dim, dims.Expr) and dim.symbol
        }
        random = np.random.default_rng(1)
        drawn = [first, *(sample_inputs(source, random, sizes) for _ in range(_BATCHES - 1))]
        self._runs = [[(run if n in axes else first)[n] for n in first] for run in drawn]
        self._joined = [
            np.concatenate([run[name] for run in drawn], axes[name]) if name in axes else value
            for name, value in first.items()
        ]

    def first_wrong(self, graph: Graph, pairs: Sequence[tuple[Tensor, Batched]]) -> Tensor | None:
        """The first source tensor in `pairs` whose counterpart in `graph` has different values."""
        program = Program(self._source, [old for old, _ in pairs])
        wanted = zip(*map(program.run, self._runs), strict=True)
        got = Program(graph, [new.tensor for _, new in pairs]).run(self._joined)
        for (old, new), parts, whole in zip(pairs, wanted, got, strict=True):
            if not _agrees(whole, self._interleaved(parts, new.place)):
                return old
        return None

    def _interleaved(self, parts: Sequence[Array], place: Place | None) -> Array:
        if place is None:
            return parts[-1]
        shape, axis = parts[0].shape, place.axis
        inner = dims.floordiv(place.row[axis], place.outer)
        if isinstance(place.outer, int):
            outer = place.outer
        elif isinstance(inner, int):
            outer = shape[axis] // (inner * self._baked)
        else:
            raise Unsupported("the batch lies between two dynamic sizes in one axis")
        blocks = [part.reshape(*shape[:axis], outer, -1, *shape[axis + 1 :]) for part in parts]
        return np.concatenate(blocks, axis + 1).reshape(*shape[:axis], -1, *shape[axis + 1 :])


def _agrees(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape:
        return False
    if wanted.dtype.kind in "biuO":
        return bool(np.array_equal(got, wanted))
    got, ideal = got.astype(np.float64), wanted.astype(np.float64)
    scale = np.abs(ideal[np.abs(ideal) < 1e30]).max(initial=0)
    allowed = _TOLERANCES.get(wanted.itemsize, 0.1)
    return bool(np.allclose(got, ideal, allowed, allowed * scale, equal_nan=True))
