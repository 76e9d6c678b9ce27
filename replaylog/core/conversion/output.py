"""What a conversion returns, and the last steps that every shape shares."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from replaylog.core.exactjson import Json, as_list, as_object
from replaylog.core.parsing import RESULT_ROLES

Lost = Counter[str]
Extras = Mapping[str, type | tuple[type, ...]]
"""Fields that a shape allows beside those that we write, as `owner.field`, each with its type."""

_MESSAGE_FIELDS = frozenset(
    {"role", "content", "refusal", "reasoning", "reasoning_content", "id", "tool_call_id", "is_error"}
    | {"tool_calls", "function_call", "toolCalls", "toolResults"}
    | {"from", "value", "type", "call_id", "output", "message", "text", "parts"}
)


class Converted(Struct):
    messages: list[Json]
    system: str | list[Json] | None
    """Anthropic's top-level system prompt. The other shapes hold theirs among the messages."""
    tools: list[Json] | None
    lost: Lost
    """What the shape could not hold, as plain phrases with counts."""


def unchanged(source: Json, written: Json, extras: Extras, lost: Lost) -> Json:
    """Prefer the source where it says what we wrote, with nothing more than fields that the shape allows."""
    if _fits(source, written, extras, ""):
        return source
    if source.keys() - _MESSAGE_FIELDS or isinstance(source.get("content"), list):
        fields = [key for key in source if key not in _MESSAGE_FIELDS and key not in written and source[key]]
        if source.get("role") in RESULT_ROLES and "name" in fields:
            fields.remove("name")  # The call still says which tool it was.
        for block in map(as_object, as_list(source.get("content"))):
            fields += [key for key in ("cache_control", "citations") if block.get(key)]
        if fields:
            lost["extra fields"] += len(fields)
    return written


def _fits(source: Any, written: Any, extras: Extras, owner: str) -> bool:
    if source is written:
        return True
    if isinstance(source, dict) and isinstance(written, dict):
        owner = written.get("type") or written.get("role") or owner
        return all(_fits(source.get(key), value, extras, key) for key, value in written.items()) and all(
            key in written or isinstance(value, extras.get(f"{owner}.{key}", ())) for key, value in source.items()
        )
    if isinstance(source, list) and isinstance(written, list):
        return len(source) == len(written) and all(
            _fits(one, other, extras, owner) for one, other in zip(source, written, strict=True)
        )
    return type(source) is type(written) and source == written


def compact(blocks: list[Json], original: Any) -> str | list[Json]:
    """Write a lone text as a string, unless the original was a list too."""
    if len(blocks) == 1 and blocks[0]["type"] == "text" and not isinstance(original, list):
        return blocks[0].get("text", "")
    return blocks or ""


def sendable(converted: Converted) -> Converted:
    """Replace NaN and half surrogate pairs, which logs hold and a request's JSON cannot."""
    body = [converted.messages, converted.system, converted.tools]
    try:
        json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        converted.lost["characters and numbers that JSON cannot carry"] += 1
        messages, system, tools = json.loads(
            json.dumps(body, ensure_ascii=False).encode(errors="replace"), parse_constant=str
        )
        return Converted(messages, system, tools, converted.lost)
    return converted
