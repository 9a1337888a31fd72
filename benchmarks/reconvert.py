"""Convert each model to ONNX, convert that again, and compare the bytes."""

import filecmp

from benchmarks.model_files import op_counts
from benchmarks.per_model import converted, each_model, parser_of


def twice(model, folder):
    # Both have one name, since a model holds the name of its file of external data.
    first, second = folder / "first", folder / "second"
    for source, place in ((model, first), (first / "out.onnx", second)):
        place.mkdir()
        converted(source, place / "out.onnx")
    names = {path.name for path in folder.glob("*/*")}
    equal, _, _ = filecmp.cmpfiles(first, second, names, shallow=False)
    before, after = (op_counts(place / "out.onnx").total() for place in (first, second))
    return len(equal) == len(names), after - before


def main():
    models, count = parser_of(__doc__).parse_args().models, 0
    for model, (is_same, growth) in each_model(models, twice):
        count += is_same
        print(f"{model}: {'same' if is_same else f'differs, by {growth:+} ops'}", flush=True)
    print(f"{count} of {len(models)} give the same bytes")


if __name__ == "__main__":
    main()
