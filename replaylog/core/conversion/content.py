"""What the writers need to know of a part, beyond its type."""

import re

from replaylog.core.conversion.output import Lost
from replaylog.core.exactjson import Json, as_object, as_text
from replaylog.core.messages import Image, Part, Reasoning, Text, ToolResult, Unknown
from replaylog.core.parsing import holds_blocks, parse

OPENAI_BLOCKS = frozenset({"input_audio", "file", "image_url"})
ANTHROPIC_BLOCKS = frozenset({"document", "search_result", "image", "tool_reference", "container_upload"})
_RESULT_BLOCKS = OPENAI_BLOCKS | ANTHROPIC_BLOCKS | {"text", "input_text", "output_text", "input_image"}

INLINE_IMAGE = re.compile("data:(image/(?:jpeg|png|gif|webp));base64,(?=.)")
"""The start of a data URI that both APIs take."""


def kind(block: object) -> str:
    return as_text(as_object(block).get("type"))


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def is_remote(image: Image) -> bool:
    return image.url.startswith(("https://", "http://"))


def is_hosted(block: object) -> bool:
    """Whether this is a call that the model's vendor ran, or the result of one."""
    return kind(block).endswith(("_tool_use", "_tool_result"))


def result_parts(result: ToolResult) -> list[Part] | None:
    """Return the parts of a result made of content blocks, and None for one that is text or the tool's own data."""
    content = result.content
    if isinstance(content, list) and content and all(kind(block) in _RESULT_BLOCKS for block in content):
        parts = parse({"role": "user", "content": content}).parts
        if holds_blocks(content) or any(isinstance(part, Unknown) and _has_payload(part.data) for part in parts):
            return parts
    return None


def _has_payload(block: Json) -> bool:
    """Tell a vendor's block from a tool's own record whose type happens to be `file` or `document`."""
    return any(key in block for key in ("source", "file", "input_audio", "tool_name"))


def result_text(result: ToolResult, lost: Lost) -> str:
    """Return a result that has no content blocks, for a shape that holds only text."""
    if result.content is None or isinstance(result.content, str):
        return result.text
    lost["types of tool results that were not text"] += 1
    return as_text(result.content)


def only_text(parts: list[Part], lost: Lost) -> str:
    for part in parts:
        if not isinstance(part, Text):
            lose(part, lost)
    return "\n".join(part.text for part in parts if isinstance(part, Text))


def lose(part: Part, lost: Lost) -> None:
    match part:
        case Reasoning():
            lost["reasoning blocks"] += 1
        case Image():
            lost["images"] += 1
        case Unknown() if is_hosted(part.data):
            lost["hosted tool calls" if kind(part.data).endswith("use") else "hosted tool results"] += 1
        case _:
            lost["content blocks of other kinds"] += 1
