"""Write the `index.py` of each package of readers, writers or workarounds: each module's ops.

With --check, only list the files that are out of date, and exit with 1 if there are any.
"""

import sys
import textwrap
from collections.abc import Iterable, Iterator
from importlib import import_module, reload
from pathlib import Path
from pkgutil import iter_modules

from graphwright.formats import FORMATS
from graphwright.formats.exporting.workarounds import Catalogue
from graphwright.formats.registry import Registry

HEADER = '"""The module that registers each op. `make generated` writes this file."""\n\n'


def modules_of(package: str) -> list[str]:
    folders = import_module(package).__path__
    return [module.name for module in iter_modules(folders) if module.name != "index"]


def registered(registry: Registry) -> Iterator[tuple[str, Iterable[str]]]:
    names = modules_of(registry.package)
    modules = [import_module(f"{registry.package}.{name}") for name in names]
    for name, module in zip(names, modules, strict=True):
        registry.entries.clear()
        reload(module)  # all that it imports is loaded, so only its own ops are registered
        yield name, map(registry.name_of, registry.entries)


def roots(catalogue: Catalogue) -> Iterator[tuple[str, Iterable[str]]]:
    for name in modules_of(catalogue.package):
        kinds = (root for found in catalogue.in_module(name) for root in found.rule.roots)
        yield name, {getattr(kind, "__name__", kind) for kind in kinds}


def index_of(modules: Iterable[tuple[str, Iterable[str]]]) -> str:
    text = ""
    for name, ops in modules:
        if lines := textwrap.wrap(" ".join(sorted(ops)), 92):
            text += (
                f'\n    "{name}": """\n{textwrap.indent(chr(10).join(lines), " " * 8)}\n    """,'
            )
    return HEADER + (f"OPS = {{{text}\n}}\n" if text else "OPS: dict[str, str] = {}\n")


def indexes() -> Iterator[tuple[str, str]]:
    """Each indexed package, and the text of its index."""
    for format_ in FORMATS:
        target = format_.target and format_.target.load()
        operators = format_.operators and format_.operators.load()
        for registry in (operators, target and target.writers):
            if registry and registry.package:
                yield registry.package, index_of(registered(registry))
        if target and target.workarounds.package:
            yield target.workarounds.package, index_of(roots(target.workarounds))


def main() -> int:
    stale = []
    for package, text in indexes():
        path = Path(import_module(package).__file__).with_name("index.py")
        if not path.exists() or path.read_text() != text:
            stale.append(path)
            if "--check" not in sys.argv:
                path.write_text(text)
    print(*stale, sep="\n", end="\n" * bool(stale))
    return int("--check" in sys.argv and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
