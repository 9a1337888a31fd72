"""The calls that generation makes. Both models get the same tokens, whatever they predict."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from graphwright.graph import Array
from graphwright.record import Record
from graphwright.verification.language.ports import LONGEST_CALL, Limits

_SCORED = 512  # the most positions of a sequence whose logits are kept
_STEPS = (1,) * 6


class Call(Record):
    tokens: Array  # [rows, new]
    mask: Array  # [rows, past + new], and false for padding
    beams: Array  # for each row, the row of the previous call that it continues
    scored: Array  # [rows, new]: where the logits are compared

    @property
    def positions(self) -> Array:
        counts: Array = np.maximum(self.mask.cumsum(1) - 1, 0)
        return counts[:, -self.tokens.shape[1] :]

    def alone(self, row: int) -> Call:
        """One row, without its padding."""
        is_token = self.mask[row, -self.tokens.shape[1] :]
        tokens, scored = (x[row, is_token][None] for x in (self.tokens, self.scored))
        return Call(tokens, np.ones((1, self.mask[row].sum()), bool), np.arange(1), scored)


class Script(Record):
    """A prompt and the steps after it. `sequences` are the tokens that each row ends up with."""

    title: str
    calls: tuple[Call, ...]
    sequences: tuple[Array, ...]

    @property
    def is_padded(self) -> bool:
        return not self.calls[0].mask.all()


def single(text: Array, limits: Limits, scored: int = _SCORED) -> Script:
    """One sequence. One of its steps has several tokens, as the next turn of a chat has."""
    tokens = np.tile(text, (limits.rows[0], 1))
    steps = (*_STEPS, 3, 1) if len(tokens) == 1 else _STEPS
    return _script("one sequence", tokens, _sizes(len(text), steps, limits), scored=scored)


def at_once(text: Array, limits: Limits) -> Script:
    """One sequence, in as few calls as the limits allow."""
    tokens = np.tile(text, (limits.rows[0], 1))
    return _script("a prompt", tokens, _sizes(len(text), (), limits), scored=1)


def beam_search(texts: Array, limits: Limits) -> Script:
    """Rows that swap places at each step. Near the end, one of them is continued twice."""
    count, later = (_clipped(wanted, limits.rows) for wanted in (2, 3))
    sizes = _sizes(texts.shape[1], _STEPS, limits)
    beams = [np.arange(count), *(np.roll(np.arange(count), 1) for _ in sizes[1:])]
    if len(sizes) > 2:
        beams[-2:] = np.arange(later) % max(later - 1, 1), np.roll(np.arange(later), 1)
    return _script("reordered beams", np.resize(texts, (count, texts.shape[1])), sizes, beams)


def padded_batch(texts: Array, limits: Limits) -> Script:
    """Prompts that are padded on the left. The shortest has one token."""
    count, sizes = _clipped(3, limits.rows), _sizes(texts.shape[1], _STEPS, limits)
    padding = np.resize([sizes[0] - 1, 0, sizes[0] // 3], count)
    tokens = np.resize(texts, (count, texts.shape[1]))
    return _script("a left-padded batch", tokens, sizes, padding=padding)


def _sizes(length: int, steps: Sequence[int], limits: Limits) -> list[int]:
    """The number of tokens in each call. The steps take half of the sequence at most."""
    least, length = limits.tokens[0], int(min(length, limits.length))
    wanted = [_clipped(step, limits.tokens) for step in steps]
    tail = [n for n, total in zip(wanted, accumulate(wanted), strict=True) if total * 2 <= length]
    longest = _clipped(LONGEST_CALL, limits.tokens)
    whole, rest = divmod(length - sum(tail), longest)
    return [*[longest] * whole, *[rest] * (rest >= least), *tail] or [length]


def _clipped(size: int, bounds: tuple[int, float]) -> int:
    return int(min(max(size, bounds[0]), bounds[1]))


def _script(
    title: str,
    tokens: Array,
    sizes: Sequence[int],
    beams: Sequence[Array] = (),
    padding: Array | None = None,
    scored: int = _SCORED,
) -> Script:
    columns = np.arange(sum(sizes))
    tokens, calls = tokens[:, columns], []
    mask = columns >= (np.zeros(len(tokens)) if padding is None else padding)[:, None]
    for index, (start, stop) in enumerate(pairwise(accumulate(sizes, initial=0))):
        rows = beams[index] if beams else np.arange(len(tokens))
        tokens, mask = tokens[rows], mask[rows]
        is_scored = mask & (columns >= len(columns) - scored)
        calls.append(Call(tokens[:, start:stop], mask[:, :stop], rows, is_scored[:, start:stop]))
    sequences = (row[is_token] for row, is_token in zip(tokens, mask, strict=True))
    return Script(title, tuple(calls), tuple(sequences))
