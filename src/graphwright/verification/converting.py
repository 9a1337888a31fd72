"""`convert --verify` and `convert --max-error`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from math import inf
from pathlib import Path

from graphwright.errors import UsageError
from graphwright.formats.detection import graph_file, passed_over
from graphwright.formats.importing.request import Request
from graphwright.formats.io.atomic_write import Progress
from graphwright.formats.runtime import Runtime
from graphwright.graph.source_files import SourceFiles
from graphwright.pipeline import api
from graphwright.pipeline.options import ConvertOptions
from graphwright.verification.comparison import VerifyOptions
from graphwright.verification.max_error import ErrorLimit
from graphwright.verification.measure import Gap
from graphwright.verification.more_bits import MoreBits
from graphwright.verification.report import Report
from graphwright.verification.runtimes.adapter import reference_with_options
from graphwright.verification.verifying import Check, check_of


class CheckedConversion:
    """A conversion that is checked against its source.

    `samples` are .npz files of inputs for the converted model.
    """

    def __init__(
        self,
        source: str,
        path: Path,
        options: ConvertOptions,
        samples: Sequence[Path] = (),
        max_error: float | None = None,
    ) -> None:
        self._notes: list[str] = []
        if (folder := Path(source)).is_dir():  # the output may be written into it
            source = str(graph_file(folder))
            self._notes += passed_over(folder, Path(source))
        self._source, self._path, self._max_error, self._options = source, path, max_error, options
        self._checks = VerifyOptions(inputs=samples, tolerance=max_error, weights=options.weights)
        self._trials: Check | None = None

    def convert(self, progress: Progress | None = None) -> api.Conversion:
        options, limit = self._options, self._max_error
        with suppress(OSError):
            if self._path.samefile(self._source):
                raise UsageError("the output would replace the source that it is checked against")
        for sample in self._checks.inputs:
            SourceFiles(sample).check_spared([self._path, self._path.with_suffix(".bin")])
        if limit is None:
            return api.convert_with(self._source, self._path, options, progress)
        if not 0 < limit < inf:
            raise UsageError("--max-error must be a number above 0")
        target, suffix = options.target_for(self._path), self._path.suffix
        if options.weights:
            target = target.replace(tune_weights=MoreBits(limit, self._error_of, suffix, options))
        elif options.fp16:
            target = target.replace(tune_fp16=ErrorLimit(limit, self._error_of, suffix))
        else:
            raise UsageError("--max-error needs --fp16 or --weights")
        conversion = api.convert_with(self._source, self._path, options, progress, target)
        return conversion.replace(notes=(*conversion.notes, *dict.fromkeys(self._notes)))

    def verify(self) -> Report:
        converted = api.read(self._path, Request())
        return check_of(self._reference, converted, self._checks, self._notes).report()

    @cached_property
    def _reference(self) -> Runtime:
        options = self._options.load.for_target(self._options.target_for(self._path))
        return reference_with_options(self._source, options, self._notes)

    def _error_of(self, path: Path) -> Gap:
        converted = api.read(path, Request())
        if self._trials is None:
            self._trials = check_of(self._reference, converted, self._checks, self._notes)
        return self._trials.worst_gap(converted)
