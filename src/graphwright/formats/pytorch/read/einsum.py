"""Einsum and bilinear forms, as contractions of two tensors at a time."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_letters

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.products import factors
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.einsum import Einsum
from graphwright.ops.support.axes import resolve_axes


@reads("einsum")
def einsum(
    b: Builder,
    node: TorchNode,
    equation: str,
    tensors: Sequence[Tensor],
    path: Sequence[int] | None = None,
) -> Tensor:
    """`path` lists pairs of places. Each pair leaves the operands, and its product joins last."""
    terms, output = _labels(equation, tensors)
    operands = list(zip(terms, factors(b, node, *tensors), strict=True))
    if len(operands) == 1:
        return b(Einsum(f"{terms[0]}->{output}"), operands[0][1])
    if path is None:  # from left to right
        path = [0, 1, *(place for left in range(len(terms) - 2, 0, -1) for place in (left, 0))]
    if len(path) != 2 * len(operands) - 2:
        raise InvalidModel(f"the path {list(path)} does not fit {len(operands)} operands")
    for pair in zip(path[::2], path[1::2], strict=True):
        places = resolve_axes(pair, len(operands))
        (left, x), (right, y) = (operands[place] for place in places)
        operands = [operand for place, operand in enumerate(operands) if place not in places]
        needed = output + "".join(term for term, _ in operands)
        kept = "".join(dict.fromkeys(label for label in needed if label in left + right))
        operands.append((kept, b(Einsum(f"{left},{right}->{kept}"), x, y)))
    return operands[0][1]


def _labels(equation: str, tensors: Sequence[Tensor]) -> tuple[list[str], str]:
    """The labels of the inputs and of the output, with letters for the axes of an ellipsis."""
    op = Einsum(equation)
    if len(op.terms()[0]) != len(tensors):
        raise InvalidModel(f"{equation!r} does not have {len(tensors)} inputs")
    if not (spelled := op.spelled_out([x.rank for x in tensors])):
        raise Unsupported(f"it has more than {len(ascii_letters)} axes")
    return spelled.terms()


@reads("bilinear")
def bilinear(
    b: Builder,
    node: TorchNode,
    input1: Tensor,
    input2: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    y = einsum(b, node, "...i,oij,...j->...o", [input1, weight, input2])
    return b.add(y, b.cast(bias, y.dtype)) if bias else y


@reads("_trilinear")
def trilinear(
    b: Builder,
    node: TorchNode,
    i1: Tensor,
    i2: Tensor,
    i3: Tensor,
    expand1: Sequence[int],
    expand2: Sequence[int],
    expand3: Sequence[int],
    sumdim: Sequence[int],
    unroll_dim: int = 1,
) -> Tensor:
    """Each list names the axes that an input, or the result, lacks."""
    labels = ascii_letters[: i1.rank + len(expand1)]
    *terms, output = (
        "".join(label for axis, label in enumerate(labels) if axis not in lacking)
        for lacking in (resolve_axes(a, len(labels)) for a in (expand1, expand2, expand3, sumdim))
    )
    return einsum(b, node, f"{','.join(terms)}->{output}", [i1, i2, i3])
