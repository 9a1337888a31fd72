"""The `Target` interface, through which the pipeline lowers and writes a model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from graphwright.formats.exporting.lowering import Lowerer, Lowerers, Patch
from graphwright.formats.exporting.workarounds import Catalogue
from graphwright.formats.extensions import REGISTERED, Extensions
from graphwright.formats.io.atomic_write import Progress
from graphwright.graph import Model, Node, Op
from graphwright.passes.precision.pins import Pins
from graphwright.record import Record
from graphwright.rewrite import Rule

if TYPE_CHECKING:
    from graphwright.passes.compression.plan import Plan, Reader


class Written(Record):
    files: tuple[Path, ...]
    needs: str  # the oldest runtime, or the opset, that can read them


class Target(Record):
    """An output format with its options. A subclass adds a field for each option of its own."""

    fp16: bool = False
    tune_fp16: Callable[[Model, Target, Pins], Pins] | None = None  # pins more, for --max-error
    weights: str | None = None  # "int8" or "int4"
    group_size: int | None = None
    tune_weights: Callable[[Model, Target, Plan], Plan] | None = None  # adds bits, likewise
    extensions: Extensions = REGISTERED
    release: str | None = None  # of the runtime that must run the model; None is the newest
    may_get_weights: bool = False  # a later `save` may ask for `weights`

    format: ClassVar[str]
    writers: ClassVar[Lowerers]
    workarounds: ClassVar[Catalogue] = Catalogue()
    is_reshapeable: ClassVar[bool] = False  # its runtime lets users change an input's static dims
    has_variables: ClassVar[bool] = False  # its runtime keeps state between calls
    computes_in_fp16: ClassVar[bool] = False  # with `fp16`, which otherwise changes only storage

    def for_model(self, model: Model) -> Self:
        """A copy with the source-dependent options, such as the opset, filled in."""
        return self

    def rules(self) -> Sequence[Rule]:
        """Format-specific peephole rules that shrink a legalised graph. They run last."""
        return ()

    def writer_of(self, kind: type[Op]) -> Lowerer | None:
        return self.extensions.writers[self.format].get(kind) or self.writers.get(kind)

    def supports(self, kind: type[Op]) -> bool:
        """True if the format has the op. A composite that it lacks is decomposed, never fused."""
        raise NotImplementedError

    def is_legal(self, node: Node) -> bool:
        """Can this composite be written whole? If not, legalisation decomposes it."""
        return self.supports(type(node.op))

    def quantized_reader(self) -> Reader:
        """Builds the form in which the runtime computes from a quantised matrix."""
        raise NotImplementedError

    def lower(self, model: Model, patch: Patch | None = None) -> None:
        """Turn every node into one of the format's own."""
        raise NotImplementedError

    def reduce_precision(self, model: Model, pins: Pins) -> None:
        """Convert a lowered model to fp16, except for what is pinned to f32."""
        raise NotImplementedError

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        """Write a lowered model."""
        raise NotImplementedError
