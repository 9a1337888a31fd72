"""A pytest plugin: a run of the whole suite fails if some rule or workaround never fired."""

import pytest

from graphwright.formats.ir.writer import IrTarget
from graphwright.formats.onnx.writer import OnnxTarget
from graphwright.passes import fuse, simplify
from graphwright.passes.layout import bodies
from graphwright.passes.tied_weights import SHARE_TIED_WEIGHTS
from graphwright.pipeline.stages import LAYOUT, SHARE_SIZES
from tests.checking.checker import FIRED


def optimisations():
    rules = [
        *simplify.RULES,
        *fuse.RULES,
        *bodies.RULES,
        *IrTarget().rules(),
        *OnnxTarget().rules(),
    ]
    return {LAYOUT, SHARE_SIZES, SHARE_TIED_WEIGHTS, *(rule.name for rule in rules)}


def workarounds():
    targets = IrTarget, OnnxTarget
    return {found.name for target in targets for found in target.workarounds.complete()}


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    FIRED.update(getattr(node, "workeroutput", {}).get("fired", ()))


def pytest_sessionfinish(session, exitstatus):
    config = session.config
    if hasattr(config, "workeroutput"):  # a worker of pytest-xdist
        config.workeroutput["fired"] = sorted(FIRED)
        return
    is_complete = exitstatus == pytest.ExitCode.OK and _ran_everything(config)
    if is_complete and (idle := (optimisations() | workarounds()) - FIRED):
        print(f"\nFAILED: these rules fire in no test: {', '.join(sorted(idle))}")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _ran_everything(config):
    narrowing = "keyword", "markexpr", "deselect", "ignore", "ignore_glob", "collectonly"
    is_default = config.args_source is pytest.Config.ArgsSource.TESTPATHS
    return is_default and not any(map(config.getoption, narrowing))
