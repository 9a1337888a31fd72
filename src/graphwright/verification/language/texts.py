"""The tokens that the models are given: the user's, a text's, or random ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from graphwright.errors import UsageError, unknown_name
from graphwright.evaluation.archives import read_arrays
from graphwright.formats.runtime import Runtime
from graphwright.graph import Array
from graphwright.passes.kv_cache.decoder import BEAMS, MASK, POSITIONS, TOKENS
from graphwright.verification.language.ports import Ports
from graphwright.verification.measure import describe

_RANDOM_TOKENS = 2048
_TEXT = """\
The village stands where the river leaves the hills, and for most of its history the only way to \
reach it was by boat. In 1874 the county built a stone bridge with three arches, and within ten \
years the weekly market had doubled in size. Farmers brought wool, cheese and apples, and went \
home with salt, nails and news. The railway, when it came, passed twelve miles to the east. Some \
people thought that this would be the end of the place, but it is the reason why so many of the \
old houses are still there.

Water expands when it freezes, which is why ice floats and why pipes burst in winter. A lake \
therefore freezes from the top down, and the fish survive beneath the ice. If water behaved like \
most other liquids, the ice would sink, and the summer sun would never reach it.

"Did you remember to lock the door?" she asked. He thought for a moment, put down his bag, and \
walked back up the path. The key was still in the lock, and the cat was sitting on the step.

To find a word in a sorted list, look at the item in the middle. If it comes after the word, \
search the first half, and otherwise the second. Each step halves the work, so a list of a million \
words takes about twenty comparisons.
"""


def generated_text(runtimes: Iterable[Runtime], vocabulary: int, seed: int) -> tuple[str, Array]:
    """A description of the tokens, and the tokens."""
    for runtime in runtimes:
        if (tokens := runtime.tokenized(_TEXT)) and max(tokens) < vocabulary:
            return "an English text", np.array(tokens)
    return "random tokens", np.random.default_rng(seed).integers(0, vocabulary, _RANDOM_TOKENS)


def given_prompts(files: Sequence[Path], ports: Ports, notes: list[str]) -> list[Array]:
    """The rows of tokens in the files, without their padding."""
    prompts = []
    for file in files:
        arrays = read_arrays(file)
        try:
            prompts += _prompts(arrays, ports)
        except UsageError as error:
            raise error.within(file) from None
        if arrays:
            notes.append(f"only the tokens of {file} are used: the other inputs follow from them")
    return prompts


def _prompts(arrays: dict[str, Array], ports: Ports) -> list[Array]:
    """Takes the tokens and the mask out of `arrays`."""
    own = ports.tokens, ports.mask, ports.positions, *ports.caches
    known = [*filter(None, own), TOKENS, MASK, POSITIONS, BEAMS]
    for name in sorted(arrays.keys() - known):
        raise unknown_name("input", name, known)
    tokens = arrays.pop(ports.tokens, arrays.pop(TOKENS, None))
    if tokens is None:
        raise UsageError(f"the input {TOKENS!r}, which gives the prompt, is missing")
    if tokens.ndim not in (1, 2) or tokens.dtype.kind not in "iu":
        raise UsageError(f"the prompt is {describe(tokens)}; expected integers [batch, tokens]")
    tokens = np.atleast_2d(tokens)
    mask = arrays.pop(ports.mask or MASK, arrays.pop(MASK, np.ones_like(tokens)))
    is_token = np.atleast_2d(mask)[:, -tokens.shape[1] :] != 0
    if is_token.shape != tokens.shape:
        raise UsageError(f"the mask is {describe(mask)}, but the prompt is {describe(tokens)}")
    if not is_token.any():
        raise UsageError("the prompt has no tokens")
    if not 0 <= tokens[is_token].min() <= tokens[is_token].max() < ports.vocabulary:
        raise UsageError(f"the prompt has a token outside the vocabulary of {ports.vocabulary}")
    rows = zip(tokens.astype(np.int64), is_token, strict=True)
    return [row[kept] for row, kept in rows if kept.any()]
