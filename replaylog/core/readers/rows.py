"""What all readers share: one damaged record never stops the rest."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from replaylog.core.documents import Damaged, position
from replaylog.core.errors import UnreadableError
from replaylog.core.exactjson import as_text
from replaylog.core.records import Notice, Row, Transcript
from replaylog.core.redaction import mask, mask_text


def read_rows(records: Sequence[Any], read_one: Callable[[Any, int], Row]) -> Iterator[Row]:
    """Read each record. One that cannot be read is kept as such, numbered by its place in the file."""
    for index, record in enumerate(records):
        try:
            if isinstance(record, Damaged):
                raise UnreadableError(record.problem)
            yield read_one(record, index)
        except UnreadableError as error:
            yield _unreadable(record, index, f"{position(records, index).capitalize()} is unreadable: {error}.")


def _unreadable(record: Any, index: int, problem: str) -> Row:
    try:
        source = mask(record)
    except UnreadableError:
        source = mask_text(as_text(record))
    return Row(
        test=index,
        description="Unreadable record",
        reason=problem,
        error=problem,
        transcript=Transcript(notice=Notice.UNREADABLE),
        source=source,
    )


def as_time(value: Any) -> datetime | None:
    """Read ISO 8601, or seconds or milliseconds since 1970. A time without a zone is taken as UTC."""
    try:
        if type(value) in (int, float):
            return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        time = datetime.fromisoformat(value)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        return None


def as_index(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value < 2**31 - 1 and value % 1 == 0 else None
