"""Find the typed parts of a message, whichever vendor's shape it has.

Messages are stored as their source had them and parsed when read. Nothing here refuses a message: what is not
understood becomes an Unknown part.
"""

from typing import Any, TypeGuard

from replaylog.core.exactjson import Json, as_list, as_object, as_text, unwrap
from replaylog.core.messages import Image, Message, Part, Reasoning, Text, ToolCall, ToolResult, Unknown

RESULT_ROLES = ("tool", "function")

_CALL_ROLES = ("function_call", "function-call", "tool_call")
_OTHER_NAMES = {
    "user": ("human", "customer"),
    "assistant": ("gpt", "chatgpt", "bard", "bing", "ai", "model", "bot", "agent", *_CALL_ROLES),
    "tool": ("observation", "function_response", "function-response", "tool_response", "tool_result"),
    "system": (),
}
_ROLES = {
    spelling: role
    for role, names in _OTHER_NAMES.items()
    for name in (role, *names)
    for spelling in (name, name.capitalize(), name.upper())
}
_TEXT_TYPES = ("text", "input_text", "output_text")
_TEXT_FIELDS = frozenset(
    {"type", "text", "cache_control", "citations", "annotations", "logprobs", "_meta", "refusal", "internal"}
)
_SAYINGS = frozenset(
    {"content", "message", "text", "parts", "refusal", "tool_calls", "function_call", "toolCalls", "toolResults"}
)
_TEXT_KEYS = ("message", "text", "value", "parts")
_ADDRESSES = ("data:", "http", "promptfoo:", "attachment:")
_OWN_CALLS = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
)


def parse(data: Json) -> Message:
    speaker, content = data.get("role"), data.get("content")
    if not isinstance(speaker, str) and not isinstance(speaker := data.get("from"), str):
        if message := _item(data):
            return message
        speaker = "unknown"
    role = _ROLES.get(speaker.strip(), speaker)
    if content is None:
        content = next((data[key] for key in _TEXT_KEYS if data.get(key) is not None), None)
    if speaker in _CALL_ROLES and content:
        return Message(role, _written_calls(content), data)
    if len(data) == 2 and isinstance(content, str) and role not in RESULT_ROLES:
        return Message(role, [Text(content)], data)  # By far the commonest message.

    parts = _content(content)
    if role in RESULT_ROLES and not data.get("toolResults") and not any(type(part) is ToolResult for part in parts):
        call_id, name = data.get("tool_call_id") or data.get("id"), data.get("name") or data.get("function")
        content = content or as_object(data.get("error")).get("message", content)  # Inspect AI leaves it empty.
        return Message(role, [_result(call_id, name, content, data.get("is_error") or data.get("error"))], data)

    if isinstance(thought := data.get("reasoning_content") or data.get("reasoning") or data.get("thinking"), str):
        parts.insert(0, Reasoning(thought, {}))
    if isinstance(refusal := data.get("refusal"), str):
        parts.append(Text(refusal))
    if "audio" in data and (heard := as_object(data["audio"]).get("transcript")):
        parts.append(Text(as_text(heard)))
    if calls := data.get("tool_calls") or data.get("toolCalls"):
        parts += map(_call, calls) if isinstance(calls, list) else _written_calls(calls)
    if call := data.get("function_call"):
        parts.append(_call(call))
    if results := data.get("toolResults"):
        parts[:0] = [_result(one.get("id"), None, one.get("result")) for one in map(as_object, as_list(results))]
    return Message(role, parts, data)


def _written_calls(value: Any) -> list[Part]:
    """ShareGPT and other training data have their calls, one or a list of them, as JSON inside a string."""
    calls = found if isinstance(found := unwrap(value), list) else [found]
    return [_call(one) if isinstance(one, dict) else ToolCall("", "", one) for one in calls]


def _item(item: Json) -> Message | None:
    """Read an item of OpenAI's Responses API that is not a message. Results name a `call_id`, never an `id`."""
    kind, call_id = as_text(item.get("type")), as_text(item.get("call_id") or item.get("id"))
    if kind == "reasoning":
        blocks = as_list(item.get("content")) or as_list(item.get("summary"))
        text = "\n\n".join(as_text(as_object(block).get("text")) for block in blocks)
        return Message("assistant", [Reasoning(text, item)], item)
    if kind.endswith("_call_output"):
        output = item.get("output")
        if as_object(output).get("type") == "computer_screenshot":
            output = [output | {"type": "input_image"}]  # type: ignore[operator]
        return Message("tool", [_result(call_id, None, output, item.get("status") == "failed")], item)
    if not kind.endswith("_call"):
        return Message("assistant", [Unknown(item)], item) if kind else None

    inputs = ("arguments", "input", "action", "actions", "operation", "code", "queries", "revised_prompt")
    arguments = next((item[key] for key in inputs if key in item), None)
    name = as_text(item.get("name")) or kind.removesuffix("_call")
    parts: list[Part] = [ToolCall(call_id, name, arguments, kind not in _OWN_CALLS)]
    if kind == "image_generation_call" and item.get("result"):
        parts.append(Image(f"data:image/{item.get('output_format') or 'png'};base64,{item['result']}"))
    elif outcome := item.get("error") or item.get("output") or item.get("outputs") or item.get("results"):
        parts.append(_result(call_id, name, outcome, item.get("error")))
    return Message("assistant", parts, item)


def is_message(value: Any) -> bool:
    """Whether `parse` finds a speaker and something said in a value."""
    if not isinstance(value, dict):
        return False
    if isinstance(role := value.get("role"), str):
        return not _SAYINGS.isdisjoint(value) or (role in _ROLES and "value" in value)
    if isinstance(speaker := value.get("from"), str):
        return isinstance(value.get("value"), str) or (speaker in _ROLES and not _SAYINGS.isdisjoint(value))
    kind = value.get("type")
    return isinstance(kind, str) and (
        (kind == "reasoning" and "summary" in value)
        or (kind.endswith(("_call", "_call_output")) and "call_id" in value)
        or (kind.endswith("_call") and "status" in value)
        or kind.startswith("mcp_approval_")
    )


def holds_blocks(content: Any) -> TypeGuard[list[Json]]:
    """Tell a result made of content blocks from a tool's own list of records, which may have a `type` too."""
    return (
        isinstance(content, list)
        and all(map(_is_block, content))
        and any(
            block.keys() <= _TEXT_FIELDS and isinstance(block.get("text"), str)
            if block["type"] in _TEXT_TYPES
            else isinstance(image := _block(block), Image) and image.url.startswith(_ADDRESSES)
            for block in content
        )
    )


def is_message_list(value: Any) -> TypeGuard[list[Json]]:
    return isinstance(value, list) and all(isinstance(entry, dict) and "role" in entry for entry in value)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("type"), str)


def _content(content: Any) -> list[Part]:
    if content is None or content == []:
        return []
    if isinstance(content, list) and any(map(_is_block, content)):
        return [part for block in content for part in _parts(block)]
    return [Text(as_text(content))]


def is_call_with_result(block: Any) -> bool:
    """Inspect AI has a hosted call and its result in one block."""
    return isinstance(block, dict) and "tool_type" in block and block.get("type") == "tool_use"


def _parts(block: Any) -> list[Part]:
    if not is_call_with_result(block):
        return [_block(block)]
    call = ToolCall(
        as_text(block.get("id")), as_text(block.get("name") or block["tool_type"]), block.get("arguments"), True
    )
    error, result = block.get("error"), block.get("result")
    return [call, _result(call.id, call.name, f"{error}\n{result}" if error and result else error or result, error)]


def _block(block: Any) -> Part:
    if not _is_block(block):
        return Text(block) if isinstance(block, str) else Unknown(block)
    match kind := block["type"]:
        case "text" | "input_text" | "output_text" if isinstance(block.get("text"), str):
            return Text(block["text"])
        case "refusal":
            return Text(as_text(block.get("refusal")))
        case "thinking" | "redacted_thinking":
            return Reasoning(_result(None, None, block.get("thinking")).text, block)  # Mistral's is a list of blocks.
        case "reasoning" if isinstance(block.get("reasoning"), str):
            readable = "" if block.get("redacted") else block["reasoning"]
            return Reasoning(readable or as_text(block.get("summary")), block)
        case "image" | "image_url" | "input_image" if url := _image_url(block):
            return Image(url)
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            return ToolCall(
                as_text(block.get("id")), as_text(block.get("name")), block.get("input"), kind != "tool_use"
            )
        case _ if kind.endswith("tool_result"):
            failed = as_text(as_object(block.get("content")).get("type")).endswith("_tool_result_error")
            return _result(block.get("tool_use_id"), None, block.get("content"), block.get("is_error") or failed)
    return Unknown(block)


def _image_url(block: Json) -> str | None:
    source = block.get("image_url") or block.get("source") or block.get("image")
    if isinstance(source, dict):
        source = source.get("url") or ("data" in source and f"data:{source.get('media_type')};base64,{source['data']}")
    return source if isinstance(source, str) else None


def _call(call: Any) -> Part:
    if not isinstance(call, dict):
        return Unknown(call)
    if isinstance(call.get("function"), str):
        return ToolCall(as_text(call.get("id")), call["function"], call.get("arguments"))
    body = as_object(call.get("function") or call.get("custom")) or call
    arguments = next((body[key] for key in ("arguments", "input", "args", "parameters") if key in body), None)
    return ToolCall(as_text(call.get("id")), as_text(body.get("name")), arguments)


def _result(call_id: Any, name: Any, content: Any, error: Any = None) -> ToolResult:
    images: tuple[Image, ...] = ()
    if holds_blocks(content):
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
