"""The target for a .pt2 file. An input is an archive, or else the JSON of its members.

Programs that `benchmarks.torch_ops` has recorded in the folder `opinfo` are seeds too.
"""

import json
import zipfile
from io import BytesIO

import graphwright
from fuzz.mutators import NUMBERS, WORDS, structured

PROGRAM, STORAGE = "models/model.json", bytes(1 << 16)
LISTS = [f"data/{kind}/model_{kind}_config.json" for kind in ("weights", "constants")]
LARGEST = 20_000


def seeds(folder):
    from tests.formats.pytorch import support, test_aliases, test_control, test_files

    (scratch := folder / "weights").mkdir(parents=True, exist_ok=True)
    x, saved = support.randn(20, 50), support.saved
    models = {
        "stored": (test_files.Stored(), (x,)),
        "state": (test_control.Running(), (x[0, :3].clone(),)),
        "loop": (test_control.looping(), *test_control.LOOP_RUNS),
        "scan": (test_control.scanning, (x[:4, :3].clone(),), (x[:2, :3].clone(),)),
        "dynamic": (test_aliases.through_dynamic_views, *test_aliases.RUNS),
    }
    for seed in range(4):
        models[f"views-{seed}"] = test_aliases.random_program(seed), test_aliases.RUNS[0]
    found = {name: members(saved(scratch, *model)) for name, model in models.items()}
    found["archive"] = saved(scratch, test_control.Running(), (x[0, :3].clone(),)).read_bytes()
    for done in (folder / "opinfo").glob("*/*/random.json"):
        if len(text := members(done.with_name("model.pt2"))) < LARGEST:
            found[done.parent.name] = text
    return {"pt2": found}


def members(path):
    with zipfile.ZipFile(path) as archive:
        texts = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    kept = {name: json.loads(texts[name], object_hook=without_traces) for name in (PROGRAM, *LISTS)}
    return json.dumps(kept, separators=(",", ":")).encode()


def without_traces(entry):
    return {} if "torch_fn" in entry or "stack_trace" in entry else entry


def pt2(data, scratch, folder):
    if data.startswith(b"{"):
        try:
            parts = {name: json.dumps(json.loads(data)[name]) for name in (PROGRAM, *LISTS)}
        except (ValueError, KeyError, RecursionError):
            return
        for index in range(8):
            parts[f"data/weights/weight_{index}"] = STORAGE
            parts[f"data/constants/tensor_{index}"] = STORAGE[:4096]
        with zipfile.ZipFile(packed := BytesIO(), "w") as archive:
            for name, content in {"archive_format": "pt2", **parts}.items():
                archive.writestr(f"model/{name}", content)
        data = packed.getvalue()
    graphwright.load(data)


@structured
def mutate(data, rng):
    """Replace or remove one value, mostly of a node. A replacement may be another of its kind."""
    root = json.loads(data)
    nodes = root[PROGRAM]["graph_module"]["graph"]["nodes"]
    places = list(slots(nodes if nodes and rng.random() < 0.6 else root))
    owner, key = rng.choice(places)
    alike = [other[k] for other, k in places if k == key or type(k) is type(key) is int]
    choice = rng.random()
    if choice < 0.1:
        del owner[key]
    elif choice < 0.5 and not isinstance(owner[key], dict | list):
        owner[key] = rng.choice(WORDS if isinstance(owner[key], str) else NUMBERS)
    else:
        owner[key] = json.loads(json.dumps(rng.choice(alike)))
    return json.dumps(root, separators=(",", ":")).encode()


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


TARGETS = {"pt2": (pt2, mutate)}
