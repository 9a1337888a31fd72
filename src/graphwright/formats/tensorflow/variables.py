"""Finding each variable's value in the checkpoint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from graphwright.errors import UsageError
from graphwright.formats.tensorflow.bundle import Bundle, Extents
from graphwright.formats.tensorflow.files import Source
from graphwright.formats.tensorflow.library import Library
from graphwright.formats.tensorflow.operations import Operation, ancestors, original, producers_of
from graphwright.formats.tensorflow.schema import SCHEMA
from graphwright.formats.tensorflow.tensors import text_of
from graphwright.graph import Weight

_OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
_COPIES = frozenset({"Identity"})


class Variables:
    """Looks up a variable by the key in the graph's restore ops, or else by its name."""

    def __init__(self, source: Source, library: Library, operations: Sequence[Operation]) -> None:
        self._source, self._library, self._operations = source, library, operations

    def weight(self, name: str, shared_name: str) -> Weight:
        bundle = self._bundle
        if name in self._restored:
            return self._stored(*self._restored[name])
        names = (shared_name or name, name)
        keys = (*names, *(key for own in names for key in self._keys_by_name(own)))
        return self._stored(next((key for key in keys if key in bundle), name), ())

    def restored(self, made_by: Mapping[str, Operation], name: str) -> Weight:
        """The checkpoint tensor that an output of a RestoreV2 loads."""
        return self._stored(*_key_and_slice(made_by, name))

    def _stored(self, key: str, part: Extents) -> Weight:
        if key not in self._bundle:
            cause = f"the checkpoint {str(self._bundle.prefix)!r} has no {key!r}"
            raise UsageError(cause, "Name the checkpoint of this graph with --checkpoint.")
        return self._bundle.weight(key, part)

    @cached_property
    def _bundle(self) -> Bundle:
        if self._source.checkpoint is None:
            raise UsageError(
                "the graph is not frozen, and this variable has no value",
                "Name its checkpoint with --checkpoint. A SavedModel needs its variables folder.",
            )
        return Bundle(self._source.checkpoint)

    @cached_property
    def _restored(self) -> dict[str, tuple[str, Extents]]:
        """Map each variable's node name to its checkpoint key and slice."""
        operations = self._operations
        if self._source.restore_op:
            mark = f"^{self._source.restore_op.partition(':')[0]}"
            operations = list(ancestors(producers_of(operations), [mark]))
        made_by = producers_of(flat := self._library.flatten(operations))
        found: dict[str, tuple[str, Extents]] = {}
        for op in flat:
            if op.kind in ("Assign", "AssignVariableOp") and len(op.inputs) == 2:
                variable, value = (original(made_by, name, _COPIES) for name in op.inputs)
                restore = made_by.get(value)
                if restore and restore.kind == "RestoreV2":
                    found.setdefault(variable.rpartition(":")[0], _key_and_slice(made_by, value))
        return found

    def _keys_by_name(self, name: str) -> list[str]:
        """The key in an object-based checkpoint, if exactly one variable has this name."""
        keys = self._object_keys.get(name, [])
        return keys if len(keys) == 1 else []

    @cached_property
    def _object_keys(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        if _OBJECT_GRAPH in self._bundle:
            data = (
                self._bundle.weight(_OBJECT_GRAPH).array().item().encode(errors="surrogateescape")
            )
            for node in SCHEMA.parse("TrackableObjectGraph", data).nodes:
                for tensor in node.attributes:
                    keys.setdefault(tensor.full_name, []).append(tensor.checkpoint_key)
        return keys


def _key_and_slice(made_by: Mapping[str, Operation], output: str) -> tuple[str, Extents]:
    """The checkpoint key and slice that an output of a RestoreV2 loads."""
    index = int(output.rpartition(":")[2])
    lists = (
        made_by[name].payload["value"].tensor.string_val for name in made_by[output].inputs[1:]
    )
    # A constant with fewer values than elements repeats its last value.
    key, part = (text_of(texts[min(index, len(texts) - 1)]) if texts else "" for texts in lists)
    return key, _extents(part)


def _extents(text: str) -> Extents:
    """Parse a `shape_and_slices` entry: the full shape, then the slice, as in `10 4 0,5:-`."""
    axes = text.rpartition(" ")[2].split(":") if text else []
    pairs = (axis.split(",") if axis != "-" else ("0", "-1") for axis in axes)
    return [(int(start), int(length)) for start, length in pairs]
