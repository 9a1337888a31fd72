"""Locating the model file for a path, detecting its format, and reading it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from graphwright.errors import GraphwrightError, InvalidModel, Unsupported, UsageError
from graphwright.formats import FORMATS, format_options, listed
from graphwright.formats.format import Format, Match
from graphwright.formats.importing.request import Request
from graphwright.formats.io.model_file import ModelFile
from graphwright.graph import Model

_NAMES_SHOWN = 12
_MAGIC_BYTES = 4096  # enough to identify any unsupported file type


def read_model(source: Path | bytes, request: Request) -> Model:
    if isinstance(source, Path) and source.parts[:1] == ("hf:",):
        from graphwright.formats.io.hub import fetched

        with fetched(source.parts[1:]) as path:
            return read_model(path, request)
    try:
        located = source if isinstance(source, bytes) else _located(source)
        model = _read(ModelFile(located), request)
        if isinstance(source, Path) and isinstance(located, Path):
            model.notes += passed_over(source, located)
        return model
    except OSError as error:
        raise GraphwrightError(f"cannot read it: {error.strerror or error}") from error
    except RecursionError:
        raise Unsupported("the model is nested too deeply, or a subgraph contains itself") from None


def _read(file: ModelFile, request: Request) -> Model:
    if format_ := _first(file, Match.YES):
        return _read_as(format_, file, request)
    if not file.head.strip():
        raise InvalidModel("the file is empty", "Download or export it again.")
    if refusal := _refusal(file):
        raise refusal
    cause = f"its first bytes are not those of a model in {listed()} format"
    hint = "Name the file that holds the graph, not the weights. If you did, download it again."
    if not (format_ := _first(file, Match.MAYBE)):
        raise InvalidModel(cause, hint)
    try:
        return _read_as(format_, file, request)
    except InvalidModel as error:
        if error.places:  # the error names a node, so the format was guessed right
            raise
        cause += f"; as {format_.name}, {error.cause}"
        raise InvalidModel(cause, hint) from error


def _first(file: ModelFile, match: Match) -> Format | None:
    return next((format_ for format_ in FORMATS if format_.sniff(file) is match), None)


def _read_as(format_: Format, file: ModelFile, request: Request) -> Model:
    for name in request.options.keys() - {option.name for option in format_.options}:
        owners = [f for f in FORMATS if any(option.name == name for option in f.options)]
        flag = format_options()[name].flag
        raise UsageError(f"{flag} is for {listed(owners, 'and')} models, not {format_.name}")
    model = format_.read.load()(file, request)
    file.files.check_unchanged()
    model.format, model.format_options, model.files = format_.name, request.options, file.files
    model.graph.sources.add(file.files)
    return model


def _located(path: Path) -> Path | bytes:
    if path.parts[:1] in (("http:",), ("https:",)):
        raise UsageError(
            "it is a web address", "Download the file first, or write hf://OWNER/REPO/FILE."
        )
    if path.is_fifo():
        return path.read_bytes()
    return graph_file(path) if path.is_dir() else path


def graph_file(folder: Path) -> Path:
    """The graph file of the model that a folder is, or holds."""
    return _folder_file(folder) or _only_model(folder)


def _folder_file(folder: Path) -> Path | None:
    """The graph file of a folder that is itself a model, such as a SavedModel."""
    files = (folder / name for format_ in FORMATS for name in format_.folder_files)
    return next(filter(Path.is_file, files), None)


def _only_model(folder: Path) -> Path:
    """The only model in a folder or, if it has none, in its direct subfolders."""
    entries = _visible(folder.iterdir())
    models = list(filter(_is_model, entries))
    models = models or list(filter(_is_model, _visible(folder.glob("[!.]*/*"))))
    if len(models) == 1:
        return _folder_file(models[0]) or models[0]
    marker = next(filter(_is_last_resort, entries), None)
    if marker and (not models or _has_safetensors(entries)):
        return marker
    if models:
        names = [repr(str(path.relative_to(folder))) for path in models]
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        raise UsageError(f"the folder holds {len(models)} models", f"Name one: {shown}")
    error = InvalidModel(f"the folder holds no {listed()} model")
    largest = max(filter(Path.is_file, entries), key=lambda p: p.stat().st_size, default=None)
    if largest and (refusal := _refusal(ModelFile(largest))):
        error.hint = str(refusal.within(largest.name))
    raise error


def passed_over(source: Path, chosen: Path) -> list[str]:
    """A checkpoint gives way to an export in its folder, though that may be of older weights."""
    entries = _visible(source.iterdir()) if source.is_dir() else []
    markers = filter(_is_last_resort, entries if _has_safetensors(entries) else ())
    return [
        f"{str(chosen)!r} is read. For the checkpoint in that folder, name {str(marker)!r}"
        for marker in markers
        if marker != chosen
    ]


def _has_safetensors(entries: Iterable[Path]) -> bool:
    return any(".safetensors" in path.suffixes for path in entries)


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith("."))


def _is_model(path: Path) -> bool:
    """A corrupt file with a model's suffix counts too, so that its parse error is reported."""
    if not path.is_file():
        return _folder_file(path) is not None
    if _is_last_resort(path):
        return False
    name = path.name.lower()
    if any(f.weight_files and re.search(f"(?:{f.weight_files})$", name) for f in FORMATS):
        return False  # weights may start with any bytes
    is_named_so = any(f.owns_suffix and name.endswith(f.suffix) for f in FORMATS)
    return is_named_so or _first(ModelFile(path), Match.YES) is not None


def _is_last_resort(path: Path) -> bool:
    named = (format_ for format_ in FORMATS if path.name == format_.last_resort)
    return path.is_file() and any(f.sniff(ModelFile(path)) is Match.YES for f in named)


def _refusal(file: ModelFile) -> GraphwrightError | None:
    from graphwright.formats.unsupported_files import refusal_of

    return refusal_of(file.head[:_MAGIC_BYTES])
