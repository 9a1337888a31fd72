"""Finding a model's inputs and outputs, from its signature or from its graph."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from graphwright.errors import InvalidModel, UsageError
from graphwright.formats.importing.request import DynamicDim, InputSpec
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.operations import (
    VARIABLES,
    Operation,
    constant_of,
    descendants,
    is_write,
    original,
    producers_of,
)
from graphwright.formats.tensorflow.tensors import PartialShape, dtype_of, shape_of
from graphwright.graph import Origin

_is_feed = re.compile(r"PlaceholderV2|Placeholder|IteratorGetNext(Sync)?|QueueDequeue.*").fullmatch
_is_housekeeping = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|ShardedFilename"
    r"|IsVariableInitialized|VarIsInitializedOp|.*Summary(V2)?|Queue(Enqueue|Close|Size).*"
    r"|MakeIterator|IteratorToStringHandle|InitializeTable.*|LookupTableImport.*"
).fullmatch
_is_data_source = re.compile(
    r"Const|Placeholder.*|.*(Dataset|Iterator|Queue|Table)(V\d)?"
).fullmatch
_READS = frozenset({"Identity", "ReadVariableOp"})
_SCALAR_PLACEHOLDERS = 22  # before this version of GraphDef, an empty shape was an unknown one


class Signature:
    """A SignatureDef. `inputs` maps keys to tensor names.

    `output_aliases` are Identity ops that rename the output tensors to their keys.
    """

    def __init__(self, signature: Message | None) -> None:
        self._infos = {entry.key: entry.value for entry in signature.inputs} if signature else {}
        self.inputs = _tensors(signature.inputs) if signature else {}
        self.outputs: list[str] = []
        self.output_aliases: list[Operation] = []
        for key, name in _tensors(signature.outputs).items() if signature else ():
            self.outputs.append(f"{key}_output" if key in self.inputs and key != name else key)
            if key != name:
                self.output_aliases.append(
                    Operation(Origin(key, "Identity"), [name], self.outputs[-1:])
                )

    def keyed(
        self, specs: dict[str, InputSpec], made_by: Mapping[str, Operation]
    ) -> tuple[list[InputSpec], list[Operation]]:
        """Input specs named by signature key, and Identity ops from each key to its tensor."""
        inputs, aliases = [], []
        for key, name in self.inputs.items():
            if name not in made_by:
                raise InvalidModel(f"the input {key!r} is {name!r}, which nothing produces")
            spec, info = specs.pop(name, None), self._infos.get(key)
            if spec is None:  # not a placeholder: the input replaces the producer's output
                made_by[name].outputs = ["" if n == name else n for n in made_by[name].outputs]
            if info is not None and (spec is None or spec.shape is None):
                shape = shape_of(info.tensor_shape) if info.HasField("tensor_shape") else None
                spec = _input_spec(key, info.dtype, shape)
            inputs.append(spec.replace(name=key) if spec else InputSpec(key))
            if key != name:
                aliases.append(Operation(Origin(key, "Identity"), [key], [name]))
        read = {name for op in made_by.values() for name in op.inputs}
        return [*inputs, *(spec for spec in specs.values() if spec.name in read)], aliases


def _tensors(entries: Iterable[Message]) -> dict[str, str]:
    """Map keys to tensor names. A sparse or ragged tensor gets several keys, like `key/values`."""

    def parts(key: str, info: Message) -> Iterator[tuple[str, str]]:
        if info.HasField("coo_sparse"):
            for part in ("indices", "values", "dense_shape"):
                yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
        for index, component in enumerate(info.composite_tensor.components):
            yield from parts(f"{key}/{index}", component)
        if info.name:
            yield key, info.name if ":" in info.name else f"{info.name}:0"

    ordered = sorted(entries, key=lambda entry: entry.key)  # protobuf maps have no fixed order
    return {key: name for entry in ordered for key, name in parts(entry.key, entry.value)}


def declared_inputs(
    op: Operation, made_by: Mapping[str, Operation], version: int
) -> list[InputSpec]:
    """The model inputs that a placeholder, iterator or dequeue op provides. Empty for other ops."""
    if not _is_feed(op.kind):
        return []
    shapes: Sequence[PartialShape]
    if op.kind.startswith("Placeholder"):
        types = [op.payload["dtype"].type] if "dtype" in op.payload else []
        shape = shape_of(op.payload["shape"].shape) if "shape" in op.payload else None
        is_unknown = shape is None or (not shape and 0 < version < _SCALAR_PLACEHOLDERS)
        shapes = _shapes(op, "_output_shapes") if is_unknown else [shape]
    elif op.kind.startswith("Iterator"):
        types, shapes = op.payload["output_types"].list.type, _shapes(op, "output_shapes")
    else:
        types, shapes = op.payload["component_types"].list.type, _queued_shapes(op, made_by)
    return [
        _input_spec(name, types[index] if types else 0, shapes[index] if shapes[index:] else None)
        for index, name in enumerate(op.outputs)
        if name and name[0] != "^"
    ]


def _input_spec(name: str, type_code: int, shape: PartialShape) -> InputSpec:
    dims = None if shape is None else tuple(DynamicDim() if size < 0 else size for size in shape)
    return InputSpec(name, dtype_of(type_code) if type_code else None, dims)


def _shapes(op: Operation | None, attribute: str) -> list[PartialShape]:
    shapes = op.payload[attribute].list.shape if op and attribute in op.payload else ()
    return [shape_of(shape) for shape in shapes]


def _queued_shapes(op: Operation, made_by: Mapping[str, Operation]) -> list[PartialShape]:
    queue, *count = (made_by.get(original(made_by, name, _READS)) for name in op.inputs)
    shapes = _shapes(queue, "shapes")
    if not count:
        return shapes
    size = constant_of(count[0]) if "Many" in op.kind else None
    batch = size if isinstance(size, int) else -1
    return [None if shape is None else (batch, *shape) for shape in shapes]


def unconsumed_outputs(
    operations: Sequence[Operation], candidates: Iterable[Operation], read: Iterable[str]
) -> list[str]:
    """The default model outputs: those of the candidates that have no output in `read`.

    Savers, summaries, input pipelines, constants and variable reads and writes do not count.
    """
    made_by, consumed = producers_of(operations), set(read)
    kinds = {op.kind for op in operations}
    housekeeping_kinds = set(filter(_is_housekeeping, kinds))
    housekeeping = descendants(
        operations, (op for op in operations if op.kind in housekeeping_kinds)
    )

    def computes(op: Operation) -> bool:
        if op in housekeeping or _is_data_source(op.kind) or not any(op.outputs):
            return False
        source = made_by.get(original(made_by, max(op.outputs), _READS), op)
        return source.kind not in VARIABLES and not is_write(source.kind)

    ends = (op for op in candidates if consumed.isdisjoint((*op.outputs, *op.marks)))
    outputs = [name for op in ends if computes(op) for name in _results(op) if name]
    if not outputs:
        raise UsageError("no outputs could be found in the graph", "Name them with --output.")
    return outputs


def _results(op: Operation) -> Sequence[str]:
    """An op's outputs, without auxiliary ones such as batch statistics and gradients."""
    if op.kind.startswith("FusedBatchNorm") or op.kind in ("CTCLoss", "CTCLossV2", "Merged"):
        return op.outputs[:1]
    # An If or a Case built from Merges has a `value_index` output after each value.
    is_merge = op.kind in ("If", "Case") and "Tout" not in op.payload
    return op.outputs[::2] if is_merge else op.outputs
