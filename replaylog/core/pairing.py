"""Pair tool results with their calls. Ids repeat or are empty in real logs, so they are never used as keys."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from replaylog.core.messages import Message, ToolCall, ToolResult


class Exchange(Struct, gc=False):
    """A call and its result. One is missing if the call went unanswered, or if the result is an orphan."""

    call: ToolCall | None
    call_turn: int
    result: ToolResult | None = None
    result_turn: int = 0

    @property
    def name(self) -> str:
        return self.call.name if self.call else self.result.name if self.result else ""

    @property
    def failed(self) -> bool:
        return self.result is not None and self.result.failed


def pair(messages: Iterable[Message], first_turn: int = 1) -> list[Exchange]:
    """Return every call in order, and every result that answers none."""
    exchanges: list[Exchange] = []
    waiting: defaultdict[str, list[Exchange]] = defaultdict(list)
    latest: list[Exchange] = []
    for turn, message in enumerate(messages, first_turn):
        for part in message.parts:
            if type(part) is ToolCall:
                exchange = Exchange(part, turn)
                exchanges.append(exchange)
                waiting[part.id].append(exchange)
                if latest and latest[0].call_turn != turn:
                    latest = []
                latest.append(exchange)
            elif type(part) is ToolResult:
                if answered := _nearest(waiting[part.call_id]) or _by_position(latest, part):
                    answered.result, answered.result_turn = part, turn
                else:
                    exchanges.append(Exchange(None, 0, part, turn))
    return exchanges


def _nearest(same_id: list[Exchange]) -> Exchange | None:
    """Return the first open call in the latest message that has one."""
    while same_id and same_id[-1].result:
        same_id.pop()
    found = None
    for exchange in reversed(same_id):
        if exchange.call_turn != same_id[-1].call_turn:
            break
        if not exchange.result:
            found = exchange
    return found


def _by_position(latest: list[Exchange], result: ToolResult) -> Exchange | None:
    """Where one side has no id, a result answers the first open call of the latest message that made any."""
    for exchange in latest:
        if exchange.call and not exchange.result and not (exchange.call.id and result.call_id):
            return exchange
    return None
