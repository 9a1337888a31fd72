"""The Einsum op."""

from __future__ import annotations

import re
from collections.abc import Sequence
from string import ascii_letters

import numpy as np

from graphwright.errors import InvalidModel, RankUnknown
from graphwright.graph import Array, Fact, Inference, Op, Shape
from graphwright.ops.support.precision import widened

_DOTS = "."  # stands for an ellipsis, so that every label is one character
_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


class Einsum(Op):
    """NumPy's `einsum`, but an ellipsis absent from the output is summed. Size 1 broadcasts."""

    equation: str

    costly = True

    def terms(self) -> tuple[list[str], str]:
        """The labels of each input, and of the output."""
        left, arrow, right = self.equation.replace(" ", "").partition("->")
        if not all(_TERM.fullmatch(term) for term in (*left.split(","), right)):
            raise InvalidModel(f"{self.equation!r} is not a valid Einsum equation")
        left, right = left.replace("...", _DOTS), right.replace("...", _DOTS)
        if not arrow:
            once = (label for label in left if label.isalpha() and left.count(label) == 1)
            right = _DOTS * (_DOTS in left) + "".join(sorted(once))
        if len(set(right)) < len(right) or set(right) - set(left) - {_DOTS}:
            raise InvalidModel(f"the output of {self.equation!r} has a repeated or unknown label")
        return left.split(","), right

    def ellipsis_widths(self, ranks: Sequence[int]) -> list[int]:
        """The number of axes under each ellipsis of the inputs."""
        pairs = zip(self.terms()[0], ranks, strict=True)
        return [rank - len(term) + 1 for term, rank in pairs if _DOTS in term]

    def spelled_out(self, ranks: Sequence[int]) -> Einsum | None:
        """The op with a label for each axis under an ellipsis, if there are enough letters."""
        (terms, output), count = self.terms(), max(self.ellipsis_widths(ranks), default=0)
        labels = "".join(label for label in ascii_letters if label not in self.equation)[:count]
        if len(labels) < count:
            return None
        spelled = (
            term.replace(_DOTS, labels[count - (rank - len(term) + 1) :])
            for term, rank in zip(terms, ranks, strict=True)
        )
        return Einsum(f"{','.join(spelled)}->{output.replace(_DOTS, labels)}")

    def infer(self, ctx: Inference, *inputs: Fact) -> Fact:
        terms, output = self.terms()
        if len(terms) != len(inputs):
            raise InvalidModel(f"{self.equation!r} does not have {len(inputs)} inputs")
        sizes: dict[str, Shape] = {}
        for term, x in zip(terms, inputs, strict=True):
            if x.shape is None and _DOTS in term and _DOTS in output:
                raise RankUnknown
            shape = ctx.fresh_shape(len(term)) if x.shape is None else x.shape
            spanned = len(shape) - len(term) + 1
            if spanned < 0 or (_DOTS not in term and spanned != 1):
                raise InvalidModel(f"the labels {term!r} do not fit {x}")
            for label in term:
                width = spanned if label == _DOTS else 1
                own, shape = shape[:width], shape[width:]
                sizes[label] = ctx.broadcast(sizes.get(label, ()), own)
        return Fact(ctx.same_type(*inputs), [d for label in output for d in sizes.get(label, ())])

    def evaluate(self, *inputs: Array) -> Array:
        terms, output = self.terms()
        kept = output if _DOTS in output else _DOTS + output
        equation = f"{','.join(terms)}->{kept}".replace(_DOTS, "...")
        operands = map(widened, inputs)
        result = np.asarray(np.einsum(equation, *operands, optimize=all(x.size for x in inputs)))
        if kept != output and result.ndim > len(output):
            result = result.sum(tuple(range(result.ndim - len(output))))
        return np.asarray(result, inputs[0].dtype)
