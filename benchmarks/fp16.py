"""Measure the error of plain --fp16, and then convert with half of that as --max-error."""

import re
import subprocess

from benchmarks.commands import command
from benchmarks.per_model import converted, each_model, parser_of, report_of


def error_and_size(model, ir):
    error = max(output["error"] for output in report_of("verify", model, ir)["outputs"])
    return error, f"error {error:.1e}, {ir.with_suffix('.bin').stat().st_size:,} bytes"


def measure(model, folder):
    ir = folder / "out.xml"
    error, plain = error_and_size(model, converted(model, ir, "--fp16"))
    argv = [*command("graphwright", model, ir, fp16=True), "--max-error", str(error / 2)]
    done = subprocess.run(argv, capture_output=True, text=True)
    printed = " ".join((done.stdout + done.stderr).split())
    if done.returncode:
        return f"plain: {plain}; refused: {printed}"
    kept = re.search(r"\d+ of \d+ weights kept in f32", printed)[0]
    return f"plain: {plain}; with the limit: {error_and_size(model, ir)[1]}, {kept}"


def main():
    for model, words in each_model(parser_of(__doc__).parse_args().models, measure):
        print(f"{model}: {words}", flush=True)


if __name__ == "__main__":
    main()
