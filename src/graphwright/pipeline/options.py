"""The options of a conversion. The commands, the functions and `--verify` all use these."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeAlias

from graphwright.errors import UsageError
from graphwright.formats import FORMATS, format_options, listed
from graphwright.formats.exporting.target import Target
from graphwright.formats.format import Format
from graphwright.formats.importing.request import Request
from graphwright.graph import Model
from graphwright.record import Record

Lists: TypeAlias = str | Sequence[str]  # as on the command line, where an option may be repeated
Numbers: TypeAlias = float | Sequence[float]
Channels: TypeAlias = str | Numbers | Mapping[str, Numbers]
Read: TypeAlias = Callable[[Request], Model]
Adapter: TypeAlias = Callable[[Read, Request], Model]  # reads a model, and changes its interface

TRACING_KEYWORDS = "example_inputs", "dynamic_shapes"  # these turn a torch module into a source
_REQUEST_KEYWORDS = "inputs", "outputs", "reshapeable"
_PREPROCESSING_KEYWORDS = "mean", "scale", "reverse_channels", "layout"
_FIELD_KEYWORDS = "batch", "batch_axis", *_PREPROCESSING_KEYWORDS, "state", "kv_cache"
_TARGET_OPTIONS = "fp16", "opset", "external_data", "mapping", "weights", "group_size"
WEIGHT_TYPES = "int8", "int4"
DEFAULT_GROUP_SIZE = 128


def load_keywords() -> list[str]:
    """The keywords of `load`. docs/convert.md describes them."""
    return [*_REQUEST_KEYWORDS, *_FIELD_KEYWORDS, *TRACING_KEYWORDS, *format_options()]


class LoadOptions(Record):
    """The load options: the reader's request, and the changes to inputs and outputs after it."""

    request: Request = Request()
    batch: int | str | None = None
    batch_axis: int | None = None
    mean: Channels | None = None
    scale: Channels | None = None
    reverse_channels: bool = False
    layout: Lists = ()
    target_layout: Lists = ()  # overrides the target layouts in `layout`
    state: Lists | Mapping[str, str] = ()
    name: str | None = None  # the model's name
    adapter: Adapter | None = None
    kv_cache: bool = False

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        if unknown := keywords.keys() - load_keywords():
            raise TypeError(f"there is no option {min(unknown)!r}")
        request = Request(
            outputs=as_tuple(keywords.get("outputs", ())),
            input_lists=as_tuple(keywords.get("inputs", ())),
            reshapeable=keywords.get("reshapeable", False),
            options=parsed_format_options(keywords),
        )
        return cls(request, **{key: keywords[key] for key in _FIELD_KEYWORDS if key in keywords})

    @property
    def for_optimising(self) -> Self:
        """With shared dim names separated while reading, unless a later stage goes by them."""
        if self.batch is not None or self.state or self.request.reshapeable:
            return self
        return self.replace(request=self.request.replace(separates_dims=True))

    def for_target(self, target: Target) -> Self:
        return self.replace(request=self.request.replace(has_variables=target.has_variables))

    @property
    def has_preprocessing(self) -> bool:
        values = self.mean is not None or self.scale is not None
        return bool(values or self.reverse_channels or self.layout or self.target_layout)


class ConvertOptions(Record):
    load: LoadOptions = LoadOptions()
    optimize: bool = True
    skip: Lists = ()
    fp16: bool = False
    opset: int | None = None
    external_data: bool = False
    mapping: bool = False
    weights: str | None = None
    group_size: int | None = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Build from the keywords of `convert`, which match the command's option names."""
        own = {key: keywords[key] for key in cls.fields[1:] if key in keywords}
        rest = {key: value for key, value in keywords.items() if key not in own}
        return cls(LoadOptions.from_keywords(rest), **own)

    def target_for(self, path: Path) -> Target:
        """The target for an output path, chosen by its suffix."""
        for format_ in _writable():
            if format_.suffix == path.suffix.lower():
                return self.target(format_)
        suffixes = " or ".join(f"{format_.suffix} (for {format_.name})" for format_ in _writable())
        raise UsageError(f"the output {str(path)!r} must end in {suffixes}")

    def target(self, format_: Format) -> Target:
        if format_.target is None:
            raise UsageError(f"only {listed(_writable(), 'and')} can be written")
        self._check_weights()
        kind = format_.target.load()
        values = {name: getattr(self, name) for name in _TARGET_OPTIONS}
        given = {
            name: x for name, x in values.items() if x not in (None, getattr(ConvertOptions, name))
        }
        for name in given.keys() - kind.fields:
            owners = [f for f in _writable() if f.target and name in f.target.load().fields]
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag} is for {listed(owners)}, but the output is {format_.name}")
        return kind(extensions=self.load.request.extensions, **given)

    def _check_weights(self) -> None:
        if self.weights not in (None, *WEIGHT_TYPES):
            raise UsageError(f"--weights must be int8 or int4, but is {self.weights!r}")
        if (size := self.group_size) is None:
            return
        if self.weights != "int4":
            raise UsageError("--group-size is for --weights int4")
        if not isinstance(size, int) or size < 8 or size.bit_count() != 1:
            raise UsageError(f"--group-size must be a power of two from 8, but is {size!r}")


def parsed_format_options(keywords: Mapping[str, Any]) -> dict[str, object]:
    """Parse the format-specific options among `keywords`, leaving out those that are unset."""
    given = ((option, keywords.get(name)) for name, option in format_options().items())
    return {
        option.name: option.parse(value)
        for option, value in given
        if value is not False and value not in (None, "", (), [])
    }


def as_tuple(lists: Lists) -> tuple[str, ...]:
    return (lists,) if isinstance(lists, str) else tuple(lists)


def _writable() -> list[Format]:
    return [format_ for format_ in FORMATS if format_.target]
