"""Find the typed parts of a message, whichever vendor's shape it has.

Messages are stored as their source had them and parsed when read. Nothing here refuses a message: what is not
understood becomes an Unknown part.
"""

from typing import Any, TypeGuard

from replaylog.core.exactjson import Json, as_list, as_object, as_text
from replaylog.core.messages import Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, Unknown

RESULT_ROLES = ("tool", "function")


def parse(data: Json) -> Message:
    role, content = data.get("role"), data.get("content")
    if not isinstance(role, str):
        role = "unknown"
    if len(data) == 2 and isinstance(content, str) and role not in RESULT_ROLES:
        return Message(role, [Text(content)], data)  # By far the commonest message.

    parts = _content(content)
    if role in RESULT_ROLES and not data.get("toolResults") and not any(type(part) is ToolResult for part in parts):
        call_id = data.get("tool_call_id") or data.get("id")
        return Message(role, [_result(call_id, data.get("name"), content, data.get("is_error"))], data)

    if isinstance(thought := data.get("reasoning_content") or data.get("reasoning"), str):
        parts.insert(0, Reasoning(thought, {}))
    if isinstance(refusal := data.get("refusal"), str):
        parts.append(Text(refusal))
    if calls := data.get("tool_calls") or data.get("toolCalls"):
        parts += [_call(call) for call in as_list(calls)]
    if call := data.get("function_call"):
        parts.append(_call(call))
    if results := data.get("toolResults"):
        parts[:0] = [_result(one.get("id"), None, one.get("result")) for one in map(as_object, as_list(results))]
    return Message(role, parts, data)


def is_message_list(value: Any) -> TypeGuard[list[Json]]:
    return isinstance(value, list) and all(isinstance(entry, dict) and "role" in entry for entry in value)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _content(content: Any) -> list[Part]:
    if content is None or content == []:
        return []
    if isinstance(content, list) and any(map(_is_block, content)):
        return [_block(block) for block in content]
    return [Text(as_text(content))]


def _block(block: Any) -> Part:
    if not _is_block(block):
        return Text(block) if isinstance(block, str) else Unknown(block)
    match kind := block["type"]:
        case "text" | "input_text" | "output_text" if isinstance(block.get("text"), str):
            return Text(block["text"])
        case "refusal":
            return Text(as_text(block.get("refusal")))
        case "thinking" | "redacted_thinking":
            return Reasoning(as_text(block.get("thinking")), block)
        case "image" | "image_url" | "input_image" if url := _image_url(block):
            return Image(url)
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            return ToolCall(
                as_text(block.get("id")), as_text(block.get("name")), block.get("input"), kind != "tool_use"
            )
        case _ if kind.endswith("tool_result"):
            return _result(block.get("tool_use_id"), None, block.get("content"), block.get("is_error"))
    return Unknown(block)


def _image_url(block: Json) -> str | None:
    source = block.get("image_url") or block.get("source") or block.get("image")
    if isinstance(source, dict):
        source = source.get("url") or ("data" in source and f"data:{source.get('media_type')};base64,{source['data']}")
    return source if isinstance(source, str) else None


def _call(call: Any) -> Part:
    if not isinstance(call, dict):
        return Unknown(call)
    body = as_object(call.get("function") or call.get("custom")) or call
    return ToolCall(as_text(call.get("id")), as_text(body.get("name")), body.get("arguments", body.get("input")))


def _result(call_id: Any, name: Any, content: Any, error: Any = None) -> ToolResult:
    images: tuple[Image, ...] = ()
    if isinstance(content, list) and any(map(_is_block, content)):
        parts = [_block(block) for block in content]
        images = tuple(part for part in parts if isinstance(part, Image))
        text = "\n".join(
            part.text if isinstance(part, Text) else as_text(block)
            for part, block in zip(parts, content, strict=True)
            if not isinstance(part, Image)
        )
    else:
        text = as_text(content)
    return ToolResult(as_text(call_id), as_text(name), content, text, bool(error), images)
