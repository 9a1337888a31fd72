"""A checkpoint's files: its configuration, and the tensors in its safetensors files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.weight_paths import NotInRepository, resolve_weight_path
from graphwright.formats.unsupported_files import refusal_of
from graphwright.graph import DType
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import FileWeight

_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_ADAPTER = "adapter_config.json"
_MOST_LAYERS = 4096
_LONGEST_HEADER = 100_000_000  # as in the safetensors library
_TYPES = {name.upper(): DType[name] for name in DType.__members__} | {
    "BOOL": DType.boolean,
    "F8_E4M3": DType.f8e4m3,
    "F8_E5M2": DType.f8e5m2,
}
_NO_PICKLES = (
    "Pickled weights, such as pytorch_model.bin, are never loaded, since that can run code. "
    "If you trust them, load the model in transformers and call save_pretrained."
)
_MERGE = "Merge it with peft's merge_and_unload, and call save_pretrained on the result."
_ORIGINAL = "Convert the checkpoint that it was made from, with --weights int4 or int8."


class Folder:
    def __init__(self, file: ModelFile) -> None:
        assert file.path
        self.path, self._config, self._files = file.path.parent, file.path, file.files
        for entry in filter(Path.is_file, self.path.glob("*.safetensors*")):
            self._files.add(entry)
        has_adapter = (self.path / _ADAPTER).exists()
        self.notes = [f"the adapter of its {_ADAPTER} is left out. {_MERGE}"] if has_adapter else []

    @cached_property
    def _settings(self) -> dict[str, Any]:
        with _parsing(self._config.name):
            return dict(json.loads(self._config.read_bytes()).items())

    def check_config(self) -> None:
        """Refuse what needs no look at the architecture, before any weight is downloaded."""
        config = self._settings
        parts = [config, *(part for part in config.values() if isinstance(part, dict))]
        if not isinstance(config.get("model_type"), str):
            raise Unsupported(f"its {self._config.name} has no 'model_type', as transformers' have")
        for key, count in (item for part in parts for item in part.items()):
            if key.endswith(("n_layer", "_layers")) and type(count) is int and count > _MOST_LAYERS:
                raise Unsupported(f"its {key!r} is {count}, and the limit is {_MOST_LAYERS}")
        if any(part.get("quantization_config") for part in parts):
            cause = "its weights are quantised: its configuration has a 'quantization_config'"
            raise Unsupported(cause, _ORIGINAL)

    def tensors(self) -> dict[str, FileWeight]:
        _check_unscaled(tensors := self._stored())
        return tensors

    def _stored(self) -> dict[str, FileWeight]:
        """As in transformers: from the file that is named, else a single file, else an index."""
        if named := str(self._settings.get("transformers_weights") or ""):
            if not named.endswith((".safetensors", ".safetensors.index.json")):
                raise Unsupported(f"its weights are in {named!r}, not in safetensors", _NO_PICKLES)
            if not (path := self._file(named)).exists():
                raise InvalidModel(f"{named!r} is missing, which {self._config.name} names")
            return self._sharded(named) if path.suffix == ".json" else self._tensors_in(path)
        cause = f"it has no {_WHOLE} and no {_INDEX}"
        try:  # this asks the hub too: a repository may still hold the shards of an earlier save
            if resolve_weight_path(self._config, _WHOLE).exists():
                return self._tensors_in(self._file(_WHOLE))
        except NotInRepository as error:
            cause = error.cause
        if (self.path / _INDEX).exists():
            return self._sharded(_INDEX)
        is_adapter = (self.path / _ADAPTER).exists()
        raise Unsupported(cause, f"It is an adapter. {_MERGE}" if is_adapter else _NO_PICKLES)

    def content(self, name: str) -> bytes | None:
        """A small file, if the checkpoint has it."""
        return self._file(name).read_bytes() if (self.path / name).is_file() else None

    def _sharded(self, listing: str) -> dict[str, FileWeight]:
        with _parsing(listing):
            index = json.loads(self._file(listing).read_bytes())["weight_map"]
            shards = {name: self._file(name) for name in sorted(set(index.values()))}
        for name, path in shards.items():
            if not path.exists():
                raise InvalidModel(f"{name!r} is missing, which {listing} lists")
        held = {name: self._tensors_in(path) for name, path in shards.items()}
        last = {name: shard for shard, tensors in held.items() for name in tensors}
        overruled = (name for name, at in index.items() if name in held[at] and last[name] != at)
        if first := next(overruled, None):
            self.notes.append(
                f"{first!r} is in {index[first]!r}, as {listing} says, and again in "
                f"{last[first]!r}. As in transformers, a later shard's tensors are taken"
            )
        return {name: held[shard][name] for name, shard in last.items()}

    def _file(self, name: str) -> Path:
        self._files.add(path := resolve_weight_path(self._config, *name.split("/")))
        return path

    def _tensors_in(self, path: Path) -> dict[str, FileWeight]:
        file = self._files.open(path)
        head = file.read(0, min(file.size, 4096)).tobytes()
        length = int.from_bytes(head[:8], "little")
        if head[8:9] != b"{" and (refusal := refusal_of(head)):
            raise refusal.within(path.name)
        with _parsing(path.name):
            if length > min(file.size - 8, _LONGEST_HEADER):
                raise ValueError("its header is too long")
            header = json.loads(file.read(8, length).tobytes())
            entries = ((name, entry) for name, entry in header.items() if name != "__metadata__")
            return {name: _weight(name, entry, file, 8 + length) for name, entry in entries}


def _check_unscaled(tensors: dict[str, FileWeight]) -> None:
    """Some tools declare their 8-bit weights where transformers does not look."""
    narrow = (name for name, x in tensors.items() if x.dtype.bits == 8 and len(x.shape) > 1)
    modules = {name.rpartition(".")[0] for name in narrow}
    for name in tensors:
        module, _, own_name = name.rpartition(".")
        if module in modules and "scale" in own_name:
            cause = f"its weights are quantised: {name!r} is a scale of 8-bit weights"
            raise Unsupported(cause, _ORIGINAL)


def _weight(name: str, entry: Any, file: WeightFile, origin: int) -> FileWeight:
    dtype, shape, (start, stop) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
    if dtype not in _TYPES or _TYPES[dtype].bits < 8 or not _TYPES[dtype].is_real:
        raise Unsupported(f"the weight {name!r} has the type {dtype!r}")
    if not all(type(number) is int and number >= 0 for number in (*shape, start, stop)):
        raise ValueError(f"{name!r} has an invalid shape or place")
    weight = FileWeight(_TYPES[dtype], shape, file, origin + start)
    if weight.nbytes != stop - start:
        raise ValueError(f"{name!r} has {stop - start} bytes, and its shape needs {weight.nbytes}")
    return weight


@contextmanager
def _parsing(name: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InvalidModel(f"{name} is truncated or corrupt: {cause}") from error
