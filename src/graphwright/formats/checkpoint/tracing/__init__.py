"""Tracing one step of a checkpoint's decoder. This imports torch, so readers use the worker."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from transformers.utils import logging

from graphwright.formats.checkpoint.failures import refusing
from graphwright.formats.checkpoint.step import TracedStep
from graphwright.formats.checkpoint.tracing.decoder import Decoder
from graphwright.formats.checkpoint.tracing.experts import spell_out_experts
from graphwright.formats.checkpoint.tracing.exporting import exported
from graphwright.formats.checkpoint.tracing.loading import Shapes, decoder_of, loaded
from graphwright.formats.checkpoint.tracing.masks import broadcast_masks, unmasked_windows
from graphwright.formats.checkpoint.tracing.placeholders import take_layouts
from graphwright.formats.checkpoint.tracing.rotary import compute_frequencies


def check(folder: Path) -> None:
    """Raise unless the configuration is that of a decoder that transformers has."""
    with quietly():
        decoder_of(folder)


def trace(folder: Path, shapes: Shapes) -> TracedStep:
    with quietly(), torch.no_grad():
        architecture, config, notes = decoder_of(folder)
        model, remarks = loaded(architecture, config, shapes)
        with refusing(f"torch cannot trace {type(model).__name__}"), broadcast_masks() as windows:
            notes += remarks + spell_out_experts(model) + compute_frequencies(model)
            layouts = take_layouts(model)
            archive, longest = exported(Decoder(model))
            notes += unmasked_windows(model, windows)
    if longest is not None:
        notes.append(f"it is right for up to {longest} tokens, the past included")
    return TracedStep(archive, layouts, longest, tuple(notes))


@contextmanager
def quietly() -> Iterator[None]:
    """What transformers would log is in our errors and notes."""
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()
