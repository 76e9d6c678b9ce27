"""Which turns a replay shows, and how they read as plain text."""

from enum import StrEnum

from replaylog.core.errors import NotFoundError, ReplaylogError
from replaylog.core.messages import Message, describe
from replaylog.core.text import turn_span


class Mode(StrEnum):
    FULL = "full"
    STEP = "step"
    FROM_TURN = "from-turn"


def turns_shown(total: int, mode: Mode = Mode.FULL, turn: int | None = None) -> range:
    """Return the turns, counted from 1, that a mode shows when it stands at a turn."""
    if not isinstance(turn, int | None):
        raise ReplaylogError(f"A turn is a whole number, not {turn!r}.")
    if turn is not None and not 1 <= turn <= total:
        raise NotFoundError(f"There is no turn {turn}: this conversation has {turn_span(total)}.")
    if mode is Mode.STEP:
        return range(1, min(turn or 1, total) + 1)
    return range((turn or 1) if mode is Mode.FROM_TURN else 1, total + 1)


def message_text(message: Message) -> str:
    """Return all of a message as text, its tool calls included."""
    return "\n".join(filter(None, map(describe, message.parts)))
