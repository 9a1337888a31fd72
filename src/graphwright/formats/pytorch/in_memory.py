"""Models that are passed as torch's own objects. Only these make graphwright import torch."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np

from graphwright.errors import Unsupported, UsageError
from graphwright.extras import reported_as

EVERY_DIM = object()  # as `dynamic_shapes`: each dim that the module allows is dynamic


class SavedProgram:
    """An ExportedProgram, with the `.pt2` archive that torch makes of it."""

    def __init__(self, program: Any) -> None:
        self.program, archive = program, BytesIO()
        with _refusing("torch.export.save"), _saving_roundings(), _saving_return_types():
            sys.modules["torch"].export.save(_savable(program), archive)
        self._content = archive.getvalue()

    def SerializeToString(self) -> bytes:
        return self._content


def saved(source: Any, example_inputs: Any, dynamic_shapes: Any) -> Any:
    """A torch module or program as a `SavedProgram`. Any other source is returned as it is."""
    torch = sys.modules.get("torch")
    if torch and isinstance(source, torch.nn.Module):
        return _exported(torch, source, example_inputs, dynamic_shapes)
    if example_inputs is not None or dynamic_shapes not in (None, EVERY_DIM):
        raise UsageError("example inputs and dynamic shapes are for a torch.nn.Module")
    is_program = torch and isinstance(source, torch.export.ExportedProgram)
    return SavedProgram(source) if is_program else source


def _exported(torch: Any, module: Any, examples: Any, dynamic_shapes: Any) -> SavedProgram:
    if examples is None:
        raise UsageError("a torch.nn.Module needs example inputs, to be traced with")
    if isinstance(module, torch.jit.ScriptModule):
        raise Unsupported("it is a TorchScript module", "Pass the module that it was made from.")
    pytree = torch.utils._pytree
    args, kwargs = ((), dict(examples)) if isinstance(examples, Mapping) else (examples, {})
    args = tuple(args) if isinstance(args, list | tuple) else (args,)
    if isinstance(dynamic_shapes, torch.export.ShapesCollection):  # it knows tensors by identity
        with _refusing("torch.export.export"):
            dynamic_shapes = dynamic_shapes.dynamic_shapes(module, args, kwargs)
    examples = pytree.tree_map_only(np.ndarray, torch.tensor, (args, kwargs))
    # A tensor that is given twice would be traced as one input.
    examples = pytree.tree_map_only(torch.Tensor, lambda x: x.detach().clone(), examples)
    if dynamic_shapes is EVERY_DIM:
        dynamic_shapes = torch.export.ShapesCollection()
        for x in filter(torch.is_tensor, pytree.tree_leaves(examples)):
            dynamic_shapes[x] = [torch.export.Dim.AUTO] * x.ndim
    with _in_eval_mode(module):
        with _refusing("torch.export.export"):
            program = torch.export.export(module, *examples, dynamic_shapes=dynamic_shapes)
        return SavedProgram(program)  # while the weights are still those of this mode


def _savable(program: Any) -> Any:
    """The program, with the weights that torch would save wrongly restated among its constants.

    torch saves a conjugated or negated view as the tensor that it views. It also saves the state
    dict apart from the constants, so that a write to one would no longer reach a view in the other.
    """
    torch, savable = sys.modules["torch"], copy(program)
    tensors = {
        name: x
        for name, x in {**program.state_dict, **program.constants}.items()
        if type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout is torch.strided
    }
    storages = {name: x.untyped_storage().data_ptr() for name, x in tensors.items()}
    among_constants = {storages[name] for name in storages.keys() & program.constants.keys()}
    savable._constants = program.constants | {
        name: x.resolve_conj().resolve_neg()
        for name, x in tensors.items()
        if x.is_conj() or x.is_neg() or storages[name] in among_constants
    }
    return savable


@contextmanager
def _in_eval_mode(module: Any) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    try:
        _set_mode(module, is_training=False)
        yield
    finally:
        for part, is_training in modes.items():  # parents come first
            if part.training != is_training:
                _set_mode(part, is_training=is_training)


def _set_mode(module: Any, *, is_training: bool) -> None:
    """By the module's own methods, which may do more than set a flag: LoRA's merge weights."""
    try:
        module.train() if is_training else module.eval()
    except NotImplementedError:  # it holds an exported graph, which has the mode of its export
        module.training = is_training
        for child in module.children():
            _set_mode(child, is_training=is_training)


@contextmanager
def _saving_roundings() -> Iterator[None]:
    """torch exports `math.ceil` of a size, but leaves it off the list of what it may save."""
    allowed = import_module("torch._export.serde.serialize")._SYM_OPS
    added = {math.ceil, math.floor, round, operator.abs} - allowed
    allowed |= added
    try:
        yield
    finally:
        allowed -= added


@contextmanager
def _saving_return_types() -> Iterator[None]:
    """The tuple that `x.max(1)` returns has no name to be saved by. It gets one, and its keys."""
    torch = sys.modules["torch"]
    forms = torch.utils._pytree.SUPPORTED_SERIALIZED_TYPES
    before = {kind: forms[kind] for kind in torch.return_types.all_return_types if kind in forms}
    for kind, form in before.items():
        forms[kind] = form._replace(
            serialized_type_name=f"{kind.__module__}.{kind.__name__}",
            to_dumpable_context=lambda _, keys=kind.__match_args__: list(keys),
        )
    try:
        yield
    finally:
        forms.update(before)


def _refusing(function: str) -> AbstractContextManager[None]:
    return reported_as(
        lambda error: Unsupported(f"{function} failed with {type(error).__name__}", str(error))
    )
