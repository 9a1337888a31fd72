"""Models on the Hugging Face Hub: `hf://OWNER/REPO[@REVISION][/FILE]`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from urllib.parse import unquote

from graphwright.errors import GraphwrightError, UsageError
from graphwright.extras import import_extra
from graphwright.formats.io.model_file import CHECKPOINT_CONFIG
from graphwright.formats.io.weight_paths import FETCH, NotInRepository

_SMALL_FILES = "*.json", "*.jinja", "*.model", "*.txt"  # a checkpoint's index and its tokenizer


@contextmanager
def fetched(address: Sequence[str]) -> Iterator[Path]:
    """Download the file to the hub's cache. Inside the context, weight files download on demand."""
    if len(address) < 2 or ".." in address:
        raise UsageError("it names no model", "Write hf://OWNER/REPO[@REVISION][/FILE].")
    hub = import_extra("huggingface_hub", "reading from hf://")
    owner, repository, *folder, name = address if address[2:] else (*address, CHECKPOINT_CONFIG)
    repository, _, revision = repository.partition("@")
    repository, revision = f"{owner}/{repository}", unquote(revision) or "main"

    def fetch(location: str) -> Path:
        file = "/".join([*folder, location])
        with _fetching(file):
            return Path(hub.hf_hub_download(repository, file, revision=revision))

    path = fetch(name)
    revision = path.parents[len(folder)].name  # pin the commit, so weights match this graph

    def fetch_all(*patterns: str, but: str | None = None) -> None:
        root = "".join(f"{escape(part)}/" for part in folder)
        wanted, unwanted = [root + pattern for pattern in patterns], but and root + but
        with _fetching(", ".join(wanted)):
            hub.snapshot_download(
                repository, revision=revision, allow_patterns=wanted, ignore_patterns=unwanted
            )

    if path.stem == "saved_model" and path.suffix in (".pb", ".pbtxt"):
        fetch_all("variables/*")
    elif name == CHECKPOINT_CONFIG:
        fetch_all(*_SMALL_FILES, but="*/*")
    token = FETCH.set(fetch)
    try:
        yield path
    finally:
        FETCH.reset(token)


@contextmanager
def _fetching(file: str) -> Iterator[None]:
    from huggingface_hub.errors import EntryNotFoundError

    try:
        yield
    except Exception as error:  # the hub's and its HTTP library's errors have no common base
        reason = " ".join(str(error).split()) or type(error).__name__
        kind = NotInRepository if isinstance(error, EntryNotFoundError) else GraphwrightError
        raise kind(f"cannot fetch {file!r}: {reason}") from error
