"""What `convert` does with --verify and --max-error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any, cast

from graphwright.errors import UsageError
from graphwright.formats.importing.request import Request
from graphwright.formats.io.atomic_write import Progress
from graphwright.formats.ir.mapping import MappedIrTarget
from graphwright.formats.ir.writer import IrTarget
from graphwright.formats.runtime import Runtime
from graphwright.pipeline import api
from graphwright.pipeline.surgery import Changes, Surgery
from graphwright.verification.comparison import Comparison, VerifyOptions
from graphwright.verification.max_error import MeasuredTarget
from graphwright.verification.measure import Gap
from graphwright.verification.report import Report
from graphwright.verification.runtimes.adapter import changed_source


class CheckedConversion:
    """`options` are the keywords of `convert`. `samples` are inputs for the converted model."""

    def __init__(
        self,
        source: str,
        path: Path,
        samples: Sequence[Path],
        max_error: float | None,
        options: Mapping[str, Any],
    ) -> None:
        self._source, self._path, self._max_error, self._options = source, path, max_error, options
        changes = {key: value for key, value in options.items() if key in Changes.__annotations__}
        self._surgery = Surgery.of(cast(Changes, changes))
        self._checks = VerifyOptions(inputs=samples, tolerance=max_error)
        self._notes: list[str] = []
        self._trials: Comparison | None = None

    def convert(self, progress: Progress | None = None) -> api.Conversion:
        options, limit = self._options, self._max_error
        with suppress(OSError):
            if self._path.samefile(self._source):
                raise UsageError("the output would replace the source that it is checked against")
        if limit is None:
            return api.convert(self._source, self._path, progress=progress, **options)
        if not 0 < limit < inf:
            raise UsageError("--max-error must be a number above 0")
        is_onnx = options.get("opset") is not None or options.get("external_data")
        if not options.get("fp16") or is_onnx or self._path.suffix.lower() != ".xml":
            raise UsageError("--max-error needs --fp16, and is for IR")
        plain = MappedIrTarget() if options.get("mapping") else IrTarget()
        target = MeasuredTarget(plain, limit, self._error_of)
        stages = options.get("optimize", True), options.get("skip", ())
        conversion = api.run(self._source, self._path, self._surgery, target, progress, *stages)
        return conversion.replace(notes=(*conversion.notes, *dict.fromkeys(self._notes)))

    def verify(self) -> Report:
        converted = api.read(self._path, Request())
        return Comparison(self._reference, converted, self._checks, self._notes).report()

    @cached_property
    def _reference(self) -> Runtime:
        return changed_source(self._source, self._surgery, self._notes)

    def _error_of(self, path: Path) -> Gap:
        converted = api.read(path, Request())
        if self._trials is None:
            self._trials = Comparison(self._reference, converted, self._checks, self._notes)
        return self._trials.worst_gap(converted)
