"""What the pipeline needs to know of the format that it writes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from graphwright.formats.exporting.lowering import Lowerer, Lowerers
from graphwright.formats.extensions import REGISTERED, Extensions
from graphwright.formats.io.atomic_write import Progress
from graphwright.graph import Model, Op
from graphwright.record import Record
from graphwright.rewrite import Rule


class Written(Record):
    files: tuple[Path, ...]
    needs: str  # the oldest runtime, or the opset, that can read them


class Target(Record):
    """A format with its options. A subclass has a field for each other option that it takes."""

    fp16: bool = False
    extensions: Extensions = REGISTERED

    format: ClassVar[str]
    writers: ClassVar[Lowerers]
    is_reshapeable: ClassVar[bool] = False  # its runtime lets users change an input's static dims

    def for_model(self, model: Model) -> Self:
        """The target with the options settled that depend on the source."""
        return self

    def rules(self) -> Sequence[Rule]:
        """What makes a legal graph smaller in this format alone. They run last."""
        return ()

    def writer_of(self, kind: type[Op]) -> Lowerer | None:
        return self.extensions.writers[self.format].get(kind) or self.writers.get(kind)

    def supports(self, kind: type[Op]) -> bool:
        """Can it hold such an op whole? If not, a composite is decomposed, and never fused."""
        raise NotImplementedError

    def lower(self, model: Model) -> None:
        """Turn every node into one of the format's own."""
        raise NotImplementedError

    def reduce_precision(self, model: Model) -> None:
        """Move to f16 what a lowered model can have in f16."""
        raise NotImplementedError

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        """Write a lowered model."""
        raise NotImplementedError
