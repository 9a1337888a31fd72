"""Einsum."""

from __future__ import annotations

from string import ascii_lowercase

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.einsum import Einsum
from graphwright.rewrite import Replacement


@workaround(
    Einsum,
    fault="Fails on an Einsum with capital labels and no stated output",
    remedy="Small labels, and the output spelled out",
    when="Always",
)
def capital_labels(b: Patcher, op: Einsum, *inputs: Tensor) -> Replacement:
    labels = sorted({*filter(str.isalpha, op.equation)})
    if "->" in op.equation or op.equation.islower() or not 0 < len(labels) <= len(ascii_lowercase):
        return None
    terms, output = op.terms()
    spelling = str.maketrans(dict(zip(labels, ascii_lowercase, strict=False)) | {".": "..."})
    return b(Einsum(f"{','.join(terms)}->{output}".translate(spelling)), *inputs)


@workaround(
    Einsum,
    fault="Refuses an Einsum whose ellipses stand for different numbers of axes",
    remedy="A label for each of those axes",
    when="The ranks are known",
)
def uneven_ellipses(b: Patcher, op: Einsum, *inputs: Tensor) -> Replacement:
    if any(x.shape is None for x in inputs):
        return None
    ranks = [x.rank for x in inputs]
    if len(set(op.ellipsis_widths(ranks))) < 2 or not (spelled := op.spelled_out(ranks)):
        return None
    return b(spelled, *inputs)
