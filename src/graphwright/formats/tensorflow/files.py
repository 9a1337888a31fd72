"""Loading a model file, and selecting its meta graph, signature and checkpoint."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from glob import escape
from pathlib import Path
from typing import Any

from graphwright.errors import InvalidModel, Unsupported, UsageError
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.recognition import (
    CHECKPOINT,
    CHECKPOINT_SUFFIX,
    KERAS,
    kind_of,
)
from graphwright.formats.tensorflow.schema import SCHEMA
from graphwright.graph.source_files import WeightFile
from graphwright.record import Record

_DEFAULT_TAGS, _DEFAULT_SIGNATURE = {"serve"}, "serving_default"
_SCAN_FROM = 4 << 20  # a smaller meta graph is mostly nodes, with no weights to leave in the file


class Source(Record):
    graph: Message
    file: WeightFile | None  # holds the large constants
    signature: Message | None
    checkpoint: Path | None  # the prefix of its files
    restore_op: str  # the saver's restore op, or "" if the file names none

    def checkpoint_files(self) -> list[Path]:
        if self.checkpoint is None:
            return []
        beside = self.checkpoint.parent.glob(f"{escape(self.checkpoint.name)}.*")
        return [path for path in beside if re.search(CHECKPOINT_SUFFIX, path.name)]


def open_source(source: ModelFile, options: Mapping[str, Any], *, is_cut: bool = False) -> Source:
    """Parse a model file. With `is_cut` (outputs are named), no signature has to be chosen."""
    kind = kind_of(source)
    if kind is None:
        raise InvalidModel("it is not a TensorFlow model")
    if kind.message == KERAS:
        raise Unsupported(
            "it is a Keras file, which holds layers and not a graph",
            "Export it, then convert the folder: keras.models.load_model(PATH).export('exported')",
        )
    if kind.message == CHECKPOINT:
        raise UsageError(
            "it is part of a checkpoint, which holds variables and no graph",
            "Name the .meta file beside it, or name a graph and add --checkpoint.",
        )
    file = None if kind.is_text else source.open()
    if kind.is_text:
        proto = SCHEMA.parse_text(kind.message, source.read_bytes())
    elif file and (kind.message == "GraphDef" or file.size >= _SCAN_FROM):
        proto = SCHEMA.parse(kind.message, file)
    else:
        proto = SCHEMA.parse(kind.message, source.read_bytes())

    tags, signature_name = options.get("tags", ()), options.get("signature")
    checkpoint = _checkpoint_at(options["checkpoint"]) if "checkpoint" in options else None
    if kind.message == "GraphDef":
        if tags or signature_name:
            raise UsageError("a GraphDef has no tags and no signatures")
        return Source(proto, file, None, checkpoint, "")
    is_saved_model = kind.message == "SavedModel"
    meta = _tagged(proto.meta_graphs if is_saved_model else [proto], tags)
    if checkpoint is None and (path := source.path):
        usual = path.parent / "variables/variables" if is_saved_model else path.with_suffix("")
        checkpoint = usual if _has_index(usual) else None
    signature = _signature(meta, signature_name, is_cut)
    return Source(meta.graph_def, file, signature, checkpoint, meta.saver_def.restore_op_name)


def _tagged(graphs: Sequence[Message], tags: Sequence[str]) -> Message:
    if not graphs:
        raise InvalidModel("the file is incomplete: it has no meta graph")
    for graph in graphs:
        if set(graph.meta_info_def.tags) == (set(tags) or _DEFAULT_TAGS):
            return graph
    if len(graphs) == 1 and not tags:
        return graphs[0]
    cause = f"no meta graph has the tags {','.join(tags)!r}" if tags else "it has several graphs"
    raise UsageError(cause, _choose("--tags", (",".join(g.meta_info_def.tags) for g in graphs)))


def _signature(meta: Message, wanted: str | None, is_cut: bool) -> Message | None:
    # Signatures that start with "__" name the init and train ops.
    signatures = {e.key: e.value for e in meta.signature_def if not e.key.startswith("__")}
    name = wanted or _DEFAULT_SIGNATURE
    if name in signatures:
        return signatures[name]
    if wanted:
        hint = _choose("--signature", signatures) if signatures else "The model has no signatures."
        raise UsageError(f"there is no signature named {name!r}", hint)
    if len(signatures) > 1 and not is_cut:
        raise UsageError("it has several signatures", _choose("--signature", signatures))
    return signatures.popitem()[1] if len(signatures) == 1 else None


def _choose(flag: str, choices: Iterable[str]) -> str:
    return f"Choose with {flag}: {', '.join(map(repr, sorted(choices)))}."


def _has_index(prefix: Path) -> bool:
    return Path(f"{prefix}.index").is_file()


def _checkpoint_at(path: Path) -> Path:
    """The checkpoint prefix, from a prefix, a checkpoint file, or a folder with one checkpoint."""
    prefix = Path(re.sub(CHECKPOINT_SUFFIX, "", str(path).removesuffix(".meta")))
    if _has_index(prefix):
        return prefix
    if path.is_file():
        raise Unsupported(
            f"{str(path)!r} has no .index file beside it",
            "If it is in the format from before TensorFlow 1.0, restore it and save it again.",
        )
    folder = path if path.is_dir() else path.parent
    found = [index.with_suffix("") for index in folder.glob("*.index")]
    if path.is_dir() and len(found) == 1:
        return found[0]
    hint = _choose("--checkpoint", map(str, found)) if found else ""
    raise UsageError(f"{str(path)!r} does not identify exactly one checkpoint", hint)
