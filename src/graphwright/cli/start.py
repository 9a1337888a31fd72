"""Console entry points. They import lazily, so Ctrl-C during start-up prints no traceback."""

import gc
import sys
from importlib import import_module


def graphwright() -> None:
    _start("graphwright.cli.main")


def mo() -> None:
    _start("graphwright.cli.mo")


def _start(module: str) -> None:
    gc.disable()  # the graph lives until exit, so scanning its reference cycles only costs time
    try:
        import_module(module).main()
    except KeyboardInterrupt:
        sys.exit(130)
