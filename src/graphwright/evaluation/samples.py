"""Seeded inputs that a model accepts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from math import inf

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Symbol
from graphwright.errors import GraphwrightError, UsageError
from graphwright.evaluation.interpreter import evaluate
from graphwright.graph import Array, DType, Fact, Model, Node, Tensor
from graphwright.ops.elementwise import Add, Convert, Select, Subtract
from graphwright.ops.shape import Rearrangement
from graphwright.ops.slicing import Gather

_ATTEMPTS = 12
_REACH = 200  # how many nodes are searched for what an integer input is used for
_IMAGE_SIZES = 32, 64, 96  # which the strides of most networks divide


def accepted_samples(
    model: Model, seed: int = 0
) -> Iterator[tuple[dict[str, Array], dict[str, Array]]]:
    """Inputs that the evaluator accepts, each at new sizes, with the outputs that it gives."""
    random, failures = np.random.default_rng(seed), 0
    while True:
        inputs = sample_inputs(model, random, sample_sizes(model, random, alike=failures % 3))
        try:
            outputs = evaluate(model, inputs)
        except UsageError as error:
            failures += 1
            if failures % _ATTEMPTS == 0:
                raise GraphwrightError(
                    f"found no inputs that the model accepts: {error}"
                ) from error
        else:
            yield inputs, outputs


def sample_sizes(model: Model, random: np.random.Generator, alike: int = 0) -> dict[str, int]:
    """A size for each input symbol, by name.

    Not all that a model needs is a requirement that we know. So after a failure, `alike` 1 makes
    the sizes equal, and 2 makes each at least the sum of those before it, as for a growing mask.
    """
    tensors = model.graph.inputs
    symbols = dims.symbols_of(*(dim for tensor in tensors for dim in tensor.shape or ()))
    spatial = dims.symbols_of(*(t.dims[-2] for t in tensors if _is_image(t.fact)))
    spatial += dims.symbols_of(*(t.dims[-1] for t in tensors if _is_image(t.fact)))
    leading = dims.symbols_of(*(tensor.shape[0] for tensor in tensors if tensor.shape))
    common = int(random.integers(4, 12))

    def wish(symbol: Symbol) -> int:
        if symbol in spatial and not alike:
            return int(random.choice(_IMAGE_SIZES))
        if symbol in leading and len(symbols) > 1:
            return 2 if alike else int(random.integers(1, 4))
        return common if alike else int(random.integers(2, 12 if len(symbols) > 1 else 4))

    chosen: dict[Symbol, Dim] = {}
    for symbol in symbols:
        size = wish(symbol)
        chosen[symbol] = int(min(max(size, symbol.low + size * (symbol.low > size)), symbol.high))
    if alike == 2:
        for symbol in symbols:
            if any(
                t.dtype.is_integral and t.shape and t.shape[-1] == symbol.dim for t in tensors[1:]
            ):
                if not any(symbol in dims.symbols_of(*t.shape or ()) for t in tensors[:1]):
                    chosen[symbol] = int(min(2 * common, symbol.high))
    _satisfy(model, chosen)
    return {symbol.name: int(size) for symbol, size in chosen.items() if isinstance(size, int)}


def _is_image(fact: Fact) -> bool:
    return fact.shape is not None and fact.rank == 4 and len(dims.symbols_of(*fact.dims[1:])) > 1


def _satisfy(model: Model, chosen: dict[Symbol, Dim]) -> None:
    """Raise sizes, one at a time, until the known requirements hold."""

    def holds(requirement: dims.Requirement) -> bool:
        by_name = {symbol.name: size for symbol, size in chosen.items()}
        symbols = dims.symbols_of(requirement.left, requirement.right)
        try:
            values = {s: by_name[s.name] for s in symbols if s.name in by_name}
            return requirement.given(values).holds() is not False
        except ZeroDivisionError:
            return False

    for requirement in [*model.requirements] * 2:
        names = {symbol.name for symbol in dims.symbols_of(requirement.left, requirement.right)}
        for symbol in (s for s in reversed(chosen) if s.name in names):
            first = chosen[symbol]
            for step in range(1024):
                chosen[symbol] = first + step
                if holds(requirement) or dims.at_least(
                    chosen[symbol], int(min(symbol.high, 2**31))
                ):
                    break
            if holds(requirement):
                break
            chosen[symbol] = first


def sample_inputs(
    model: Model, random: np.random.Generator, sizes: Mapping[str, int]
) -> dict[str, Array]:
    inputs = {}
    for tensor, parameter in zip(model.graph.inputs, model.graph.parameters, strict=True):
        if tensor.shape is None or not tensor.dtype.is_real:
            raise UsageError(
                f"cannot make up values for the input {parameter.name!r}, which is {tensor.fact}",
                "Give its shape and type with --input.",
            )
        values: dict[Symbol, Dim] = {s: sizes[s.name] for s in dims.symbols_of(*tensor.shape)}
        shape = [int(dims.lowest(dims.substitute(dim, values))) for dim in tensor.shape]
        inputs[parameter.name] = _values(tensor, shape, random, sizes).astype(tensor.dtype.numpy)
    return inputs


def _values(
    tensor: Tensor, shape: list[int], random: np.random.Generator, sizes: Mapping[str, int]
) -> Array:
    if tensor.dtype.is_float:
        return np.asarray(random.normal(size=shape))
    if tensor.dtype in (DType.u8, DType.i8) and len(shape) > 2:
        return np.asarray(random.integers(*tensor.dtype.limits, shape, endpoint=True))
    limit = _index_limit(tensor, sizes)
    if limit < inf:
        return np.asarray(random.integers(0, max(1, int(limit)), shape))
    if len(shape) < 2 and tensor.dtype.is_integer:  # a length or a count, which no dim is below
        return np.asarray(random.integers(1, 1 + min([2, *sizes.values()]), shape))
    mask = np.ones(shape)  # whose rows may end in padding
    for row in mask.reshape(-1, shape[-1]) if mask.size and shape else ():
        row[len(row) - random.integers(0, 1 + len(row) // 3) :] = 0
    return mask


def _index_limit(tensor: Tensor, sizes: Mapping[str, int]) -> float:
    """The shortest axis that the tensor's elements are used to index."""
    limit = inf
    for node, used in islice(_uses(tensor), _REACH):
        if isinstance(node.op, Gather) and node.inputs[1] is used and node.inputs[0].shape:
            length = node.inputs[0].dims[node.op.axis]
            values = {s: sizes.get(s.name, s.dim) for s in dims.symbols_of(length)}
            limit = min(limit, dims.lowest(dims.substitute(length, values)))
    return limit


def _uses(tensor: Tensor) -> Iterator[tuple[Node, Tensor]]:
    """The nodes that read the tensor, or integers that are moved or shifted from it."""
    pending, seen = [tensor], {tensor}
    while pending:
        used = pending.pop(0)
        for node in used.consumers:
            yield node, used
            op = node.op
            moves = isinstance(op, Rearrangement) and used in node.inputs[op.data]
            if moves or isinstance(op, Convert | Add | Subtract | Select):
                onward = [t for t in node.outputs if t.dtype.is_integer and t not in seen]
                seen.update(onward)
                pending += onward
