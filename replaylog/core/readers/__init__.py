"""One reader per format. A reader is a module with `recognises(source)` and `read(source)`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from replaylog.core.errors import UnreadableError
from replaylog.core.readers import promptfoo, promptfoo_db
from replaylog.core.records import Run
from replaylog.core.sources import Source, opened


class Reader(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Iterator[Run]: ...


# The first to recognise a file reads it. Those of binary files come first, since the others load it as JSON.
READERS: dict[str, Reader] = {
    "promptfoo-db": promptfoo_db,
    "promptfoo": promptfoo,
}


@contextmanager
def read(path: Path, name: str | None = None) -> Iterator[Iterator[Run]]:
    """Give a file's runs, whose rows can be read while the block lasts. Errors name the file."""
    try:
        with opened(path) as source:
            yield _reader(source).read(source)
    except UnreadableError as error:
        raise UnreadableError(f"Cannot read {name or path}: {str(error).rstrip('.')}.".replace("?.", "?")) from None


def _reader(source: Source) -> Reader:
    for reader in READERS.values():
        if reader.recognises(source):
            return reader
    first = source.sample[0] if source.sample else None
    if not isinstance(first, dict) or not first:
        raise UnreadableError("it holds no records of a known format")
    if "providers" in first or "targets" in first:
        raise UnreadableError("it is a promptfoo config, not a run's results. Run it: promptfoo eval -o results.json")
    raise UnreadableError(f"its JSON is of no known format. Its keys are {', '.join(map(repr, list(first)[:8]))}")
