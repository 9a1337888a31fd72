"""Writing the self-contained HTML page. Its content security policy blocks all other loads."""

from __future__ import annotations

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

from graphwright.errors import UsageError
from graphwright.graph import Model
from graphwright.reports.view.drawing import Drawing
from graphwright.reports.view.findings import Findings

_SCRIPTS = "model.js", "scene.js", "canvas.js", "panel.js", "main.js"


def page(model: Model, title: str, findings: Findings | None = None) -> str:
    if findings and findings.tensors and findings.tensors.keys().isdisjoint(model.tensors()):
        raise UsageError("the report names no tensor of this model")
    drawing = Drawing(model, findings.tensors if findings else {})
    data = {
        "title": title,
        "verdict": findings and findings.verdict,
        "boxes": drawing.boxes,
        "tensors": drawing.tensors,
    }
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    return Template(_asset("page.html")).substitute(
        # Escape "<", so that text from the model cannot close the script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
        style=_asset("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
