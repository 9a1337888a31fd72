"""What the pipeline needs to know of the format that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from graphwright.formats.io.atomic_write import Progress
from graphwright.graph import Model, Op
from graphwright.record import Record
from graphwright.rewrite import Rule


class Written(Record):
    files: tuple[Path, ...]
    needs: str  # the oldest runtime, or the opset, that can read them


class Target(Record):
    """A format with its options."""

    format: ClassVar[str]

    def for_model(self, model: Model) -> Self:
        """The target with the options settled that depend on the source."""
        return self

    def rules(self) -> Sequence[Rule]:
        """What makes a legal graph smaller in this format alone. They run last."""
        return ()

    def supports(self, kind: type[Op]) -> bool:
        """Can it hold such an op whole? If not, a composite is decomposed, and never fused."""
        raise NotImplementedError

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        """Lower the model, which changes it, and write it."""
        raise NotImplementedError
