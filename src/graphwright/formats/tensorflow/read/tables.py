"""Lookup tables with integer keys. Their contents come from the initialiser or the checkpoint."""

from __future__ import annotations

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.handles import handle, opened
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.formats.tensorflow.operations import IDENTITIES, Body, Operation, original
from graphwright.graph import Array, DType, Tensor
from graphwright.graph.execution import Program
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import Opaque
from graphwright.record import Record

_FILLS = ("InitializeTable", "LookupTableImport")


class _Table(Record):
    """A table's contents. The keys are sorted and unique."""

    keys: Array
    values: Array


@reads("HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2")
@reads("MutableHashTableOfTensors", "MutableHashTableOfTensorsV2")
def table(b: Builder, node: TfNode) -> Tensor:
    node.ignore("container", "shared_name", "use_node_name_sharing", "value_shape")
    key_type, value_type = node.dtype("key_dtype"), node.dtype("value_dtype")
    if not key_type.is_integer or not value_type.is_real:
        raise Unsupported(f"a table from {key_type} to {value_type} is not supported")
    keys, values = _contents(node)
    if keys.ndim != 1 or keys.shape != values.shape[:1]:
        raise InvalidModel("its keys must be a vector, with one value for each key")
    distinct, last = np.unique(keys[::-1], return_index=True)
    return handle(b, _Table(distinct, values[::-1][last]))


def _contents(node: TfNode) -> list[Array]:
    whole = Body(node.context.library.flatten(node.context.operations), (), ())
    own = _table_id(node.operation)

    def is_own(name: str) -> bool:
        source = whole.made_by.get(original(whole.made_by, name, IDENTITIES))
        return source is not None and _table_id(source) == own

    fills = [op for op in whole.operations if op.kind.startswith(_FILLS) and is_own(op.inputs[0])]
    if any("From" in op.kind for op in fills):
        raise Unsupported("a table that is filled from a file or a dataset is not supported")
    versions = [[_computed(node, whole, name) for name in op.inputs[1:]] for op in fills]
    if not versions:
        raise Unsupported(
            "nothing in the graph fills this table",
            "Convert the SavedModel, or keep the table's initialiser when you freeze the graph.",
        )
    if not all(all(map(np.array_equal, versions[0], other)) for other in versions[1:]):
        raise Unsupported("the graph fills this table more than once, with different contents")
    return versions[0]


def _table_id(op: Operation) -> tuple[bytes, bytes] | str:
    """A key that identifies a table. Nodes with the same container and shared name share one."""
    container, shared = (
        op.payload[name].s if name in op.payload else b"" for name in ("container", "shared_name")
    )
    return (container, shared) if shared else op.name


def _computed(node: TfNode, whole: Body, name: str) -> Array:
    source = whole.definition(name)
    if source and source.kind == "RestoreV2":
        return node.context.variables.restored(whole.made_by, whole.source(name)).array()
    b = Builder()
    if any("Table" in op.kind for op in whole.region([name])):
        raise Unsupported("a table that is filled from a table is not supported")
    b.output("", *node.context.convert_body(b, whole, {}, [name]))
    if any(isinstance(made.op, Opaque) for made in b.graph.walk()):
        raise Unsupported("the keys or values that fill this table are not constant")
    (value,) = Program(b.graph).run([])
    return np.asarray(value)


@reads("LookupTableSize", "LookupTableSizeV2")
def size(b: Builder, node: TfNode, resource: Tensor) -> Tensor:
    return b.constant(len(opened(resource, _Table).keys), DType.i64)


@reads("LookupTableFind", "LookupTableFindV2")
def find(b: Builder, node: TfNode, resource: Tensor, wanted: Tensor, default: Tensor) -> Tensor:
    """An unrolled binary search over the sorted keys."""
    node.ignore("Tout")
    known = opened(resource, _Table)
    count, item = len(known.keys), known.values.shape[1:]
    if not count:
        return b.expand(default, [b.shape_of(wanted), *item])
    keys, place = b.constant(known.keys), b.full(b.shape_of(wanted), 0, DType.i64)
    while count > 1:
        middle = b.add(place, count // 2)
        place = b.select(b.less(wanted, b.gather(keys, middle)), place, middle)
        count -= count // 2
    is_found = b.unsqueeze(b.equal(b.gather(keys, place), wanted), *range(-len(item), 0))
    return b.select(is_found, b.gather(b.constant(known.values), place), default)
