"""Tool schemas, between OpenAI's chat and Responses forms, Anthropic's, and a bare name, description and parameters."""

import re
from collections.abc import Iterable
from typing import Any, Literal
from zlib import crc32

from replaylog.core.conversion.content import kind
from replaylog.core.conversion.output import Lost
from replaylog.core.exactjson import Json, as_object, as_text, unwrap

Shape = Literal["openai", "anthropic", "flink"]

_FORBIDDEN = re.compile("[^a-zA-Z0-9_-]")
_DATED = re.compile(r"_\d{8}$")  # How Anthropic names the types of its own tools.
_ANTHROPIC_OPTIONS = ("cache_control", "defer_loading", "allowed_callers", "input_examples", "eager_input_streaming")


def tool_name(name: str) -> str:
    """Return the name under which a tool goes in a request. A checksum keeps mended names apart."""
    if 0 < len(name) <= 64 and not _FORBIDDEN.search(name):
        return name
    return f"{_FORBIDDEN.sub('_', name[:55]) or 'tool'}_{crc32(name.encode(errors='surrogatepass')):08x}"


def convert_tools(tools: Iterable[Any] | None, shape: Shape, lost: Lost, *, request: bool = False) -> list[Json] | None:
    """Return None for no tools, as OpenAI refuses an empty list."""
    converted, names = [], set()
    for tool in map(as_object, tools or ()):
        body = as_object(tool.get("function") or tool.get("custom")) or tool
        name = as_text(body.get("name"))
        if request and name and name in names:
            lost["repeated tool definitions"] += 1
        elif written := _tool(tool, body, tool_name(name) if request and name else name, shape, request):
            converted.append(written)
            names.add(name)
        else:
            lost["tool definitions of other kinds"] += 1
    return converted or None


def _tool(tool: Json, body: Json, name: str, shape: Shape, request: bool) -> Json | None:
    if _DATED.search(kind(tool)):
        return tool if shape == "anthropic" and name else None
    if not name or kind(tool) not in ("", "function", "custom"):
        return None
    written: Json = {"name": name}
    if isinstance(body.get("description"), str):
        written["description"] = body["description"]
    if kind(tool) == "custom" and "input_schema" not in tool:  # OpenAI's tool that takes free text.
        if form := as_object(body.get("format")):
            grammar = {key: form[key] for key in ("definition", "syntax") if key in form}
            written["format"] = {"type": "grammar", "grammar": grammar} if grammar else form
        return {"type": "custom", "custom": written} if shape == "openai" else None

    schema = as_object(unwrap(body.get("parameters") or body.get("input_schema") or body.get("inputSchema")))
    if (request and schema) or shape == "anthropic":
        schema = {**schema, "type": "object"} if schema else {"type": "object", "properties": {}}
    if schema:
        written["input_schema" if shape == "anthropic" else "parameters"] = schema
    # Each vendor's strict mode takes its own subset of JSON Schema, so the flag does not cross over.
    if isinstance(body.get("strict"), bool) and ("input_schema" in body) == (shape == "anthropic"):
        written["strict"] = body["strict"]
    if shape == "anthropic" and not request:
        written |= {key: body[key] for key in _ANTHROPIC_OPTIONS if key in body}
    return {"type": "function", "function": written} if shape == "openai" else written
