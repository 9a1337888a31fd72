"""Model-wide data for readers: the function library, the variables and the weight file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from graphwright.formats.importing.cutting import Scope
from graphwright.formats.tensorflow.files import Source
from graphwright.formats.tensorflow.library import Library
from graphwright.formats.tensorflow.operations import Body, Operation
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder

if TYPE_CHECKING:
    from graphwright.formats.tensorflow.variables import Variables

ConvertNodes: TypeAlias = Callable[
    [Builder, Sequence[Operation], Sequence[str], Scope], list[Tensor]
]


class Context:
    """Shared by all readers of one model. `operations` are its top-level nodes."""

    def __init__(
        self,
        source: Source,
        library: Library,
        operations: Sequence[Operation],
        convert: ConvertNodes,
    ) -> None:
        self.file, self.library, self.operations = source.file, library, operations
        self._source, self._convert = source, convert

    @cached_property
    def variables(self) -> Variables:
        from graphwright.formats.tensorflow.variables import Variables

        return Variables(self._source, self.library, self.operations)

    def convert_body(
        self, b: Builder, body: Body, inputs: Mapping[int, Tensor], wanted: Sequence[str]
    ) -> list[Tensor]:
        """Import the part of a body that computes `wanted`. `inputs` are keyed by position."""
        scope = {body.inputs[position]: x for position, x in inputs.items()}
        nodes = body.region(wanted)[::-1]
        return self._convert(b, nodes, (*wanted, *body.effects), scope)[: len(wanted)]
