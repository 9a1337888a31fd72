"""Reading each tensor's error from a `verify --json` report."""

from __future__ import annotations

import json
from pathlib import Path
from typing import NamedTuple

from graphwright.errors import UsageError


class Finding(NamedTuple):
    level: int  # 0: within tolerance; 1: up to 10 times it; 2: more; 3: the first wrong tensor
    text: str


class Findings(NamedTuple):
    verdict: str
    tensors: dict[str, Finding]


_VERDICTS = {True: "The models match", False: "The models differ", None: "Unchecked outputs remain"}


def read_findings(path: Path) -> Findings:
    try:
        report = json.loads(path.read_bytes())
        tolerance, first = float(report["tolerance"]), report["first_wrong"]
        tensors = {}
        for row in report["tensors"]:
            error = row["error"]
            level = 2 if error is None else (error > tolerance) + (error > 10 * tolerance)
            tensors[row["name"]] = Finding(level, _described(error, row["problem"]))
        if first:
            tensors[first["tensor"]] = Finding(3, _described(first["error"], first["problem"]))
        return Findings(f"{_VERDICTS[report['match']]}, at a tolerance of {tolerance:g}.", tensors)
    except OSError as error:
        raise UsageError(f"cannot read {str(path)!r}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        hint = "Make one with: graphwright verify SOURCE CONVERTED --json > report.json"
        raise UsageError(f"{str(path)!r} is not a report from verify", hint) from error


def _described(error: float | None, problem: object) -> str:
    return str(problem) if error is None else f"error {error:.3g}"
