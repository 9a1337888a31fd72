"""Attention sinks: one more logit for each head, which takes weight but has no value."""

from __future__ import annotations

from graphwright.graph import Tensor
from graphwright.ops.elementwise import Subtract
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.shape import Expand
from graphwright.ops.slicing import Concat, Slice
from graphwright.ops.softmax import Softmax


def softmax_with_sinks(weights: Tensor) -> tuple[Tensor, Tensor] | None:
    """The logits and the sinks, if `weights` are `softmax(concat(logits, sinks))[..., :-1]`."""
    match weights:
        case Tensor(Slice([3], [1]), [Tensor(Softmax(3 | -1), [x]) as softmax, start, stop]) if (
            softmax.has_one_consumer and len(softmax.shape or ()) == 4 and start.fact.ints == (0,)
        ):
            joined = _unshifted(x)
        case _:
            return None
    match joined:
        case Tensor(Concat(3), [logits, column]) if logits.shape and column.shape:
            sinks = column.operands[0] if isinstance(column.op, Expand) else column
            heads = logits.dims[1]
            drops_one = column.dims[3] == 1 and stop.fact.entries in ((-1,), logits.dims[3:])
            if drops_one and sinks.shape in ((1, heads, 1, 1), (heads, 1, 1)):
                return logits, sinks
    return None


def _unshifted(x: Tensor) -> Tensor | None:
    """Logits before their maximum is subtracted, as Softmax does anyway. None if shared."""
    match x:
        case Tensor(Subtract(), [logits, Tensor(ReduceMax([3], True), [same]) as top]):
            is_private = x.has_one_consumer and top.has_one_consumer and len(logits.consumers) == 2
            return logits if same is logits and is_private else None
    return x if x.has_one_consumer else None
