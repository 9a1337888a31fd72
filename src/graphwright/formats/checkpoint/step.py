"""What tracing returns: one step of generation, as a program without the checkpoint's weights."""

from __future__ import annotations

from collections.abc import Mapping

from graphwright.formats.checkpoint.layouts import Layout
from graphwright.record import Record

NAMESPACE = "graphwright"  # of the two ops that stand for repeated blocks: see unrolling.py


class TracedStep(Record):
    archive: bytes  # a .pt2 file
    layouts: Mapping[str, Layout]  # of each weight that the archive only has the shape of
    longest: int | None  # the most tokens, the past included, for which the program is right
    notes: tuple[str, ...]
