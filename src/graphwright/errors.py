"""The errors that are reported to a user."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self


class GraphwrightError(Exception):
    """A user-facing error: a cause, its locations (such as file and node), and an optional hint."""

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint
        self.places: list[str] = []

    def within(self, place: object) -> Self:
        """Prepend an enclosing location. Callers add the innermost first: a node, then its file."""
        if self.places[:1] != [str(place)]:
            self.places.insert(0, str(place))
        return self

    @property
    def one_line(self) -> str:
        return str(self).replace("\n", ". ")

    def __str__(self) -> str:
        message = ": ".join([*self.places, self.cause])
        return f"{message}\n{self.hint}" if self.hint else message


class InvalidModel(GraphwrightError):
    """The model is broken: no runtime could run it."""


class Unsupported(GraphwrightError):
    """The model may be valid, but graphwright cannot guarantee a correct result."""


class RankUnknown(Unsupported):
    """An operation needs the rank of a tensor, and the rank is unknown."""

    def __init__(self) -> None:
        super().__init__(
            "the rank of a tensor is needed but not known",
            "Give the model's input shapes, as in --input 'x[?,3,224,224]'.",
        )


class UsageError(GraphwrightError):
    """The options or inputs that the user gave do not fit the model."""


class InternalError(GraphwrightError):
    """A bug in graphwright or in an extension, rather than a problem with the model."""

    def __init__(self, error: Exception) -> None:
        super().__init__(
            f"internal error ({type(error).__name__}: {error})",
            "This is a fault in graphwright or an extension. "
            "Please report it, with the output of --debug.",
        )


def unknown_name(what: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the closest real ones."""
    from difflib import get_close_matches

    closest = get_close_matches(name, list(dict.fromkeys(known)), n=3, cutoff=0.3)
    hint = f"The closest names: {', '.join(map(repr, closest))}." if closest else ""
    return UsageError(f"there is no {what} named {name!r}", hint)
