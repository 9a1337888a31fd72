"""The rules that make a graph smaller for every target."""

from __future__ import annotations

from graphwright.passes import branches
from graphwright.passes.folding import fold_constants

RULES = [fold_constants, *branches.RULES]
