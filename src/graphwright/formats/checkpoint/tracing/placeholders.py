"""Tensors without values, which remember how they were made from a checkpoint's tensors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from graphwright.errors import InvalidModel
from graphwright.formats.checkpoint.layouts import (
    Joined,
    Layout,
    Narrowed,
    Permuted,
    Reshaped,
    Stored,
    Unknown,
)

_COPIES = {"_to_copy", "alias", "clone", "contiguous", "detach", "to"}
_RESHAPES = {"_unsafe_view", "reshape", "squeeze", "unsqueeze", "view"}
_SPLITS = {"split", "split_with_sizes", "unbind"}
_UNBOUND = Stored("")


class Placeholder(torch.Tensor):  # type: ignore[misc]
    __torch_function__ = torch._C._disabled_torch_function_impl

    made_by: Layout
    viewed: Placeholder | None = None

    def __new__(cls, layout: Layout, shape: Sequence[int], dtype: Any) -> Any:
        tensor = torch.Tensor._make_wrapper_subclass(cls, shape, dtype=dtype, device="cpu")
        tensor.made_by = layout
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if name == "equal":  # weights that are stored twice stay apart, and are merged if equal
            return args[0].made_by == args[1].made_by
        if name.endswith("_") and isinstance(args[0], Placeholder):
            written: Placeholder | None = args[0]
            while written is not None and written.made_by != _UNBOUND:
                written.made_by, written = Unknown(name), written.viewed
            return args[0]
        bare, options = tree_map_only(torch.Tensor, _on_meta, (args, kwargs or {}))
        results = op(*bare, **options | ({"device": "meta"} if "device" in options else {}))
        outputs = [results] if isinstance(results, torch.Tensor) else results
        layouts = zip(_layouts(name, args, outputs), outputs, strict=False)
        made = [Placeholder(layout, x.shape, x.dtype) for layout, x in layouts]
        for view in made if op.is_view else ():
            view.viewed = args[0]
        return made[0] if isinstance(results, torch.Tensor) else made


def unbound(like: Any) -> Any:
    return Placeholder(_UNBOUND, like.shape, like.dtype)


def take_layouts(model: Any) -> dict[str, Layout]:
    """Replace each placeholder with an ordinary tensor that stores one element, for export."""
    layouts: dict[str, Layout] = {}
    stand_ins: dict[Layout, Any] = {}  # tied weights stay one tensor
    for name, x in (
        *model.named_parameters(remove_duplicate=False),
        *model.named_buffers(remove_duplicate=False),
    ):
        if x.is_meta or getattr(x, "made_by", None) == _UNBOUND:
            raise InvalidModel(f"it has no weight {name!r}, which {type(model).__name__} needs")
        if isinstance(x, Placeholder):
            stand_in = torch.zeros((), dtype=x.dtype).expand(x.shape)
            if isinstance(x, torch.nn.Parameter):
                stand_in = torch.nn.Parameter(stand_in, requires_grad=False)
            if not isinstance(x.made_by, Unknown):
                stand_in = stand_ins.setdefault(x.made_by, stand_in)
            owner, _, own_name = name.rpartition(".")
            setattr(model.get_submodule(owner), own_name, stand_in)
            layouts[name] = x.made_by
    return layouts


def _on_meta(x: Any) -> Any:
    return torch.empty(x.shape, dtype=x.dtype, device="meta")


def _layouts(op: str, args: Any, outputs: Sequence[Any]) -> Iterator[Layout]:
    """The layout of each output of an op."""
    inputs = args[0] if op in ("cat", "stack") else args[:1]
    if all(isinstance(x, Placeholder) for x in inputs):
        yield from _moved(op, inputs, list(args[1:]), outputs)
    yield from repeat(Unknown(op))


def _moved(op: str, inputs: Any, options: list[Any], outputs: Sequence[Any]) -> Iterator[Layout]:
    """Nothing, for an op that does more than move elements. Trailing defaults are left out."""
    x, y = inputs[0], outputs[0]
    source, axes = x.made_by, list(range(x.ndim))
    match op, options:
        case _ if op in _COPIES and x.is_floating_point() == y.is_floating_point():
            yield source
        case _ if op in _RESHAPES and x.dtype == y.dtype:
            yield Reshaped(source, tuple(y.shape))
        case "t", _:
            yield Permuted(source, tuple(reversed(axes)))
        case "transpose", [first, second]:
            axes[first], axes[second] = axes[second], axes[first]
            yield Permuted(source, tuple(axes))
        case "permute", [perm]:
            yield Permuted(source, tuple(axes[axis] for axis in perm))
        case "slice", _ if options[3:] in ([], [1]):
            axis, first = [*options, 0, 0][:2]
            start, _, _ = slice(first, None).indices(x.shape[axis])
            yield Narrowed(source, axes[axis], start, start + y.shape[axis])
        case "select", [axis, index]:
            start = index % x.shape[axis]
            yield Reshaped(Narrowed(source, axes[axis], start, start + 1), tuple(y.shape))
        case _ if op in _SPLITS:
            axis, start = axes[[*options, 0][op != "unbind"]], 0
            for part in outputs:
                stop = start + (1 if op == "unbind" else part.shape[axis])
                yield Reshaped(Narrowed(source, axis, start, stop), tuple(part.shape))
                start = stop
        case "cat", _:
            yield Joined(tuple(part.made_by for part in inputs), axes[[*options, 0][0]])
        case "stack", _:
            axis = [*options, 0][0] % y.ndim
            shape = (*x.shape[:axis], 1, *x.shape[axis:])
            yield Joined(tuple(Reshaped(part.made_by, shape) for part in inputs), axis)
