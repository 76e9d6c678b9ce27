"""Values in a form that compares across runs: keys in order, paths relative, masked parts left open."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from replaylog.core.exactjson import dumps, loads
from replaylog.core.redaction import MASK

FILE = "file://"

Value = str | bytes
"""A string as it is, and anything else as JSON."""

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)

_encode = msgspec.json.Encoder(order="sorted").encode
_REFERENCE = re.compile(rb'"file://(?:[^"\\]|\\.)*"')
_DRIVE = re.compile(r"^/?(?=[A-Za-z]:/)")
_ENCODED_FILE, _ENCODED_MASK = f'"{FILE}'.encode(), MASK.encode()


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def comparable(value: Any, base: str) -> Value:
    if isinstance(value, str):
        return _relative(value, base) if value.startswith(FILE) else value
    encoded = _canonical(value)
    return _canonical(_with_relative_paths(value, base)) if _ENCODED_FILE in encoded else encoded


def is_masked(value: Value) -> bool:
    return MASK in value if isinstance(value, str) else _ENCODED_MASK in value


def plain(value: Value) -> Any:
    return value if isinstance(value, str) else loads(value)


def fits(masked: Any, clear: Any) -> bool:
    """Say whether masking could have made the one from the other."""
    if masked == MASK:
        return True
    if isinstance(masked, dict) and isinstance(clear, dict):
        return masked.keys() == clear.keys() and all(fits(item, clear[key]) for key, item in masked.items())
    if isinstance(masked, list) and isinstance(clear, list):
        return len(masked) == len(clear) and all(map(fits, masked, clear))
    if not (isinstance(masked, str) and isinstance(clear, str) and MASK in masked):
        return bool(masked == clear)
    first, *middle, last = masked.split(MASK)
    position = len(first)
    for piece in middle:
        if (position := clear.find(piece, position)) < 0:
            return False
        position += len(piece)
    return clear.startswith(first) and clear[position:].endswith(last)


def infer_base(stored: Any, current: Any, current_base: str) -> str:
    """Find the folder under which most of the stored paths are the current ones."""
    if not (paths := [path for path in map(_path, _references(stored)) if path.startswith("/")]):
        return ""
    known = {_relative(reference, current_base).removeprefix(FILE) for reference in _references(current)}
    folders = Counter(
        path[: slash.end()] for path in paths for slash in re.finditer("/", path) if path[slash.end() :] in known
    )
    return min(folders, key=lambda folder: (-folders[folder], len(folder), folder), default=current_base)


def _canonical(value: Any) -> bytes:
    try:
        return _encode(value)
    except (TypeError, UnicodeError):  # A NaN or half a surrogate pair.
        return json.dumps(value, sort_keys=True).encode()


def _references(value: Any) -> set[str]:
    return {loads(found) for found in set(_REFERENCE.findall(dumps(value)))}


def _with_relative_paths(value: Any, base: str) -> Any:
    if isinstance(value, dict):
        return {key: _with_relative_paths(item, base) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_relative_paths(item, base) for item in value]
    return _relative(value, base) if isinstance(value, str) and value.startswith(FILE) else value


def _path(reference: str) -> str:
    return posixpath.normpath(_DRIVE.sub("/", reference.removeprefix(FILE).replace("\\", "/")))


@lru_cache(maxsize=4096)
def _relative(reference: str, base: str) -> str:
    path, base = _path(reference), _path(base)
    return FILE + (posixpath.relpath(path, base) if path.startswith("/") and base.startswith("/") else path)
