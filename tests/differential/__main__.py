"""The long run: python -m tests.differential MINUTES [FIRST_SEED]."""

import sys
import time
from itertools import count

from tests.differential.compare import compare

deadline = time.monotonic() + 60 * float(sys.argv[1])
first = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
runs, failed = 0, []
for seed in count(first):
    try:
        runs += compare(seed)
    except Exception as error:
        failed.append(seed)
        print(f"seed {seed}: {type(error).__name__}: {error}\n", flush=True)
    if time.monotonic() > deadline:
        break
print(f"{seed - first + 1} graphs, {runs} runs; these seeds failed: {failed}")
sys.exit(bool(failed))
