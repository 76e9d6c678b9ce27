"""What is too large or too raw for the viewer's page: images, whole messages and source records."""

import base64
import re

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from conversations.models import Blob, Conversation, Message, Record
from replaylog.core import messages
from replaylog.core.exactjson import as_text
from replaylog.core.replay import message_text

# The type comes from the bytes, never from the log. SVG is left out because it can hold scripts.
RASTER = re.compile(rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)", re.DOTALL)


def raster_type(data: bytes) -> str | None:
    match = RASTER.match(data)
    return f"image/{match.lastgroup}" if match else None


def _raster(data: bytes) -> HttpResponse:
    if not (content_type := raster_type(data)):
        raise Http404("This is not a PNG, JPEG, GIF or WebP image.")
    return HttpResponse(data, content_type=content_type)


def _plain(text: str) -> HttpResponse:
    return HttpResponse(text.encode("utf-8", "backslashreplace"), content_type="text/plain; charset=utf-8")


def _message(pk: int, turn: int) -> messages.Message:
    conversation = get_object_or_404(Conversation.objects.readable(), pk=pk)
    if turn == 0 and (prompt := conversation.system_prompt):
        return prompt
    return get_object_or_404(Message, conversation=conversation, turn=turn).parsed


@require_safe
def text(request: HttpRequest, pk: int, turn: int) -> HttpResponse:
    """All of one turn: as text, or with `?source` as its log had it. Turn 0 is a system prompt kept apart."""
    message = _message(pk, turn)
    return _plain(as_text(message.data, indent=2) if "source" in request.GET else message_text(message))


@require_safe
def image(request: HttpRequest, pk: int, turn: int, index: int) -> HttpResponse:
    raise Http404


@require_safe
def blob(request: HttpRequest, digest: str) -> HttpResponse:
    return _raster(bytes(get_object_or_404(Blob, digest=digest).data))


@require_safe
def record(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Record, conversation__in=Conversation.objects.readable().filter(pk=pk))
    return _plain(as_text(found.source, indent=2))
