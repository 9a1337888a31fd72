"""Running an exported program in torch, for `verify`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from graphwright.errors import UsageError
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.pytorch.archive import Archive
from graphwright.formats.pytorch.parse import parse_program
from graphwright.formats.pytorch.program import Ref
from graphwright.formats.runtime import Native, Settings
from graphwright.graph import Model


class Torch(Native):
    package = "torch"

    def __init__(self, model: Model, source: Any, settings: Settings) -> None:
        super().__init__(model, source, settings)
        self._torch, self._exported = self.imported(), source.program
        self.label = f"torch {self._torch.__version__}"
        self._program = parse_program(Archive(ModelFile(source.SerializeToString())).program())

    @classmethod
    def source_of(cls, model: Model) -> Any:
        if model.given is None:
            raise UsageError("torch would unpickle a .pt2 file")
        return model.given

    def exposes(self, name: str) -> bool:
        return name in self._program.output_names

    def _run(self, inputs: Mapping[str, Any], names: tuple[str, ...]) -> Sequence[Any]:
        torch, program = self._torch, self._program
        pytree, module = torch.utils._pytree, deepcopy(self._exported.module())  # for a fresh state
        traced = (
            x
            for port, x in zip(program.inputs, program.body.inputs, strict=True)
            if port.role == "user"
        )
        leaves = []
        for name, given in zip(program.input_names, traced, strict=True):
            if isinstance(given, Ref):
                value = torch.tensor(inputs[name])
                if not (given.meta.dtype.is_real or value.is_complex()):
                    value = torch.view_as_complex(value)
                given = value.item() if given.meta.is_number else value
            leaves.append(given)
        args, kwargs = pytree.tree_unflatten(leaves, self._exported.call_spec.in_spec)
        with torch.no_grad():
            results = pytree.tree_leaves(module(*args, **kwargs))
        named = dict(zip(program.output_names, results, strict=True))
        return [self._as_real(named[name]) for name in names]

    def _as_real(self, result: Any) -> Any:
        """A complex tensor gets a last axis [real, imaginary], as it does in a conversion."""
        if self._torch.is_tensor(result) and result.is_complex():
            return self._torch.view_as_real(result.resolve_conj())
        return result
