"""Choosing the scripts that both decoders allow, and playing them on the source."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from graphwright.errors import UsageError
from graphwright.formats.runtime import Refusal
from graphwright.graph import Array
from graphwright.verification.comparison import VerifyOptions
from graphwright.verification.language import scripts
from graphwright.verification.language.playing import Player, Scores
from graphwright.verification.language.ports import Limits
from graphwright.verification.language.scripts import Script
from graphwright.verification.language.texts import generated_text, given_prompts

_LENGTH, _ROW_LENGTH = 96, 24  # the tokens of one sequence, and of each row in a batch
_ROWS = 3
_LONGEST_WINDOW = 1024  # passing a longer one takes a large model many minutes
_SCORED_PAST_WINDOW = 32


class Run(NamedTuple):
    script: Script
    expected: list[Scores]


class Reference:
    """The `runs`, with the source's results. `text` says what their tokens are."""

    def __init__(
        self, source: Player, converted: Player, options: VerifyOptions, notes: list[str]
    ) -> None:
        self._source, self._converted, self._notes = source, converted, notes
        self.limits = Limits()
        for side in (source, converted):
            self.limits = self.limits.within(side.runtime.model, side.ports)
        if prompts := given_prompts(options.inputs, source.ports, notes):
            self.text, self._tokens = "the given prompts", np.concatenate(prompts)
            self.runs = [self._given(prompt) for prompt in prompts]
            kinds = list(self._batches())
        else:
            runtimes = source.runtime, converted.runtime
            self.text, self._tokens = generated_text(
                runtimes, source.ports.vocabulary, options.seed
            )
            self.runs, kinds = [], [(self._single, _LENGTH), *self._batches()]
        count = len(kinds) if prompts else options.runs or len(kinds)
        for index, (build, length) in zip(range(count), cycle(kinds), strict=False):
            self._add(partial(build, index * _LENGTH), length)
        self._pass_windows()

    def _given(self, prompt: Array) -> Run:
        if len(prompt) > self.limits.length:
            raise UsageError(f"a prompt is longer than the limit of {self.limits.length} tokens")
        try:
            return self._played(scripts.single(prompt, self.limits))
        except Refusal as refusal:
            raise UsageError(f"the source refuses a prompt: {refusal}") from refusal

    def _batches(self) -> Iterator[tuple[Callable[[int, int], Script], int]]:
        limits, source, converted = self.limits, self._source.ports, self._converted.ports
        if limits.rows[1] < 2:
            return
        if all(ports.beams or not ports.has_state for ports in (source, converted)):
            yield partial(self._batch, scripts.beam_search), _ROW_LENGTH
        # State in GenAI's form must take left padding, even if the source's attention does not.
        may_run_alone = converted.beams and limits.rows[0] == limits.tokens[0] == 1
        if converted.takes_left_padding and (source.takes_left_padding or may_run_alone):
            yield partial(self._batch, scripts.padded_batch), _ROW_LENGTH
        elif source.mask and not converted.mask:
            self._notes.append("padding was not checked, as the converted model has no mask")

    def _excerpt(self, start: int, length: int) -> Array:
        return self._tokens.take(np.arange(start, start + length), mode="wrap")

    def _single(self, start: int, length: int) -> Script:
        length = int(min(length, self._source.ports.last_position + 1))
        return scripts.single(self._excerpt(start, length), self.limits)

    def _batch(self, build: Callable[[Array, Limits], Script], start: int, length: int) -> Script:
        return build(self._excerpt(start, _ROWS * length).reshape(_ROWS, length), self.limits)

    def _add(self, build: Callable[[int], Script], length: int) -> None:
        """A table of positions may limit the length, so shorter sequences are tried too."""
        refusals = []
        for script in (build(length // divisor) for divisor in (1, 2, 4, 8)):
            try:
                self.runs.append(self._played(script))
            except Refusal as refusal:
                refusals.append(f"the source refuses {script.title}: {refusal}")
            else:
                return
        if not self.runs:
            raise Refusal(refusals[0])
        self._notes.append(refusals[0])

    def _pass_windows(self) -> None:
        """A wrong sliding window shows only in a sequence that is longer."""
        windows = sorted(self._source.ports.windows | self._converted.ports.windows)
        reachable = [n for n in windows if n <= _LONGEST_WINDOW and n < self.limits.length]
        if reachable and (length := reachable[-1] * 5 // 4) > self._longest():
            script = scripts.single(self._excerpt(0, length), self.limits, _SCORED_PAST_WINDOW)
            try:
                self.runs.append(self._played(script.replace(title="a long sequence")))
            except Refusal as refusal:
                self._notes.append(f"the source refuses {length} tokens: {refusal}")
        for window in (n for n in windows if self._longest() <= n < self.limits.length):
            self._notes.append(
                f"no sequence was longer than the sliding window of {window} tokens; "
                "to check that, give a longer prompt"
            )

    def _longest(self) -> int:
        return max(len(tokens) for run in self.runs for tokens in run.script.sequences)

    def _played(self, script: Script) -> Run:
        source = self._source
        others = [] if script.is_padded else source.ports.other_outputs(source.runtime.model)
        return Run(script, list(source.play(script, others)))
