"""The `Format` record: a file format's detection, options, reader, writer and runtime."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from graphwright.record import Record

if TYPE_CHECKING:
    from graphwright.formats.exporting.target import Target
    from graphwright.formats.importing.operators import Operators
    from graphwright.formats.importing.request import Request
    from graphwright.formats.io.model_file import ModelFile
    from graphwright.formats.runtime import Native
    from graphwright.graph import Model

T = TypeVar("T")


class Lazy(Record, Generic[T]):
    """A reference to a module attribute. The module is imported on `load`."""

    module: str
    name: str

    def load(self) -> T:
        return cast(T, getattr(import_module(self.module), self.name))


class Match(Enum):
    """How well a file's first bytes match a format."""

    NO = auto()
    MAYBE = auto()  # worth a try, if nothing else recognises the file
    YES = auto()


class FormatOption(Record):
    """A format-specific keyword of `load` and `convert`, and the flag of the same name.

    The format receives `parse(value)` in `request.options`.
    """

    name: str
    metavar: str | None  # None for a switch, which takes no value
    help: str
    parse: Callable[[Any], object] = str
    multiple: bool = False  # the flag may be repeated, and `parse` is then given a tuple

    @staticmethod
    def switch(name: str, help: str) -> FormatOption:
        """An option that is on or off. The format receives it only when it is on."""
        return FormatOption(name, None, help, bool)

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


SIGNATURE = FormatOption("signature", "NAME", "The signature of a SavedModel or a TFLite model.")
EXPLICIT_STATE = FormatOption.switch(
    "explicit_state", "Make the state of a checkpoint, TFLite or Kaldi model inputs and outputs."
)


class Format(Record):
    """A file format. Each format's package defines one as `FORMAT` in its `__init__.py`."""

    name: str  # as messages spell it
    sniff: Callable[[ModelFile], Match]
    read: Lazy[Callable[[ModelFile, Request], Model]]
    operators: Lazy[Operators] | None  # None if it has no ops of its own
    options: tuple[FormatOption, ...] = ()
    runtime: Lazy[type[Native]] | None = None  # reference for `verify`; None uses the evaluator
    target: Lazy[type[Target]] | None = None  # if it can be written

    suffix: str = ""  # of its graph files
    owns_suffix: bool = False  # the suffix is unique, so even a corrupt file is a model
    weight_files: str = ""  # regex for the suffixes of weight files, which are never models
    folder_files: tuple[str, ...] = ()  # graph file names that mark a folder as a model
    last_resort: str = ""  # a file name that marks a folder as a model, unless it holds one
    remarks: str = ""  # Markdown for its section of docs/ops.md
