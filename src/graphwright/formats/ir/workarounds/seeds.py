"""Random numbers."""

from __future__ import annotations

from collections import Counter
from weakref import WeakKeyDictionary
from zlib import crc32

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import dependent_copy, some_input
from graphwright.formats.ir.workarounds.folding import is_fed
from graphwright.graph import Model, Result, Tensor
from graphwright.ops.random import RandomUniform, Stream
from graphwright.rewrite import Replacement

_DRAWS: WeakKeyDictionary[Model, Counter[str]] = WeakKeyDictionary()  # by source node


@workaround(
    RandomUniform,
    fault="Draws the same numbers in all RandomUniform layers without a seed",
    remedy="A seed for each layer. The numbers change with each run, but repeat after each load",
    when="The source gives no seed",
)
def unseeded_random(b: Patcher, op: RandomUniform, shape: Tensor) -> Replacement:
    if op.stream is not None or op.seed is not None:
        return None
    name, draws = str(b.origin), _DRAWS.setdefault(b.model, Counter())
    draws[name] += 1
    b.warn("its random numbers repeat each time that OpenVINO loads the model")
    seed = crc32(name.encode(errors="replace")) + draws[name]
    return b(op.replace(stream=Stream(0, seed)), shape)


@workaround(
    RandomUniform,
    fault="Folds some uses of random numbers, as in `x - noise`, each with a draw of its own",
    remedy="A copy of the numbers that seems to read an input. With no input, a warning",
    when="A layer reads them, and their shape does not depend on the values of an input",
)
def folded_random(b: Patcher, op: RandomUniform, shape: Tensor) -> Replacement:
    if is_fed(shape) or all(isinstance(user.op, Result) for user in b.root.output.consumers):
        return None
    if (source := some_input(b.graph)) is None:
        b.warn("OpenVINO may take its random numbers for constants, since no input reaches them")
        return None
    if not op.dtype.is_float:
        return dependent_copy(b, b(op, shape), source)
    # Unlike that copy's Gather, a Maximum keeps the sizes beside an empty axis.
    return b.maximum(b(op, shape), dependent_copy(b, b.constant(op.low, op.dtype), source))
