"""Recognising an LSTM or GRU cell by what it computes, and finding its weights."""

from __future__ import annotations

from itertools import permutations

import numpy as np

from graphwright.graph import Array, Tensor
from graphwright.graph.execution import apply
from graphwright.ops.activations import Sigmoid, Tanh
from graphwright.ops.elementwise import Add, Multiply
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.recurrent import GRU, LSTM, Recurrent
from graphwright.ops.slicing import Concat, Slice, Split
from graphwright.passes.control_flow.plans import Carried, needed_by
from graphwright.passes.fuse.polynomial import Polynomial
from graphwright.record import Record

_DEPTH_LIMIT = 12
_BIAS_LIMIT = 1024
_HEIGHT_LIMIT = 1 << 13  # memory grows with its square


class Cell(Record):
    """A recurrent op with its weights, recurrence weights and biases, with no direction axis."""

    op: Recurrent
    parameters: tuple[Array, Array, Array]


class _NotAffine(Exception):
    pass


class _Affine:
    """Expresses [N, K] tensors as affine functions of the given leaf tensors.

    Each function is a matrix with one row per column of each leaf, and a last row for the bias.
    """

    def __init__(self, *leaves: Tensor) -> None:
        self._ends = np.cumsum([leaf.dims[1] for leaf in leaves])
        self._height = int(self._ends[-1]) + 1
        if self._height > _HEIGHT_LIMIT:
            raise _NotAffine
        columns = np.split(np.eye(self._height, dtype=np.float32), self._ends, 1)
        self._known: dict[Tensor, Array] = dict(zip(leaves, columns, strict=False))

    def blocks(self, tensor: Tensor) -> list[Array]:
        """The weights [K, I] of each leaf, and then the bias [K]."""
        *weights, bias = np.split(self._matrix(tensor, _DEPTH_LIMIT).T, self._ends, 1)
        return [*weights, bias[:, 0]]

    def _matrix(self, tensor: Tensor, depth: int) -> Array:
        if tensor not in self._known:
            if not depth or tensor.shape is None or len(tensor.shape) != 2:
                raise _NotAffine
            self._known[tensor] = self._computed(tensor, depth - 1)
        return self._known[tensor]

    def _computed(self, tensor: Tensor, depth: int) -> Array:
        match tensor:
            case Tensor(Add(), terms):
                return _sum(*(self._term(term, tensor, depth) for term in terms))
            case Tensor(MatMul(False, flip) | Gemm(False, flip, 1, 1), [x, w, *bias]) if w.weight:
                if w.rank == 2:
                    weights = w.weight.array().T if flip else w.weight.array()
                    product = _product(self._matrix(x, depth), weights)
                    return _sum(product, self._term(bias[0], tensor, depth)) if bias else product
            case Tensor(Concat(1), parts):
                return np.concatenate([self._matrix(part, depth) for part in parts], 1)
            case Tensor(Split(1) | Slice((1,)), [x, *rest]) if all(
                t.fact.is_concrete for t in rest
            ):
                inputs = [self._matrix(x, depth), *(t.fact.array for t in rest)]
                return np.asarray(apply(tensor.op, inputs)[tensor.index])
        raise _NotAffine

    def _term(self, term: Tensor, total: Tensor, depth: int) -> Array:
        if term.weight is None:
            if term.shape != total.shape:
                raise _NotAffine
            return self._matrix(term, depth)
        if term.dims[:-1] not in ((), (1,)) or not isinstance(total.dims[1], int):
            raise _NotAffine
        matrix = np.zeros((self._height, total.dims[1]), np.float32)
        matrix[-1] = term.weight.array().ravel()
        return matrix


def _product(x: Array, weights: Array) -> Array:
    """`x` may only select columns. A sum or a shift that moved into the weights could cancel."""
    if x[-1].any() or (np.count_nonzero(x, 0) > 1).any() or not np.isfinite(weights).all():
        raise _NotAffine
    product: Array = x @ weights
    return product


def _sum(x: Array, y: Array) -> Array:
    """Only biases may merge, and not a large one."""
    shared = (x != 0) & (y != 0)
    if shared[:-1].any() or (np.maximum(abs(x), abs(y))[shared] > _BIAS_LIMIT).any():
        raise _NotAffine
    total: Array = x + y
    return total


def find_cell(x: Tensor, hidden: Carried, cell: Carried | None = None) -> Cell | None:
    """The LSTM or GRU that computes the states' next values from `x`, or None."""
    try:
        return _lstm(x, hidden, cell) if cell else _gru(x, hidden)
    except _NotAffine:
        return None


def _activated(polynomial: Polynomial, kind: type[Sigmoid | Tanh], like: Tensor) -> list[Tensor]:
    return [t for t in polynomial.tensors if isinstance(t.op, kind) and t.shape == like.shape]


def _lstm(x: Tensor, hidden: Carried, cell: Carried) -> Cell | None:
    atom = Polynomial.atom
    h, c = Polynomial.of(hidden.next, ()), Polynomial.of(cell.next, ())
    output_gates, gates = (_activated(state, Sigmoid, hidden.state) for state in (h, c))
    candidates = _activated(c, Tanh, hidden.state)
    cell_tanh = [t for t in _activated(h, Tanh, hidden.state) if t.operands[0] is cell.next]
    if not len(output_gates) == len(cell_tanh) == len(candidates) == 1 or len(gates) != 2:
        return None
    if h.terms != (atom(output_gates[0]) * atom(cell_tanh[0])).terms:
        return None
    for input_gate, forget_gate in permutations(gates):
        ideal = atom(forget_gate) * atom(cell.state) + atom(input_gate) * atom(candidates[0])
        if c.terms == ideal.terms:
            affine = _Affine(x, hidden.state)
            blocks = [
                affine.blocks(t.operands[0])
                for t in (input_gate, *output_gates, forget_gate, *candidates)
            ]
            weights, recurrence, bias = map(np.concatenate, zip(*blocks, strict=True))
            return Cell(LSTM(), (weights, recurrence, np.concatenate([bias, np.zeros_like(bias)])))
    return None


def _gru(x: Tensor, hidden: Carried) -> Cell | None:
    h, blend = hidden.state, Polynomial.of(hidden.next, ())
    match _activated(blend, Sigmoid, h), _activated(blend, Tanh, h):
        case [update], [candidate]:
            z, old, new = map(Polynomial.atom, (update, h, candidate))
        case _:
            return None
    # If the update gate weights the new state, negate its input: 1 - sigmoid(x) = sigmoid(-x).
    blends = {1: z * old + new - z * new, -1: z * new + old - z * old}
    signs = [sign for sign, ideal in blends.items() if blend.terms == ideal.terms]
    products = [
        (tensor, *pair)
        for tensor in needed_by([candidate], (x, h))
        if isinstance(tensor.op, Multiply) and tensor.shape == h.shape
        for pair in permutations(tensor.operands)
        if isinstance(pair[0].op, Sigmoid) and pair[0].shape == pair[1].shape
    ]
    if not signs or len(products) != 1:
        return None
    ((product, reset, reset_operand),) = products
    plain = _Affine(x, h)
    weights, direct, through, bias = _Affine(x, h, product).blocks(candidate.operands[0])
    leak, recurrence, inner_bias = plain.blocks(reset_operand)
    is_linear_first = reset_operand is not h
    if direct.any() or leak.any() or (is_linear_first and (through != np.eye(len(through))).any()):
        return None
    gates = [
        [signs[0] * block for block in plain.blocks(update.operands[0])],
        plain.blocks(reset.operands[0]),
        [weights, recurrence if is_linear_first else through, bias],
    ]
    weights, recurrence, bias = map(np.concatenate, zip(*gates, strict=True))
    biases = np.concatenate([bias, np.zeros(2 * len(inner_bias), np.float32), inner_bias])
    return Cell(GRU(linear_before_reset=is_linear_first), (weights, recurrence, biases))
