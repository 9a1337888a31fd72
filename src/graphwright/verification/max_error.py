"""`--max-error`: store as many weights in fp16 as a limit on the measured error allows."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate, count
from math import sqrt
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from graphwright.errors import UsageError
from graphwright.formats.ir.writer import IrTarget
from graphwright.graph import DType, Graph, Model
from graphwright.verification.measure import Gap

_GROUPS = 10  # each group of weights costs one trial conversion


class MeasuredTarget(IrTarget):
    """An IR target that keeps weights in f32 until `measure(path)` is at most `limit`."""

    limit: float = 0.0
    measure: Callable[[Path], Gap] = lambda path: Gap()

    @classmethod
    def of(cls, plain: IrTarget, limit: float, measure: Callable[[Path], Gap]) -> Self:
        return cls(**vars(plain), limit=limit, measure=measure)

    def reduce_precision(self, model: Model) -> None:
        sizes = _named_weights(model.graph)
        with TemporaryDirectory() as folder:

            @cache
            def gap_keeping(kept: frozenset[str]) -> Gap:
                target, trial, path = (
                    IrTarget(keep_f32=kept),
                    model.copy(),
                    Path(folder, "trial.xml"),
                )
                target.reduce_precision(trial)
                target.write(trial, path)
                return self.measure(path)

            kept = weights_to_keep(sizes, gap_keeping, self.limit)
            reached, plain = gap_keeping(kept), gap_keeping(frozenset())
        share = sum(sizes[name] for name in kept) / max(1, sum(sizes.values()))
        model.notes.append(
            f"{reached}, with {len(kept)} of {len(sizes)} weights kept in f32 "
            f"({share:.1%} of their bytes); plain --fp16: {plain}"
        )
        IrTarget(keep_f32=kept).reduce_precision(model)


def weights_to_keep(
    sizes: Mapping[str, int], gap_keeping: Callable[[frozenset[str]], Gap], limit: float
) -> frozenset[str]:
    """Choose the weights to keep in f32.

    Rounding errors add in quadrature, so groups with the most squared error per byte come first.
    """
    everything = frozenset(sizes)
    if not gap_keeping(frozenset()).exceeds(limit):
        return frozenset()
    if (least := gap_keeping(everything)).exceeds(limit):
        raise UsageError(
            f"no choice of weights meets --max-error {limit:g}. With all in f32: {least}",
            "Raise the limit, or look for the cause with --verify and no --fp16.",
        )

    def error_per_byte(group: list[str]) -> float:
        alone = gap_keeping(everything.difference(group))
        return min(alone.severity, 1) ** 2 / sum(sizes[name] for name in group)

    order = [
        name for group in sorted(_groups(sizes), key=error_per_byte, reverse=True) for name in group
    ]

    def is_enough(length: int) -> bool:
        return not gap_keeping(frozenset(order[:length])).exceeds(limit)

    # The error is not monotonic, but bisection always ends on a length that met the limit.
    return frozenset(order[: bisect_left(range(len(order)), True, lo=1, key=is_enough)])


def _groups(sizes: Mapping[str, int]) -> list[list[str]]:
    """Group weights by size, then by graph order. Larger weights get smaller groups."""
    names = sorted(sizes, key=sizes.__getitem__)
    if len(names) <= _GROUPS:
        return [[name] for name in names]
    *starts, total = accumulate((sqrt(sizes[name]) for name in names), initial=0.0)
    groups: dict[int, list[str]] = {}
    for name, start in zip(names, starts, strict=True):
        groups.setdefault(int(start / total * _GROUPS), []).append(name)
    return list(groups.values())


def _named_weights(graph: Graph) -> dict[str, int]:
    """Return the bytes of each f32 weight, by name. Unnamed (folded) weights are given names."""
    tensors = [tensor for node in graph.walk() for tensor in node.outputs]
    taken = {name for tensor in tensors for name in tensor.names}
    fresh = (name for n in count(1) if (name := f"weight_{n}") not in taken)
    sizes = {}
    for tensor in tensors:
        if tensor.weight and tensor.weight.size and tensor.dtype is DType.f32:
            tensor.names = tensor.names or [next(fresh)]
            sizes[tensor.names[0]] = tensor.weight.nbytes
    return sizes
