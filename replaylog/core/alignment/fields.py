"""A call's arguments, taken apart into fields such as `flights[0].date`."""

from typing import Any

from msgspec import Struct

from replaylog.core.exactjson import dumps

Path = tuple[str | int, ...]
Leaves = dict[Path, str]
"""Each value as JSON, so that 1, "1" and true stay apart."""


class Field(Struct):
    path: Path
    left: str | None
    right: str | None


def leaves(arguments: Any) -> Leaves:
    found: Leaves = {}
    waiting: list[tuple[Path, Any]] = [] if arguments in (None, "", {}) else [((), arguments)]
    while waiting:
        path, value = waiting.pop()
        if value and isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += reversed([((*path, key), item) for key, item in items])
        else:
            found[path] = dumps(int(value) if type(value) is float and value.is_integer() else value).decode()
    return found


def differing(left: Leaves, right: Leaves) -> list[Field]:
    return [Field(path, left.get(path), right.get(path)) for path in left | right if left.get(path) != right.get(path)]


def spelled(path: Path) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".") or "arguments"
