"""What the rest of graphwright knows about a file format."""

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
    """A name in a module that is imported only when the name is needed."""

    module: str
    name: str

    def load(self) -> T:
        return cast(T, getattr(import_module(self.module), self.name))


class Match(Enum):
    """How much the start of a file looks like a format."""

    NO = auto()
    MAYBE = auto()  # worth a try, if nothing else recognises the file
    YES = auto()


class FormatOption(Record):
    """A keyword of `load` and `convert`, and the flag of the same name, that a format adds.

    The reader finds what `parse` makes of its value in `request.options`.
    """

    name: str
    metavar: str
    help: str
    parse: Callable[[Any], object] = str
    multiple: bool = False  # the flag may be repeated, and `parse` is then given a tuple

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


class Format(Record):
    """Each format's package has one, as `FORMAT` in its `__init__.py`."""

    name: str  # as messages spell it
    sniff: Callable[[ModelFile], Match]
    read: Lazy[Callable[[ModelFile, Request], Model]]
    operators: Lazy[Operators]
    options: tuple[FormatOption, ...] = ()
    runtime: Lazy[type[Native]] | None = None  # the reference for `verify`; else the evaluator is
    target: Lazy[type[Target]] | None = None  # if it can be written

    suffix: str = ""  # of its graph files
    owns_suffix: bool = False  # no other kind of file has it, so even a broken file is a model
    weight_files: str = ""  # a regular expression for the ends of names that are never a model's
    folder_files: tuple[str, ...] = ()  # a folder with one of these is a model: that file
    remarks: str = ""  # Markdown for its section of docs/ops.md
