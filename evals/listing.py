"""Evals, conversations and hits as plain values, for the command line and the API."""

from collections.abc import Iterator, Sequence
from typing import Any

from conversations import models, notes
from conversations.models import Conversation
from conversations.search import Hit, Matches, search
from evals.models import Eval
from evals.references import find_eval
from replaylog.core.exactjson import Json


def eval_json(eval: Eval) -> Json:
    return {
        "id": eval.name,
        **eval.summary["latest"],
        "first_attempt": eval.summary["first"],
        "description": eval.description,
        "format": eval.format,
        "started_at": eval.started_at.isoformat(),
        "unfinished": eval.unfinished,
        "in_progress": eval.in_progress,
        "url": eval.get_absolute_url(),
    }


ROWS_AT_ONCE = 2000
_FIELDS = {
    "ref": "ref",
    "eval": "result__eval__name",
    "test": "result__test",
    "prompt": "result__prompt",
    "status": "status",
    "first_status": "result__first_status",
    "attempts": "result__attempt_count",
    "score": "result__score",
    "reason": "result__reason",
    "label": "label",
    "agent": "agent",
    "user": "user",
    "turns": "turns",
    "tool_calls": "tool_calls",
}


def conversations(eval: Eval | None, selection: str | None) -> models.ConversationQuerySet:
    """An eval's conversations in the order of its tests, or all of them with the newest first."""
    if eval:
        chosen = eval.results.selection(selection)
        return Conversation.objects.filter(result__in=chosen).order_by("result__test", "result__prompt")
    return Conversation.objects.listed().selection(selection).order_by("-updated_at", "id")


def conversations_json(chosen: models.ConversationQuerySet) -> Iterator[Json]:
    """Their keys are found first, so that the rows before a page's are never joined or carried."""
    ids, fields = list(chosen.values_list("pk", flat=True)), ("pk", "opening", "closing", *_FIELDS.values())
    batches = (ids[start : start + ROWS_AT_ONCE] for start in range(0, len(ids), ROWS_AT_ONCE))
    rows = (row for batch in batches for row in _in_order(batch, fields))
    marks, unmarked = notes.marks(), notes.Marks()
    for pk, opening, closing, *values in rows:
        stub = Conversation(pk=pk, opening=opening, closing=closing)
        noted = marks.get(pk, unmarked)
        extra = {
            "preview": stub.preview,
            "url": stub.get_absolute_url(),
            "notes": noted.count,
            "tags": sorted(noted.tags),
        }
        yield dict(zip(_FIELDS, values, strict=True)) | extra


def _in_order(ids: list[int], fields: Sequence[str]) -> Iterator[Any]:
    found = {row[0]: row for row in Conversation.objects.filter(pk__among=ids).values_list(*fields)}
    return filter(None, map(found.get, ids))


def search_in(eval_name: str | None, query: str, roles: Sequence[str]) -> Matches:
    """Search one eval, or with no name everything."""
    return search(query, roles=roles, within=None if eval_name is None else find_eval(eval_name).conversations())


def search_json(matches: Matches, offset: int = 0, limit: int | None = None) -> Json:
    return {"total": matches.total, "hits": list(map(_hit_json, matches.hits(offset, limit)))}


def _hit_json(hit: Hit) -> Json:
    conversation = hit.conversation
    return {
        "ref": conversation.ref,
        "turn": hit.turn,
        "role": hit.role,
        "snippet": hit.text,
        "relevance": hit.relevance,
        "status": conversation.status,
        "label": conversation.label,
        "preview": conversation.preview,
        "url": hit.url,
    }


def message_json(message: models.Message) -> Json:
    parsed = message.parsed
    return {
        "turn": message.turn,
        "role": parsed.role,
        "text": parsed.text,
        "tool_calls": [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in parsed.calls],
        "message": parsed.data,
    }


def transcript_json(conversation: Conversation, turns: range | None = None) -> Json:
    """Its messages are an iterator, so that a long conversation streams."""
    return _about(conversation) | {
        "turns": conversation.turns,
        "url": conversation.get_absolute_url(),
        "messages": map(message_json, conversation.read(turns)),
    }


def conversation_json(conversation: Conversation) -> Json:
    """The fields of the library's Conversation, whose messages are as their source had them."""
    return _about(conversation) | {"messages": conversation.source_messages()}


def _about(conversation: Conversation) -> Json:
    return {
        "ref": conversation.ref,
        "status": conversation.status,
        "label": conversation.label,
        "notice": conversation.explanation,
        "system": conversation.system_content,
        "tools": conversation.tool_schemas,
    }
