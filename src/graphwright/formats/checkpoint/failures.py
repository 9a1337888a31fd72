"""Turning what a library raises for a checkpoint into a refusal."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from graphwright.errors import GraphwrightError, Unsupported


@contextmanager
def refusing(what: str) -> Iterator[None]:
    try:
        yield
    except GraphwrightError:
        raise
    except Exception as error:  # an architecture's code may raise anything
        reason = " ".join(str(error).strip().partition("\n\n")[0].split())[:400]
        raise Unsupported(f"{what}: {type(error).__name__}: {reason}") from error
