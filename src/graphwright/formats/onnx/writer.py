"""The ONNX target. Large weights are streamed into the model file or an external data file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from graphwright.errors import Unsupported, UsageError
from graphwright.formats.exporting.lowering import Lowerer, Patch, lower
from graphwright.formats.exporting.target import Target, Written
from graphwright.formats.exporting.workarounds import Catalogue
from graphwright.formats.io.atomic_write import Progress, replacing_model, write_weight
from graphwright.formats.io.protobuf import Message, header
from graphwright.formats.onnx import peepholes
from graphwright.formats.onnx.document import Document
from graphwright.formats.onnx.emit import FORMAT, WRITERS, OnnxBuilder
from graphwright.formats.onnx.opsets import ir_version_of
from graphwright.formats.onnx.schema import NEWEST_OPSET, OLDEST_OPSET, SCHEMA
from graphwright.formats.onnx.traversal import nested_nodes
from graphwright.formats.onnx.values import describe
from graphwright.graph import Model, Op, Weight
from graphwright.ops.composite import Composite
from graphwright.ops.state import Assign, ReadValue
from graphwright.passes.precision.pins import Pins
from graphwright.rewrite import Rule

if TYPE_CHECKING:
    from graphwright.passes.compression.plan import Reader

DEFAULT_OPSET = 21  # for a source of another format
OLDEST_CHOICE = 13
_WEIGHT_OPSETS = {"int8": 13, "int4": 21}  # for a scale per channel; for 4 bits in blocks
FILE_LIMIT = (1 << 31) - 1  # protobuf's message size limit

_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # field numbers
_STANDARD = {"", "ai.onnx"}
_EXTERNAL = 1
_PAGE = 4096  # runtimes can mmap a page-aligned weight
_PORTS = (
    "Write it as IR, or have the state as inputs and outputs: leave out --state and --kv-cache, "
    "load a checkpoint, TFLite or Kaldi model with explicit_state=True, "
    "or convert one of those or a PyTorch model straight to ONNX."
)

_Piece = bytes | Weight


class OnnxTarget(Target):
    """ONNX output. An ONNX source keeps its opset by default. `fp16` makes it compute in fp16."""

    opset: int | None = None
    external_data: bool = False
    domains: Mapping[str, int] = {}  # the source's non-standard domains and versions

    format, writers = FORMAT, WRITERS
    workarounds = Catalogue("graphwright.formats.onnx.workarounds")
    computes_in_fp16 = True

    def for_model(self, model: Model) -> Self:
        if self.opset is not None and not OLDEST_CHOICE <= self.opset <= NEWEST_OPSET:
            raise UsageError(
                f"the opset is {self.opset}, but must be from {OLDEST_CHOICE} to {NEWEST_OPSET}"
            )
        needed = _WEIGHT_OPSETS.get(self.weights or "", OLDEST_OPSET)
        if self.opset is not None and self.opset < needed:
            raise UsageError(f"--weights {self.weights} needs opset {needed}, not {self.opset}")
        source = model.format_data.get(FORMAT)
        domains = {e.domain: e.version for e in source.opset_import} if source else {}
        own = _own_opset(model)
        used = _used_domains(source) - _STANDARD if domains.keys() - _STANDARD else ()
        return self.replace(
            opset=self.opset or max(own if own >= OLDEST_OPSET else OLDEST_CHOICE, needed),
            domains={name: version for name, version in domains.items() if name in used},
        )

    def rules(self) -> Sequence[Rule]:
        return peepholes.RULES

    def supports(self, kind: type[Op]) -> bool:
        opset = self.opset or DEFAULT_OPSET
        return bool(self.writer_of(kind)) and WRITERS.is_available(kind, opset, self.domains)

    def quantized_reader(self) -> Reader:
        from graphwright.formats.onnx.compressed import read_quantized

        return partial(read_quantized, opset=self.opset or DEFAULT_OPSET)

    def lower(self, model: Model, patch: Patch | None = None) -> None:
        self._check_stateless(model)
        builder = partial(OnnxBuilder, opset=self.opset or DEFAULT_OPSET, domains=self.domains)
        lower(model.graph, FORMAT, self._writer, builder, patch)

    def reduce_precision(self, model: Model, pins: Pins) -> None:
        from graphwright.formats.onnx.fp16 import compute_in_fp16

        compute_in_fp16(model.graph, self.opset or DEFAULT_OPSET, pins)

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        opset = self.opset or DEFAULT_OPSET
        document = Document(model, opset, self.domains)
        # The check imports `onnx`, which is slow, so run it only if the opset may be too old.
        if opset < _own_opset(model) or document.proto.ir_version > ir_version_of(opset):
            from graphwright.formats.onnx.validity import check_expressible

            check_expressible(model.graph, opset)
        files: tuple[Path, ...] = (path,)
        contents = [] if self.external_data and document.weights else [_embedded(document)]
        if not contents or _size(contents[0]) > FILE_LIMIT:
            files = path, path.with_name(f"{path.name}.data")
            contents = _with_external_data(document, files[1].name)
        with replacing_model(model, *files) as opened:
            _stream(zip(opened, contents, strict=True), sum(map(_size, contents)), progress)
        return Written(files, f"a runtime for ONNX opset {opset}")

    def _check_stateless(self, model: Model) -> None:
        """Lowering would blame the source's ops that the variables were made from."""
        uses = (node.op for node in model.graph.walk() if isinstance(node.op, ReadValue | Assign))
        if names := sorted({op.variable for op in uses if not self.writer_of(type(op))}):
            more = f" and {len(names) - 1} more" if names[1:] else ""
            raise Unsupported(f"ONNX has no state, and the model keeps {names[0]!r}{more}", _PORTS)

    def _writer(self, kind: type[Op]) -> Lowerer | None:
        """The op's writer, or None to decompose a composite that the opset lacks.

        Any other op keeps its writer, which reports the opset that it needs.
        """
        return (
            self.writer_of(kind) if self.supports(kind) or not issubclass(kind, Composite) else None
        )


def _own_opset(model: Model) -> int:
    source = model.format_data.get(FORMAT)
    imports = source.opset_import if source else ()
    return max((e.version for e in imports if e.domain in _STANDARD), default=DEFAULT_OPSET)


def _used_domains(source: Message) -> set[str]:
    """The domains that nodes use. Exporters often list unused ones in `opset_import`."""
    graphs = source.graph, *source.functions
    return {node.domain for graph in graphs for node in nested_nodes(graph.node)}


def _embedded(document: Document) -> list[_Piece]:
    graph: list[_Piece] = [document.proto.graph.SerializeToString()]
    for name, weight in document.weights.items():
        tensor = SCHEMA["TensorProto"](name=name)
        describe(tensor, weight)
        start = tensor.SerializeToString() + header(_RAW_DATA, weight.nbytes)
        graph += [header(_INITIALIZER, len(start) + weight.nbytes) + start, weight]
    fields = [(f.number, f.name, value) for f, value in document.proto.ListFields()]
    before = SCHEMA["ModelProto"](**{name: v for number, name, v in fields if number < _GRAPH})
    after = SCHEMA["ModelProto"](**{name: v for number, name, v in fields if number > _GRAPH})
    start = before.SerializeToString() + header(_GRAPH, _size(graph))
    return [start, *graph, after.SerializeToString()]


def _with_external_data(document: Document, location: str) -> list[list[_Piece]]:
    """The contents of the model file and of its external data file."""
    data: list[_Piece] = []
    end = 0
    for name, weight in document.weights.items():
        padding = bytes(-end % (_PAGE if weight.nbytes >= 16 * _PAGE else 64))
        tensor = document.proto.graph.initializer.add(name=name, data_location=_EXTERNAL)
        describe(tensor, weight)
        place = {"location": location, "offset": end + len(padding), "length": weight.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        data += [padding, weight]
        end += len(padding) + weight.nbytes
    if document.proto.ByteSize() > FILE_LIMIT:
        raise Unsupported("the graph takes over 2 GB without its weights, which ONNX cannot hold")
    return [[document.proto.SerializeToString()], data]


def _size(pieces: Iterable[_Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in pieces)


def _stream(
    files: Iterator[tuple[BinaryIO, list[_Piece]]], total: int, progress: Progress | None
) -> None:
    done = 0
    for file, pieces in files:
        for piece in pieces:
            if isinstance(piece, bytes):
                done += file.write(piece)
                continue
            write_weight(piece, file)
            done += piece.nbytes
            if progress:
                progress(done, total)
