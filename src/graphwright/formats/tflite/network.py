"""A parsed TFLite file: its subgraphs, their operators, and its signatures."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from mmap import ACCESS_READ, mmap
from typing import Any, NamedTuple, TypeVar

from graphwright.errors import InvalidModel, Unsupported, UsageError
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.tflite.enums import ENUMS
from graphwright.formats.tflite.tables import Flatbuffer, Span, Table, corrupt, member
from graphwright.formats.tflite.tensors import Storage, TensorInfo

T = TypeVar("T")

_VERSION = 3
_DEFAULT_SIGNATURE = "serving_default"


def _at(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise corrupt(f"it refers to {what} {index}, but has {len(items)}")
    return items[index]


class _Code(NamedTuple):
    kind: str
    version: int
    is_custom: bool


def _code(table: Table) -> _Code:
    """Old files have only the deprecated field, which stops at 127."""
    kind = member("BuiltinOperator", max(table["builtin_code"], table["deprecated_builtin_code"]))
    if kind != "CUSTOM":
        return _Code(kind, table["version"], False)
    name = table["custom_code"]
    is_taken = not name or name in ENUMS["BuiltinOperator"]
    return _Code(f"CUSTOM::{name}" if is_taken else name, table["version"], True)


class Operator:
    """An op of a subgraph. None is an input or output that is left out."""

    def __init__(self, table: Table, codes: Sequence[_Code], tensors: Sequence[TensorInfo]) -> None:
        self._table = table
        self.kind, self.version, self.is_custom = _at(codes, table["opcode_index"], "op code")
        self.inputs, self.outputs = (
            [None if i == -1 else _at(tensors, i, "tensor") for i in table[side].tolist()]
            for side in ("inputs", "outputs")
        )

    @cached_property
    def options(self) -> dict[str, Any]:
        """A builtin op's options, where they differ from the schema's defaults."""
        table = self._table.union("builtin_options", "BuiltinOptions")
        table = table or self._table.union("builtin_options2", "BuiltinOptions2")
        return table.changed() if table else {}

    @cached_property
    def custom_options(self) -> bytes:
        table = self._table
        start, size = table["large_custom_options_offset"], table["large_custom_options_size"]
        span = table.file.span(start, size) if start > 1 else table.span("custom_options")
        return table.file.read(span)


class Subgraph:
    def __init__(self, table: Table, codes: Sequence[_Code], storage: Storage) -> None:
        self.tensors: list[TensorInfo] = []
        for index, tensor in enumerate(table["tensors"]):
            self.tensors.append(TensorInfo(tensor, index, storage, self.tensors))
        self.inputs, self.outputs = (
            [self.tensor(index) for index in table[side].tolist()] for side in ("inputs", "outputs")
        )
        self.operators = [Operator(op, codes, self.tensors) for op in table["operators"]]

    def tensor(self, index: int) -> TensorInfo:
        return _at(self.tensors, index, "tensor")


class Signature(NamedTuple):
    """An entry point. Its ports are pairs of a key and a tensor, in the subgraph's order."""

    name: str | None  # None in a file that has no signatures
    subgraph: int
    inputs: list[tuple[str, TensorInfo]]
    outputs: list[tuple[str, TensorInfo]]


class Network:
    def __init__(self, source: ModelFile) -> None:
        file = source.open()
        data = mmap(file.fileno(), 0, access=ACCESS_READ) if file else source.read_bytes()
        self._root = root = Flatbuffer(data).root("Model")
        if root["version"] != _VERSION:
            raise corrupt(f"its schema version is {root['version']}, and not {_VERSION}")
        self._storage = Storage(root.file, file, [_buffer(table) for table in root["buffers"]])
        self._codes = [_code(table) for table in root["operator_codes"]]
        self._tables, self._subgraphs = root["subgraphs"], dict[int, Subgraph]()

    @property
    def custom_ops(self) -> set[str]:
        return {code.kind for code in self._codes if code.is_custom}

    def subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            table = _at(self._tables, index, "subgraph")
            self._subgraphs[index] = Subgraph(table, self._codes, self._storage)
        return self._subgraphs[index]

    def operators(self) -> list[Operator]:
        """The ops of all subgraphs."""
        return [op for index in range(len(self._tables)) for op in self.subgraph(index).operators]

    def signature(self, wanted: str | None) -> Signature:
        """The signature that is named, or else the only or the default one."""
        tables = {table["signature_key"]: table for table in self._root["signature_defs"]}
        if not tables and not wanted:
            main = self.subgraph(0)
            return Signature(None, 0, _ports(main, main.inputs), _ports(main, main.outputs))
        name = wanted or (next(iter(tables)) if len(tables) == 1 else _DEFAULT_SIGNATURE)
        if name not in tables:
            raise UsageError(
                f"there is no signature named {name!r}" if wanted else "it has several signatures",
                f"Choose with --signature: {', '.join(map(repr, sorted(tables)))}."
                if tables
                else "The model has no signatures.",
            )
        table = tables[name]
        graph = self.subgraph(index := table["subgraph_index"])
        inputs = _ports(graph, graph.inputs, table["inputs"])
        if len(inputs) != len(set(graph.inputs)):
            raise Unsupported(f"the signature {name!r} gives one input several keys")
        return Signature(name, index, inputs, _ports(graph, graph.outputs, table["outputs"]))


def _buffer(table: Table) -> Span:
    """A file of over 2 GB keeps its data after the flatbuffer. An offset of 1 is a placeholder."""
    offset = table["offset"]
    return table.file.span(offset, table["size"]) if offset > 1 else table.span("data")


def _ports(
    graph: Subgraph, tensors: Sequence[TensorInfo], keys: Sequence[Table] = ()
) -> list[tuple[str, TensorInfo]]:
    """A tensor that has no key goes by its own name."""
    named: dict[TensorInfo, list[str]] = {tensor: [] for tensor in tensors}
    for entry in keys:
        tensor = graph.tensor(entry["tensor_index"])
        if tensor not in named:
            raise InvalidModel(f"the signature's {entry['name']!r} is no port of its subgraph")
        named[tensor].append(entry["name"] or tensor.name)
    return [(key, tensor) for tensor, own in named.items() for key in own or [tensor.name]]
