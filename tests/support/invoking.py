"""Running a command in this process, on models that are saved for it."""

import onnx
from click.testing import CliRunner

from graphwright.cli.main import graphwright


def invoke(*words):
    """The exit status, and what was printed. An error is raised as it is."""
    line = list(map(str, words))
    done = CliRunner().invoke(graphwright, line, catch_exceptions=False, standalone_mode=False)
    return done.return_value or 0, done.stdout


def saved(model, path):
    onnx.save(model, path)
    return path
