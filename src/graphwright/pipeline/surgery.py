"""Reading a model with changes to its interface: cuts, shapes, preprocessing and state."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypedDict

from graphwright.errors import UsageError
from graphwright.formats.importing.request import Request
from graphwright.graph import Model
from graphwright.record import Record

Lists: TypeAlias = str | Sequence[str]  # as on the command line, where an option may be repeated
Numbers: TypeAlias = float | Sequence[float]
Channels: TypeAlias = str | Numbers | Mapping[str, Numbers]
Read: TypeAlias = Callable[[Request], Model]


class Changes(TypedDict, total=False):
    """The keywords of `load`. docs/convert.md describes them."""

    inputs: Lists
    outputs: Lists
    batch: int | str | None
    batch_axis: int | None
    reshapeable: bool
    mean: Channels | None
    scale: Channels | None
    reverse_channels: bool
    layout: Lists
    state: Lists | Mapping[str, str]
    signature: str | None
    tags: Lists
    checkpoint: str | PathLike[str] | None


class Surgery(Record):
    request: Request = Request()
    batch: int | str | None = None
    batch_axis: int | None = None
    mean: Channels | None = None
    scale: Channels | None = None
    reverse_channels: bool = False
    layout: Lists = ()
    target_layout: Lists = ()  # for the tensors that `layout` gives none
    state: Lists | Mapping[str, str] = ()
    name: str | None = None  # for the network

    @staticmethod
    def of(changes: Changes) -> Surgery:
        if unknown := changes.keys() - Changes.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}")
        request = Request(
            outputs=as_tuple(changes.get("outputs", ())),
            input_lists=as_tuple(changes.get("inputs", ())),
            reshapeable=changes.get("reshapeable", False),
            checkpoint=Path(path) if (path := changes.get("checkpoint")) else None,
            signature=changes.get("signature"),
            tags=tuple(t for text in as_tuple(changes.get("tags", ())) for t in text.split(",")),
        )
        return Surgery(request).replace(**{k: v for k, v in changes.items() if k in Surgery.fields})

    def perform(self, read: Read) -> Model:
        if self.batch is None and self.batch_axis is not None:
            raise UsageError("a batch axis is given, but no batch")
        model = self._changed(read(self.request), read)
        model.name = self.name or model.name
        return model

    def _changed(self, model: Model, read: Read) -> Model:
        settings = self.batch, self.mean, self.scale
        switches = self.reverse_channels, self.layout, self.target_layout, self.state
        if all(setting is None for setting in settings) and not any(switches):
            return model
        from graphwright.pipeline.interface import with_new_interface

        return with_new_interface(model, self, read)


def as_tuple(lists: Lists) -> tuple[str, ...]:
    return (lists,) if isinstance(lists, str) else tuple(lists)
