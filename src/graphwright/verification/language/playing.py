"""Making a script's calls on a decoder, whether its cache is ports or state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphwright.formats.runtime import Refusal, Runtime, Values
from graphwright.graph import Array, Shape
from graphwright.verification.language.ports import Ports
from graphwright.verification.language.scripts import Call, Script
from graphwright.verification.measure import describe

_EMBEDDINGS = 251  # the rows of the random table for a decoder that takes embeddings


class Scores(NamedTuple):
    logits: Array  # [scored positions, vocabulary]
    others: Values


class Player:
    def __init__(self, runtime: Runtime, ports: Ports) -> None:
        self.runtime, self.ports = runtime, ports
        self._declared = {p.name: p.declared for p in runtime.model.graph.parameters}

    def play(self, script: Script, others: Sequence[str] = ()) -> Iterator[Scores]:
        """The results of each call, with the outputs in `others`.

        A decoder that takes no left padding runs each row alone, and gives only its logits.
        """
        if not script.is_padded or self.ports.takes_left_padding:
            return self._scored(script.calls, others)
        rows = range(len(script.sequences))
        alone = [self._scored([call.alone(row) for call in script.calls], ()) for row in rows]
        steps = zip(*alone, strict=True)
        return (Scores(np.concatenate([row.logits for row in step]), {}) for step in steps)

    def _scored(self, calls: Sequence[Call], others: Sequence[str]) -> Iterator[Scores]:
        name = self.ports.logits
        for call, (_, got) in zip(calls, self.exchanges(calls, [name, *others]), strict=True):
            yield Scores(_scored_logits(got[name], call), {other: got[other] for other in others})

    def exchanges(
        self, calls: Sequence[Call], names: Sequence[str]
    ) -> Iterator[tuple[Values, Values]]:
        """Each call's inputs, and its values of at least the tensors in `names`."""
        presents = [output for output, _ in self.ports.caches.values()]
        run = self.runtime.start(list(dict.fromkeys([*names, *presents])))
        got = None
        for call in calls:
            inputs = self.inputs(call, got)
            got = run(inputs)
            yield inputs, got

    def inputs(self, call: Call, previous: Values | None = None) -> Values:
        """`previous` are the outputs of the call before, if there was one."""
        ports, declared = self.ports, self._declared
        is_embedded = declared[ports.tokens].rank > 2
        arrays = {
            ports.tokens: self._table[call.tokens % _EMBEDDINGS] if is_embedded else call.tokens,
            ports.mask: call.mask,
            ports.positions: call.positions,
            ports.beams: call.beams,
        }
        inputs = {name: x.astype(declared[name].dtype.numpy) for name, x in arrays.items() if name}
        for name, (output, axis) in ports.caches.items():
            sizes = ports.cache_shapes[name]
            if previous is None:
                shape = [size if isinstance(size, int) else len(call.beams) for size in sizes]
                shape[axis] = 0
                inputs[name] = np.zeros(shape, declared[name].dtype.numpy)
            else:
                inputs[name] = _reordered(previous[output], call.beams, _row_axis(sizes, axis))
        return inputs

    @cached_property
    def _table(self) -> Array:
        width = self._declared[self.ports.tokens].dims[2]
        if not isinstance(width, int):
            raise Refusal(f"the width of {self.ports.tokens!r} is not known")
        return np.random.default_rng(0).normal(size=(_EMBEDDINGS, width))


def _row_axis(cache: Shape, growing: int) -> int:
    free = (axis for axis, size in enumerate(cache) if not isinstance(size, int))
    return next((axis for axis in free if axis != growing), 0)


def _reordered(cache: Array, beams: Array, axis: int) -> Array:
    if cache.ndim <= axis or cache.shape[axis] <= beams.max():
        raise Refusal(f"a cache is {describe(cache)}, and lacks a row for each sequence")
    return cache.take(beams, axis)


def _scored_logits(logits: Array, call: Call) -> Array:
    """Some decoders give the logits of the last position only."""
    rows = logits[:, None] if logits.ndim == 2 else logits
    if rows.ndim != 3 or rows.shape[:2] not in (call.scored.shape, (len(call.scored), 1)):
        raise Refusal(f"the logits are {describe(logits)}, for the tokens {describe(call.tokens)}")
    scored: Array = rows[call.scored[:, -rows.shape[1] :]]
    return scored.astype(np.float32, copy=False)
