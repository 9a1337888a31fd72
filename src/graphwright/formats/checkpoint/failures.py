"""Turning what a library raises for a checkpoint into a refusal."""

from __future__ import annotations

from contextlib import AbstractContextManager

from graphwright.errors import Unsupported
from graphwright.extras import reported_as


def refusing(what: str) -> AbstractContextManager[None]:
    def refusal(error: Exception) -> Unsupported:
        reason = " ".join(str(error).strip().partition("\n\n")[0].split())[:400]
        return Unsupported(f"{what}: {type(error).__name__}: {reason}")

    return reported_as(refusal)
