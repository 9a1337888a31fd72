"""Run one target: `python -m fuzz TARGET FOLDER [libFuzzer flags | inputs to replay]`."""

import gc
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import atheris

SECONDS, BYTES = 10, 4 << 30


class TooSlow(BaseException):
    pass


def interrupt(*_):
    raise TooSlow


def keep(findings, name, data, error):
    """A kind of finding is a type of error in a function of ours."""
    frames = traceback.extract_tb(error.__traceback__)
    place = [frame for frame in frames if "graphwright" in Path(frame.filename).parts][-1]
    kind = f"{name}-{type(error).__name__}-{Path(place.filename).stem}-{place.name.strip('<>')}"
    path = findings / f"{kind}.input"
    if not path.exists() or len(data) <= path.stat().st_size:
        findings.mkdir(exist_ok=True)
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error, limit=-8)))
    return kind


def main(name, folder, *flags):
    from fuzz.targets import TARGETS
    from graphwright import GraphwrightError

    folder, (target, mutate), found = Path(folder), TARGETS[name], set()

    def attempt(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS, 1)
        try:
            target(data, Path(scratch), folder)
        except GraphwrightError as error:
            str(error)
        except (Exception, TooSlow) as error:
            kind = keep(folder / "findings", name, data, error)
            if kind not in found:
                found.add(kind)
                print("finding:", kind, flush=True)
            gc.collect()
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, interrupt)
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    corpus = [] if any(Path(flag).is_file() for flag in flags) else [str(folder / name)]
    arguments = [name, *corpus, f"-artifact_prefix={folder}/", "-rss_limit_mb=0", *flags]
    scratch = tempfile.mkdtemp(dir=folder)
    atheris.Setup(arguments, attempt, custom_mutator=mutate)
    atheris.Fuzz()


with atheris.instrument_imports(include=["graphwright"]):  # readers are imported as they are needed
    main(*sys.argv[1:])
