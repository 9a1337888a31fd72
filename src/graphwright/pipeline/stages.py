"""The stages between reading and writing. Each changes the model in place.

read → cut and freeze → lower → simplify → layout → fuse → legalise → write
"""

from __future__ import annotations

from graphwright.formats.target import Target
from graphwright.graph import Model
from graphwright.passes import simplify
from graphwright.passes.legalise import legalise
from graphwright.passes.sizes import share_sizes
from graphwright.rewrite import Trace, rewrite


def optimise(model: Model, target: Target | None) -> Trace:
    share_sizes(model.graph)
    trace = rewrite(model.graph, simplify.RULES)
    share_sizes(model.graph)
    return trace


def make_legal(model: Model, target: Target) -> Trace:
    return legalise(model.graph, target.supports, simplify.RULES)
