"""Calling a function that needs transformers, in a process of its own.

torch and transformers hold about 450 MiB that no import gives back, and writing needs neither.
"""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import TypeVar

from graphwright.errors import GraphwrightError, InternalError
from graphwright.extras import import_extra
from graphwright.formats.format import Lazy

T = TypeVar("T")

_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "USE_HUB_KERNELS": "0"}
_ONE_AT_A_TIME = Lock()  # torch.export patches classes, and transformers imports lazily


def call(function: Lazy[Callable[..., T]], *args: object, needs_torch: bool = True) -> T:
    """Only the two ends of this call pickle and unpickle. No file's content is unpickled.

    A caller that has imported transformers may have registered architectures, and gains nothing
    from a second process. The function then runs in this one, but in a thread of its own, where the
    caller's `torch.autocast`, `torch.inference_mode` and default device do not hold.
    """
    if sys.modules.get("transformers"):
        with _ONE_AT_A_TIME, ThreadPoolExecutor(1) as thread:
            return thread.submit(_loaded(function, needs_torch), *args).result()
    # With -P, no module is imported from the current folder, which may be the checkpoint's.
    line, message = [sys.executable, "-P", "-m", __name__], (function, args, needs_torch)
    env = os.environ | _OFFLINE
    done = subprocess.run(line, input=pickle.dumps(message), capture_output=True, env=env)
    if done.returncode:
        log = done.stderr.decode(errors="replace").strip()
        error = RuntimeError(f"status {done.returncode}: " + log.rpartition("\n")[2])
        error.add_note(log)
        raise InternalError(error) from error
    result: T | GraphwrightError | MemoryError = pickle.loads(done.stdout)
    if isinstance(result, GraphwrightError | MemoryError):
        raise result
    return result


def _loaded(function: Lazy[Callable[..., T]], needs_torch: bool) -> Callable[..., T]:
    for module in ["torch"] * needs_torch + ["transformers"]:
        import_extra(module, "reading a checkpoint", extra="llm")
    return function.load()


def _serve() -> None:
    gc.disable()  # imports and tracing make millions of objects, and free few
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # libraries print
        function, args, needs_torch = pickle.load(sys.stdin.buffer)
        if not needs_torch:  # transformers would import it all the same
            sys.modules["torch"] = None  # type: ignore[assignment]
        try:
            result = _loaded(function, needs_torch)(*args)
        except (GraphwrightError, MemoryError) as error:
            result = error
        pickle.dump(result, answers)
    os._exit(0)  # freeing torch's objects takes most of a second


if __name__ == "__main__":
    _serve()
