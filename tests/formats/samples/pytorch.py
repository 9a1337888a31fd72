"""The contract suite's network as a .pt2 file."""

import zipfile
from functools import cache
from io import BytesIO

TENSOR = "{}"
_NAMES = {"matmul": "product", "relu": "active", "add": "y"}


@cache
def _members(weights, shape):
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.w = torch.nn.Parameter(torch.tensor(weights).reshape(shape))

        def forward(self, x):
            active = (x @ self.w).relu()
            return {"y": active + active}

    dynamic = [{0: torch.export.Dim.DYNAMIC}]
    program = torch.export.export(Net(), (torch.ones(2, shape[0]),), dynamic_shapes=dynamic)
    torch.export.save(program, saved := BytesIO())
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(folder, weights, last_op=None):
    with zipfile.ZipFile(folder / "net.pt2", "w") as archive:
        for name, content in _members(tuple(weights.ravel().tolist()), weights.shape).items():
            if name.endswith("models/model.json"):
                text = content.decode().replace("aten.add.", f"aten.{last_op or 'add'}.")
                for old, new in _NAMES.items():
                    text = text.replace(f'"{old}"', f'"{new}"')
                content = text
            archive.writestr(name, content)
    return folder / "net.pt2"
