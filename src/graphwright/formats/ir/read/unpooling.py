"""Col2Im, which sums sliding-window patches back into an image."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.formats.ir.read.convolution import read_window
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.patches import Col2Im


@reads("Col2Im")
def col2im(b: Builder, layer: IrLayer, x: Tensor, sizes: Tensor, kernel: Tensor) -> Tensor:
    added = (0,) if x.rank == 2 else ()
    image = b(Col2Im(read_window(layer)), b.unsqueeze(x, *added), b.vector(sizes), b.vector(kernel))
    return b.squeeze(image, *added)
