"""Finding the model that a path stands for, and telling its format from its content."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from graphwright.errors import GraphwrightError, InvalidModel, Unsupported, UsageError
from graphwright.formats.importing.request import Request
from graphwright.formats.tensorflow.recognition import is_tensorflow, main_file
from graphwright.graph import Model
from graphwright.graph.source_files import SourceFiles

_HEAD_BYTES = 4096
_ONNX = rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]"  # the IR version, then another field
_IR = r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+<net[\s>]"
_NAMES_SHOWN = 12


def read_model(source: Path | bytes, request: Request) -> Model:
    if isinstance(source, Path) and source.parts[:1] == ("hf:",):
        from graphwright.formats.io.hub import fetched

        with fetched(source.parts[1:]) as path:
            return read_model(path, request)
    try:
        source = source if isinstance(source, bytes) else main_file(_located(source))
        files = SourceFiles(source if isinstance(source, Path) else None)
        model = _read(source, request, files)
        files.check_unchanged()
        model.files = files
        return model
    except OSError as error:
        raise GraphwrightError(f"cannot read it: {error.strerror or error}") from error
    except RecursionError:
        raise Unsupported("the model is nested too deeply, or a body holds itself") from None


def _read(source: Path | bytes, request: Request, files: SourceFiles) -> Model:
    if is_tensorflow(source):
        from graphwright.formats.tensorflow.reader import read_tensorflow

        return read_tensorflow(source, request, files)
    head = _head(source)
    if not head.strip():
        raise InvalidModel("the file is empty", "Download or export it again.")
    is_onnx = re.match(_ONNX, head)
    if not is_onnx and not _is_ir(head) and (refusal := _refusal(head)):
        raise refusal
    if request.tags or request.signature or request.checkpoint:
        raise UsageError("--tags, --signature and --checkpoint are for TensorFlow models")
    if not is_onnx and re.match(r"\s*<[?!\w]", _text(head)):
        from graphwright.formats.ir.reader import read_ir

        return read_ir(source, request, files)
    from graphwright.formats.onnx.reader import read_onnx

    try:
        return read_onnx(source, request, files)
    except InvalidModel as error:
        if is_onnx or error.places:  # an ONNX file may start with any of its fields, but few do
            raise
        raise InvalidModel(
            f"it does not start as an ONNX, TensorFlow or IR model does; as ONNX, {error.cause}",
            "Name the file that holds the graph, not the weights. If you did, download it again.",
        ) from error


def _located(path: Path) -> Path | bytes:
    if path.parts[:1] in (("http:",), ("https:",)):
        raise UsageError(
            "it is a web address", "Download the file first, or write hf://OWNER/REPO/FILE."
        )
    if path.is_fifo():
        return path.read_bytes()
    return _only_model(path) if path.is_dir() and not is_tensorflow(path) else path


def _only_model(folder: Path) -> Path:
    """The one model in a folder or, if that has none, in the folders within it."""
    entries = _visible(folder.iterdir())
    models = list(filter(_is_model, entries))
    models = models or list(filter(_is_model, _visible(folder.glob("[!.]*/*"))))
    if len(models) == 1:
        return models[0]
    if models:
        names = [repr(str(path.relative_to(folder))) for path in models]
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        raise UsageError(f"the folder holds {len(models)} models", f"Name one: {shown}")
    error = InvalidModel("the folder holds no ONNX, TensorFlow or IR model")
    largest = max(filter(Path.is_file, entries), key=lambda p: p.stat().st_size, default=None)
    if largest and (refusal := _refusal(_head(largest))):
        error.hint = str(refusal.within(largest.name))
    raise error


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith("."))


def _is_model(path: Path) -> bool:
    """A broken file counts if its name says ONNX, so that its fault is told."""
    if not path.is_file():
        return is_tensorflow(path)
    suffix, head = path.suffix.lower(), _head(path)
    if suffix in (".bin", ".data", ".onnx_data") or suffix.startswith(".data-"):
        return False  # weights may start with any bytes
    return bool(suffix == ".onnx" or re.match(_ONNX, head) or _is_ir(head) or is_tensorflow(path))


def _head(source: Path | bytes) -> bytes:
    if isinstance(source, bytes):
        return source[:_HEAD_BYTES]
    with source.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _text(head: bytes) -> str:
    is_wide = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    return head.decode("utf-16" if is_wide else "utf-8-sig", "replace")


def _is_ir(head: bytes) -> bool:
    return re.match(_IR, _text(head), re.DOTALL) is not None


def _refusal(head: bytes) -> GraphwrightError | None:
    from graphwright.formats.unsupported_files import refusal_of

    return refusal_of(head)
