"""Exporting a function or a module, and holding every route against torch."""

import tempfile
import warnings
from inspect import signature
from pathlib import Path

import torch

from tests.support.routes import check_routes


class Function(torch.nn.Module):
    """A module whose `forward` is a function. `parts` are the modules that the function calls."""

    def __init__(self, function, *parts):
        super().__init__()
        self.forward, self.parts = function, torch.nn.ModuleList(parts)


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + sum(shape)))


def export(model, *runs, core=False):
    """Trace on the first tuple of arguments. A dim that differs between the runs is dynamic."""
    model = model if isinstance(model, torch.nn.Module) else Function(model)
    shapes = [
        {
            a: torch.export.Dim.DYNAMIC
            for a in range(x.ndim)
            if any(y.shape[a] != x.shape[a] for y in rest)
        }
        if torch.is_tensor(x)
        else None
        for x, *rest in zip(*runs, strict=True)
    ]
    with warnings.catch_warnings(action="ignore"):
        arguments = _cloned(runs[0])
        program = torch.export.export(model.eval(), arguments, dynamic_shapes=shapes or None)
        return program.run_decompositions() if core else program


def saved(folder, model, *runs, core=False):
    torch.export.save(export(model, *runs, core=core), path := Path(folder) / "model.pt2")
    return path


def recorded(model, arguments):
    """The inputs and the outputs by name, for a model that returns a tensor, a tuple or a dict."""
    names = signature(getattr(model, "forward", model)).parameters
    feeds = {name: x.numpy() for name, x in zip(names, arguments, strict=False)}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        results = model(*_cloned(arguments))
    if not isinstance(results, dict):
        leaves = torch.utils._pytree.tree_leaves(results)
        results = {f"output_{index}": y for index, y in enumerate(leaves)}
    return feeds, {name: torch.as_tensor(y).detach().numpy() for name, y in results.items()}


def check_torch(model, *runs, core=False, tolerance=1e-4, skip=()):
    """Every route gives torch's results for each tuple of arguments. Returns the IR's layers."""
    with tempfile.TemporaryDirectory() as folder:
        path = saved(folder, model, *runs, core=core)
        results = [recorded(model, arguments) for arguments in runs]
        return check_routes(path, results, tolerance=tolerance, skip=skip)


def _cloned(arguments):
    return tuple(x.clone() if torch.is_tensor(x) else x for x in arguments)
