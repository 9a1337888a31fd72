"""The entry points. They import next to nothing, so that an early Ctrl-C is as quiet as a late."""

import gc
import sys
from importlib import import_module


def graphwright() -> None:
    _start("graphwright.cli.main")


def mo() -> None:
    _start("graphwright.cli.mo")


def _start(module: str) -> None:
    gc.disable()  # a graph is all cycles and lives to the end, so collecting only costs time
    try:
        import_module(module).main()
    except KeyboardInterrupt:
        sys.exit(130)
