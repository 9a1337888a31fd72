"""Running a job in a forked child, so that a runtime's crash or hang costs only that job."""

import multiprocessing


class Wrong(Exception):
    """A model ran, and its result is not the expected one."""


def in_child(job, *arguments, seconds=900):
    """("ok", the job's result), or else "wrong" or "failed" with the reason."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=lambda: writer.send(_outcome(job, arguments)))
    child.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(seconds) else ("failed", f"took over {seconds} s")
    except EOFError:
        return "failed", "the process crashed"
    finally:
        child.kill()
        child.join()
        reader.close()


def _outcome(job, arguments):
    try:
        return "ok", job(*arguments)
    except Wrong as error:
        return "wrong", str(error)
    except Exception as error:
        return "failed", " ".join(f"{type(error).__name__}: {error}".split())[:300]
