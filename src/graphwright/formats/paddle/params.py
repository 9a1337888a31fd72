"""Finding and indexing a program's weights, which stay in their files.

A file of weights is a run of records with no names. They follow the sorted names of the program's
persistent variables, so each is checked against its variable, and their count is checked too.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from graphwright.errors import InvalidModel, Unsupported, UsageError
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.weight_paths import resolve_weight_path
from graphwright.formats.paddle.program import (
    DTYPES,
    Program,
    Variable,
    operations_in,
    variables_in,
)
from graphwright.formats.paddle.schema import SCHEMA
from graphwright.graph import DType
from graphwright.graph.facts import format_shape
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import FileWeight, Weight

_MISMATCH = "The weights may be truncated, or belong to another model."
_HEADER_LIMIT = 1024  # bytes of a record's type and dims
_LEVEL_LIMIT = 32  # tables of sequence offsets in a record


def combined_file(model: Path) -> Path | None:
    """The one file of weights beside a program. Paddle 1 may have a file for each instead."""
    names = [f"{model.stem}.pdiparams"]
    if not model.suffix:  # Paddle 1 left the names to the user, and these are the usual ones
        names += ["__params__", "params"]
    paths = (resolve_weight_path(model, name) for name in names)
    return next(filter(Path.exists, paths), None)


def read_weights(program: Program, file: ModelFile, named: Path | None) -> dict[str, Weight]:
    if not program.weights:
        return {}
    loose = _dequantised(program)
    if path := named or (file.path and combined_file(file.path)):
        return _matched(program, list(program.weights), loose, file.files.open(path))
    if file.path is None:
        raise UsageError("the program has weights", "Name their file as `pdiparams`.")
    weights: dict[str, Weight] = {}
    for name in program.weights:
        path = resolve_weight_path(file.path, *name.replace("\0", "").split("/"))
        if not path.exists():
            missing = name if weights else f"{file.path.stem}.pdiparams"
            raise InvalidModel(
                f"the weights are missing: {missing!r} is not beside it",
                "Name their file with --pdiparams.",
            )
        weights |= _matched(program, [name], loose, file.files.open(path))
    return weights


def _dequantised(program: Program) -> set[str]:
    """The codes, scales and zero points, which Paddle's quantisers declare only loosely."""
    operations = (op for op in operations_in(program.block) if op.type == "dequantize_linear")
    return {name for op in operations for name in variables_in(op.inputs)}


def _matched(
    program: Program, names: list[str], loose: set[str], file: WeightFile
) -> dict[str, Weight]:
    weights: dict[str, Weight] = {}
    records = _Records(file)
    for name, record in zip(names, records, strict=False):
        variable = program.variables[name]
        if not (_fits(record, variable) or (name in loose and _fits_loosely(record, variable))):
            raise InvalidModel(
                f"the weight {name!r} is {variable.dtype}{format_shape(variable.shape)}, but its "
                f"record in {file.path.name!r} is {record.dtype}{format_shape(record.shape)}",
                _MISMATCH,
            )
        weights[name] = record
    if len(weights) < len(names) or records.position < file.size:
        found = len(weights) if len(weights) < len(names) else "more"
        cause = f"the program has {len(names)} weights, but {file.path.name!r} has {found}"
        raise InvalidModel(cause, _MISMATCH)
    return weights


def _fits(record: Weight, variable: Variable) -> bool:
    found, declared = record.shape or (1,), variable.shape or (1,)  # Paddle once had no scalars
    return (
        record.dtype is variable.dtype
        and len(found) == len(declared)
        and all(size == wanted or wanted < 0 for size, wanted in zip(found, declared, strict=True))
    )


def _fits_loosely(record: Weight, variable: Variable) -> bool:
    """Codes are stored as integers and declared as floats, and scales may have an axis more."""
    found, declared = ([size for size in x.shape if size != 1] for x in (record, variable))
    return found == declared and record.dtype in (variable.dtype, DType.i8, DType.i16)


class _Records:
    def __init__(self, file: WeightFile) -> None:
        self._file, self.position = file, 0

    def __iter__(self) -> Iterator[Weight]:
        while self.position < self._file.size:
            self._number(4, most=0)  # the version
            for _ in range(self._number(8, most=_LEVEL_LIMIT)):
                length = self._number(8, most=self._file.size)
                self.position += length
            self._number(4, most=0)
            header = SCHEMA.parse("TensorDesc", self._bytes(self._number(4, most=_HEADER_LIMIT)))
            if header.data_type not in DTYPES:
                raise Unsupported(f"a weight has the unknown element type {header.data_type}")
            if min(header.dims, default=0) < 0:
                raise self._corrupt()
            dtype = DTYPES[header.data_type]
            weight = FileWeight(dtype, tuple(header.dims), self._file, self.position)
            self.position += weight.nbytes
            yield weight

    def _number(self, length: int, most: int) -> int:
        if (number := int.from_bytes(self._bytes(length), "little")) > most:
            raise self._corrupt()
        return number

    def _bytes(self, length: int) -> bytes:
        if self.position + length > self._file.size:
            raise self._corrupt()
        self.position += length
        return self._file.read(self.position - length, length).tobytes()

    def _corrupt(self) -> InvalidModel:
        cause = f"{self._file.path.name!r} has no valid record at byte {self.position}"
        return InvalidModel(cause, "It may be truncated, or a .pdparams file from training.")
