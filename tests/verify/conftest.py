import json

import onnx
import pytest
from click.testing import CliRunner

import graphwright
from graphwright.cli.main import graphwright as commands


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder. An error is raised, not printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        done = CliRunner().invoke(commands, words, standalone_mode=False, catch_exceptions=False)
        return done.return_value, done.stdout

    return run


@pytest.fixture
def verify(cli):
    """Verifies `source` against the conversion of `other`, which by default is the source."""

    def run(source, other=None, *flags, out="out.xml", **options):
        onnx.save(source, "source.onnx")
        graphwright.convert(other or source, out, **options)
        status, text = cli("verify", "source.onnx", out, "--json", *flags)
        report = json.loads(text)
        assert status == {True: 0, False: 1, None: 2}[report["match"]]
        return report

    return run
