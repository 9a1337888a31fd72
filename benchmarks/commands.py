"""Timing whole commands."""

import os
import subprocess
import sys
import time
from pathlib import Path

# A shared disk's write speed would swamp the difference between two tools.
SCRATCH = "/dev/shm" if os.path.isdir("/dev/shm") else None


def command(tool, model, out, fp16=False):
    program = str(Path(sys.executable).with_name(tool))
    if tool == "ovc":
        return [program, model, "--output_model", out, f"--compress_to_fp16={fp16}"]
    if tool == "onnxslim":
        return [program, model, out]
    return [program, "convert", model, "-o", out, *["--fp16"] * fp16]


def measure(argv):
    """Seconds, and peak resident MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(map(str, argv))}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
