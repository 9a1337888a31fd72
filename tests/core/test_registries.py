"""The tables that find code without importing it are current."""

import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from graphwright.formats.registry import Registry
from graphwright.passes import simplify
from graphwright.rewrite import Rule

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_the_indexes_of_ops_are_current():
    line = [sys.executable, SCRIPTS / "index_ops.py", "--check"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, f"run `make generated`: {done.stdout}{done.stderr}"


def test_the_table_of_ops_is_current():
    script = runpy.run_path(SCRIPTS / "list_ops.py")
    assert script["PAGE"].read_text() == script["page"](), "run `make generated`"


def test_an_op_cannot_be_registered_twice():
    registry = Registry()
    registry.add("Abs", abs)
    with pytest.raises(ValueError, match="Abs is registered twice"):
        registry.add("Abs", abs)


def test_deferred_rules_are_all_the_rules_of_their_modules():
    deferred = [rule for rule in simplify.RULES if rule.group != rule.name]
    modules = {import_module(rule.function.__module__) for rule in deferred}
    real = {
        rule.name: tuple(root.__name__ for root in rule.roots)
        for module in modules
        for rule in vars(module).values()
        if isinstance(rule, Rule) and rule.function.__module__ == module.__name__
    }
    assert real == {rule.name: rule.roots for rule in deferred}
