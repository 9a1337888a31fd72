"""Write the `index.py` of each package of readers or writers: which module registers which op.

With --check, only list the files that are out of date, and exit with 1 if there are any.
"""

import sys
import textwrap
from collections.abc import Iterator
from importlib import import_module, reload
from pathlib import Path
from pkgutil import iter_modules

from graphwright.formats import FORMATS
from graphwright.formats.registry import Registry

HEADER = '"""The module that registers each op. `make generated` writes this file."""\n\nOPS = {\n'


def index_of(registry: Registry) -> str:
    folders = import_module(registry.package).__path__
    names = [module.name for module in iter_modules(folders) if module.name != "index"]
    modules = [import_module(f"{registry.package}.{name}") for name in names]
    text = HEADER
    for name, module in zip(names, modules, strict=True):
        registry.entries.clear()
        reload(module)  # all that it imports is loaded, so only its own ops are registered
        lines = textwrap.wrap(" ".join(sorted(map(registry.name_of, registry.entries))), 92)
        if lines:
            text += (
                f'    "{name}": """\n{textwrap.indent(chr(10).join(lines), " " * 8)}\n    """,\n'
            )
    return text + "}\n"


def registries() -> Iterator[Registry]:
    for format_ in FORMATS:
        yield format_.operators.load()
        if format_.target:
            yield format_.target.load().writers


def main() -> int:
    stale = []
    for registry in [registry for registry in registries() if registry.package]:
        path = Path(import_module(registry.package).__file__).with_name("index.py")
        text = index_of(registry)
        if not path.exists() or path.read_text() != text:
            stale.append(path)
            if "--check" not in sys.argv:
                path.write_text(text)
    print(*stale, sep="\n", end="\n" * bool(stale))
    return int("--check" in sys.argv and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
