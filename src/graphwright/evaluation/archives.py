"""Named arrays in .npz files. Nothing is ever pickled or unpickled."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np

from graphwright.errors import UsageError
from graphwright.graph import Array, DType


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        with ZipFile(path) as archive:
            return {name.removesuffix(".npy"): _read(archive, name) for name in archive.namelist()}
    except OSError as error:
        raise UsageError(f"cannot read it: {error.strerror or error}").within(path) from error
    except (BadZipFile, EOFError, RuntimeError, ValueError, zlib.error) as error:
        hint = "Write it with numpy.savez(path, input_name=array), and give text as a str array."
        cause = f"it is not an .npz file of plain arrays: {error}"
        raise UsageError(cause, hint).within(path) from error


def _read(archive: ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def write_arrays(file: BinaryIO, values: Mapping[str, Any]) -> None:
    """Write an .npz file. The items of a list are named `name.0`, `name.1` and so on."""
    with ZipFile(file, "w") as archive:  # `savez` mistakes some names for its own parameters
        for name, array in flattened(values).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _storable(array), allow_pickle=False)


def flattened(values: Mapping[str, Any]) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, value in values.items():
        if isinstance(value, list):
            arrays |= flattened({f"{name}.{index}": item for index, item in enumerate(value)})
        else:
            arrays[name] = value
    return arrays


def _storable(array: Array) -> Array:
    """.npy has no narrow types, and pickles objects, so convert those to str, f32 or i8."""
    dtype = DType.of(array.dtype)
    if dtype is DType.string:
        return array.astype(str)
    return array if dtype.is_native else array.astype(np.float32 if dtype.is_float else np.int8)
