"""JSON that comes back as it went in.

msgspec does the work, for speed. It refuses NaN and half surrogate pairs, which real logs hold, so a value with one of
those goes through the standard library.
"""

import json
import math
from typing import Any

import msgspec

from replaylog.core import limits

Json = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


class _NonFinite(float):
    """A NaN or an infinity. msgspec would write a plain one as null, but refuses a subclass."""


def _number(text: str) -> float:
    value = float(text)
    return value if math.isfinite(value) else _NonFinite(value)


def loads(data: bytes | str) -> Any:
    """Raise ValueError if the data is not JSON."""
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeError):
            return json.loads(data, parse_constant=_number, parse_float=_number)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return _encode(value)
    except (TypeError, UnicodeError):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=lambda raw: loads(bytes(raw)))
        return text.encode("utf-8", "backslashreplace")  # Writes half a surrogate pair as its JSON escape.


def too_deep(value: Any) -> bool:
    """Whether a value is nested past the limit. One that parses here might not where the stack is deeper."""
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)]
        if not nested:
            return False
        level = [item for items in nested for item in items]
    return True


def as_text(value: Any, indent: int | None = None) -> str:
    """Return a string as it is, nothing for null, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, indent=indent)


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_number(value: Any) -> float | None:
    """Return a finite number as a float. NaN, booleans and everything else count as no number."""
    return float(value) if type(value) in (int, float) and abs(value) < 1e300 else None


def unwrap(value: Any) -> Any:
    """Return the object or list that a string holds as JSON, and any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return loads(value)
        except ValueError:
            pass
    return value
