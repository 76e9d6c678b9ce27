"""Write the shape in which Flink's ConversationAgent stores messages."""

from collections.abc import Iterable
from typing import Any

from replaylog.core.conversion import content, history
from replaylog.core.conversion.output import Converted, Lost, unchanged
from replaylog.core.conversion.tools import convert_tools
from replaylog.core.exactjson import Json
from replaylog.core.messages import SYSTEM_ROLES, Message, Text, ToolCall, ToolResult


def to_flink(messages: Iterable[Json], *, system: Any = None, tools: Iterable[Any] | None = None) -> Converted:
    lost = Lost()
    groups: list[list[Message]] = []
    for piece in history.as_record(history.read(messages, system, lost), lost, user_calls=True):
        if groups and _belongs(groups[-1][-1], piece):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    written = [unchanged(group[0].data, _message(group, lost), {}, lost) for group in groups]
    return Converted(written, None, convert_tools(tools, "flink", lost), lost)


def _belongs(last: Message, piece: Message) -> bool:
    """Results in a row share a message. Flink drops text that shares it too, so only its own messages keep any."""
    if last.role != "tool":
        return False
    if last.data.get("toolResults") or piece.data.get("toolResults"):
        return last.data is piece.data
    return piece.role == "tool"


def _message(group: list[Message], lost: Lost) -> Json:
    source, role = group[0].data, group[-1].role
    own = bool(source.get("toolResults"))
    texts: list[str] = []
    calls: list[Json] = []
    results: list[Json] = []
    for part in (part for piece in group for part in piece.parts):
        match part:
            case Text():
                texts.append(part.text)
                if calls:
                    lost["places of text among calls"] += 1
            case ToolCall():
                arguments = part.arguments if source.get("toolCalls") else part.input
                calls.append({"id": part.id, "name": part.name, "input": arguments})
            case ToolResult():
                results.append({"id": part.call_id, "result": part.content if own else _result(part, lost)})
            case _:
                content.lose(part, lost)

    if own and source.get("role") in ("assistant", "tool"):
        role = source["role"]
    elif role == "tool":
        role = "user"
    written: Json = {"role": "system" if role in SYSTEM_ROLES else role}
    if texts:
        written["content"] = "\n".join(texts)
    if calls:
        written["toolCalls"] = calls
    if results:
        written["toolResults"] = results
    return written


def _result(result: ToolResult, lost: Lost) -> Any:
    if result.marked_error:
        lost["error marks"] += 1
    if (parts := content.result_parts(result)) is None:
        return result.text or result.content if result.content in (None, "") else result.content
    return content.only_text(parts, lost)
