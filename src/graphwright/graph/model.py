"""A model: its graph and its model-level metadata."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from copy import copy
from typing import Any, TypeAlias

from graphwright.dims import Requirement, Symbol
from graphwright.errors import unknown_name
from graphwright.graph.op import Constant, Parameter, Result
from graphwright.graph.source_files import SourceFiles
from graphwright.graph.structure import Graph, Origin, Tensor

Layout: TypeAlias = tuple[str, ...]  # a label per axis; "?" is unknown, "..." any number of axes


class Model:
    """A model of any format, as a graph of graphwright's own ops. `load` returns one.

    `print(model)` lists its nodes, with their types and shapes.
    """

    def __init__(self, graph: Graph, name: str = "model") -> None:
        self.graph = graph
        self.name = name
        self.source = ""  # where it was read from, for messages
        self.files = SourceFiles()
        self.given: object = None  # the torch program in memory that it was read from, if any
        self.format: str | None = None  # the name of the format that it was read from
        self.format_options: Mapping[str, Any] = {}  # the options that it was read with
        self.layouts: Mapping[str, Layout] = {}  # of the inputs and outputs that were given one
        self.aliases: Mapping[str, str] = {}  # a second name in IR, for an input or an output
        self.centred: Mapping[str, str] = {}  # for an input, its tensor less a mean image
        self.state_ports: Mapping[str, str] = {}  # for a reader's state input, its next value
        self.wants_kv_cache = False  # its reader asks for the stage of `--kv-cache`
        self.companions: Mapping[str, bytes | None] = {}  # files beside its IR; None is no file
        self.claimed_dims: frozenset[str] = frozenset()  # dim names from the file, not the user
        self.separated_dims: Mapping[int, Symbol] = {}  # see passes/shared_dims.py
        self.requirements: dict[
            Requirement, Origin | None
        ] = {}  # constraint -> first node to need it
        self.metadata: dict[str, str] = {}
        self.notes: list[str] = []  # messages on changes that a user may not expect
        self.format_data: dict[str, Any] = {}  # per format: data that only its writer uses

    def copy(self) -> Model:
        twin = copy(self)
        twin.graph = self.graph.copy()
        twin.requirements = self.requirements.copy()
        twin.notes = self.notes.copy()
        twin.metadata = self.metadata.copy()
        twin.format_data = self.format_data.copy()
        return twin

    def tensors(self) -> dict[str, Tensor]:
        """The top-level tensors, by each of their names."""
        tensors = (tensor for node in self.graph.nodes for tensor in node.outputs)
        return {name: tensor for tensor in tensors for name in tensor.names}

    def tensor(self, name: str) -> Tensor:
        """The top-level tensor with this name. An unknown name raises an error with suggestions."""
        tensors = self.tensors()
        if name not in tensors:
            raise unknown_name("tensor", name, tensors)
        return tensors[name]

    def op_counts(self) -> Counter[str]:
        """The number of nodes per op, including bodies but not constants, inputs or outputs."""
        ops = (node.op for node in self.graph.walk())
        return Counter(
            op.qualified_kind for op in ops if not isinstance(op, Constant | Parameter | Result)
        )

    def __str__(self) -> str:
        return str(self.graph)
