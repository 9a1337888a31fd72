"""Decoding image files."""

from __future__ import annotations

from importlib import import_module
from io import BytesIO
from typing import Literal

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import Array, DType, Fact, Inference, Op

PixelFormat = Literal["RGB", "BGR", "Grayscale"]

_FILE_FORMATS = "BMP", "JPEG", "JPEG2000", "TIFF", "PNG", "WEBP", "PPM"


class ImageDecoder(Op):
    """Decodes the bytes of an image file to u8 `[height, width, channels]`."""

    pixel_format: PixelFormat = "RGB"

    def infer(self, ctx: Inference, encoded: Fact) -> Fact:
        return Fact(DType.u8, [*ctx.fresh_shape(2), 1 if self.pixel_format == "Grayscale" else 3])

    def evaluate(self, encoded: Array) -> Array:
        try:
            pillow = import_module("PIL.Image")
        except ImportError as error:
            raise Unsupported("decoding an image needs Pillow", "pip install pillow") from error
        try:
            with pillow.open(BytesIO(encoded.tobytes()), formats=_FILE_FORMATS) as image:
                pixels = np.array(image.convert("L" if self.pixel_format == "Grayscale" else "RGB"))
        except (OSError, pillow.DecompressionBombError) as error:
            raise ValueError(f"the image cannot be decoded: {error}") from error
        return pixels[..., ::-1] if self.pixel_format == "BGR" else np.atleast_3d(pixels)
