"""Kaldi's nnet1, nnet2 and nnet3 models, binary or text, read without Kaldi."""

from __future__ import annotations

import re
from pathlib import Path

from graphwright.formats.format import EXPLICIT_STATE, Format, FormatOption, Lazy, Match
from graphwright.formats.io.model_file import ModelFile

# An nnet1 file may start with its first component: a type, and two dims.
_START = r"(?:\0B|\s*)<(?:(?:TransitionModel|Nnet3?)>\s|\w+>\s+(?:\x04|\d+\s+\d+\s))"


def _sniff(file: ModelFile) -> Match:
    return Match.YES if re.match(_START, file.head_text) else Match.NO


FORMAT = Format(
    name="Kaldi",
    sniff=_sniff,
    read=Lazy(f"{__name__}.reader", "read_kaldi"),
    operators=Lazy(f"{__name__}.component", "OPERATORS"),
    options=(
        FormatOption(
            "chunk",
            "N|NAME",
            "Stream a Kaldi model: take N frames a call, or any number, and keep context as state.",
        ),
        EXPLICIT_STATE,
        FormatOption("frame_subsampling", "N", "Give every Nth frame of a Kaldi model's results."),
        FormatOption.switch("remove_softmax", "Drop a Kaldi model's final softmax or log-softmax."),
        FormatOption.switch("subtract_priors", "Subtract the log priors that a Kaldi model holds."),
        FormatOption("counts", "PATH", "Subtract the log priors of Kaldi's class counts.", Path),
    ),
    remarks="`CompositeComponent` and `DistributeComponent` are expanded into other nodes.",
)
