"""Import a log: all or nothing, and once.

Rows are written in short transactions, unseen, and one last transaction shows them all. Imports take turns, so whoever
has the turn can clear what a killed import left.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from itertools import count
from pathlib import Path
from stat import S_ISREG
from typing import TypeVar

from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from msgspec import structs

from conversations import bulk, notes, restoring
from conversations.deleting import HIDDEN, delete_conversations, delete_unused_values
from conversations.locks import exclusive, taking_turns
from conversations.models import Blob, Call, Conversation, Message
from evals import attempts, identity
from evals.media import digests_in
from evals.models import Attempt, Eval, Origin, Result
from evals.tombstones import Sieve
from replaylog.core import limits, readers
from replaylog.core.errors import ReplaylogError
from replaylog.core.headers import without_tests
from replaylog.core.records import Column, Notice, Restored, Row, Run
from replaylog.core.text import counted, storable

BATCH_ROWS, BATCH_BYTES = 500, 12 * limits.MB
DELETED_AT_ONCE = 250
SLOW_TEST, NEXT_LINE = timedelta(minutes=10), timedelta(seconds=30)

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Told the rows read so far in a run, and how many it has."""


@dataclass
class Report:
    name: str
    evals: list[Eval] = field(default_factory=list)
    added: int = 0
    notes: int = 0
    held_back: bool = False
    """Whether a followed source has something that was deleted here."""
    warnings: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        which = self.evals[0].name if len(self.evals) == 1 else counted(len(self.evals), "eval")
        counts = ((self.added, "conversation"), (self.notes, "note"))
        if not (new := " and ".join(counted(number, noun) for number, noun in counts if number)):
            return f"{self.name}: nothing new{f' in {which}' if self.evals else ''}."
        return f"{self.name}: imported {new}{f' into {which}' if self.evals else ''}."


def import_path(
    path: Path,
    *,
    name: str | None = None,
    format: str | None = None,
    progress: Progress | None = None,
    followed: bool = False,
) -> Report:
    """Import one file. An upload has a `name`, and its path is not remembered.

    What was deleted here comes back, unless the file is only `followed`.
    """
    report = Report(name or str(path))
    place, stamp = (name, "") if name else (str(path.resolve()), stamp_of(path))
    with exclusive("import"), taking_turns():
        origins = Origin.objects.filter(path=place, stamp__gt="", eval__imported_at__isnull=False)
        origins = origins.select_related("eval").defer("header")
        seen = {origin.stamp: origin.eval for origin in origins if not format and (followed or not origin.partial)}
        if stamp in seen:
            report.evals.append(seen[stamp])
            return report
        clear_unfinished()
        try:
            with readers.read(path, name, format, seen if stamp else ()) as runs:
                for run in runs:
                    origin = Origin(path=place, stamp=stamp and (run.stamp or stamp))
                    if eval := seen.get(origin.stamp):
                        report.evals.append(eval)
                        continue
                    sieve = Sieve(run, origin, followed)
                    if run.ungraded:
                        added, noted = restoring.restore(sieve.ungraded(run.ungraded()))
                        report.added, report.notes = report.added + added, report.notes + noted
                    elif eval := store_run(run, sieve, report, progress):
                        report.evals.append(eval)
                    report.held_back |= sieve.held_back
        except BaseException as error:
            clear_unfinished()
            if isinstance(error, MemoryError):
                raise ReplaylogError(f"{report.name} has a record that is too large for the memory here.") from None
            raise
    return report


def stamp_of(path: Path) -> str:
    """Return what changes whenever a file does, or nothing if it is not a plain file."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}" if S_ISREG(stat.st_mode) else ""


def store_run(run: Run, sieve: Sieve, report: Report, progress: Progress | None = None) -> Eval | None:
    """Add what is new in a run to its eval, unless all of it was deleted here. The caller holds the import lock."""
    time = run.written_at or run.started_at or timezone.now()
    plain = not sieve.needed and identity.is_plainly_new(run)
    if sieve.stops_file() or sieve.stops_run(sample := [] if plain else identity.sample_of(run, time)):
        sieve.held_back = True
        return None
    origin = sieve.origin
    with bulk.unsynced():
        eval = sieve.home(sample) or identity.eval_for(run, sample, origin, Path(report.name).name, time)
    results = {(test, prompt): pk for pk, test, prompt in eval.results.values_list("pk", "test", "prompt")}
    columns = dict(enumerate(run.columns))
    written: list[int] = []
    unreadable = []
    noted: Noted = []
    rows = _gathering_notes(_placed(run.rows(), eval), noted)
    for new, read in _ahead(_new_rows(rows, _known(eval), time)):
        batch = sieve.rows(eval, new)
        with bulk.unsynced(), transaction.atomic():
            written += attempts.write(eval, batch, results)
        for draft in batch:
            if draft.conversation.notice == Notice.UNREADABLE:
                unreadable.append(draft.conversation.about.rpartition("\n")[2])
            else:
                columns.setdefault(draft.cell[1], draft.column)
        if progress:
            progress(read, run.size)
    if sieve.held_back and not (written or eval.imported_at):
        eval.delete()
        return None
    origin.eval, origin.partial = eval, sieve.leaves_gaps(eval)
    _store_blobs(eval, run, only_shown=origin.partial)
    origin.header = without_tests(run.header()) if origin.partial else run.header()
    if len(written) >= BATCH_ROWS:
        bulk.refresh_statistics(Attempt, Result, Conversation, Call, Message)
    with transaction.atomic():
        displaced = _displace_unreadable(eval, written) if eval.imported_at else []
        attempts.publish(eval, written)
        if displaced:
            notes.hand_on(displaced)
            delete_conversations(displaced)
        report.notes += _restore_notes(eval, noted)
        _describe(eval, run, columns, changed=bool(written))
        eval.origins.filter(path=origin.path).delete()
        origin.save()
        sieve.lift()

    report.added += len(written)
    report.warnings += [f"{report.name}: {warning}" for warning in run.warnings]
    if unreadable:
        damaged = counted(len(unreadable), "damaged record")
        report.warnings.append(f"{report.name}: kept {damaged}, marked as unreadable. {' '.join(unreadable[:3])}")
    return eval


def _store_blobs(eval: Eval, run: Run, only_shown: bool) -> None:
    shown = cache(lambda: set(digests_in(Attempt.objects.filter(result__eval=eval))))
    for data in run.blobs():
        digest = hashlib.sha256(data).hexdigest()
        if not only_shown or digest in shown():
            with transaction.atomic():
                eval.blobs.add(Blob.objects.get_or_create(digest=digest, defaults={"data": data})[0])


Noted = list[tuple[attempts.Cell, str, Restored]]


def _gathering_notes(rows: Iterable[Row], noted: Noted) -> Iterator[Row]:
    """An export can bring new notes on rows that are not new, so they are set aside before those are dropped."""
    for row in rows:
        if row.restored and row.restored.notes:
            noted.append(((row.test, row.prompt), storable(row.row_id), row.restored))
        yield row


def _restore_notes(eval: Eval, noted: Noted) -> int:
    """Put notes on the attempt that their row is, or that `_new_rows` took it for. Count the new ones."""
    added = 0
    for (test, prompt), row_id, restored in noted:
        cell = Attempt.objects.complete().filter(result__eval=eval, result__test=test, result__prompt=prompt)
        stored = list(cell.select_related("conversation").defer("detail").order_by("number"))
        same = [one for one in stored if row_id and one.row_id == row_id]
        equal = [one for one in stored if one.digest == restored.digest and not (one.row_id and row_id)]
        if found := same or equal[restored.equals_before :] or equal:
            added += notes.restore(found[0].conversation, restored.notes)
    return added


def _displace_unreadable(eval: Eval, written: list[int]) -> list[int]:
    """An unreadable record only borrows a cell, and leaves when the cell's own row comes. Return its conversations."""
    borrowers = Attempt.objects.filter(result__eval=eval, number__gt=0, conversation__notice=Notice.UNREADABLE.value)
    owners = Attempt.objects.filter(pk__among=written, result__in=borrowers.values("result"))
    cells = dict(
        owners.exclude(conversation__notice=Notice.UNREADABLE.value).values_list("result", "conversation__label")
    )
    for result, label in cells.items():
        Result.objects.filter(pk=result).update(description=label)
    displaced = list(borrowers.filter(result__in=cells).values_list("conversation", flat=True))
    Attempt.objects.filter(conversation__in=displaced).delete()
    return displaced


def _describe(eval: Eval, run: Run, columns: dict[int, Column], changed: bool) -> None:
    identity.adopt_id(eval, run)
    eval.description = eval.description or run.description
    eval.columns = {str(index): structs.asdict(column) for index, column in sorted(columns.items())} | eval.columns
    # An older, partial copy of a finished run does not make it unfinished again.
    eval.unfinished = run.unfinished and (eval.unfinished or changed or not eval.imported_at)
    # JSON Lines never say that they are complete, but a file that has grown is probably being written.
    patience = SLOW_TEST if eval.unfinished else NEXT_LINE if changed and eval.imported_at and not run.id else None
    last_time = (
        patience and Attempt.objects.filter(result__eval=eval, retry_cell=None).aggregate(at=Max("ran_at"))["at"]
    )
    eval.running_until = (last_time or eval.started_at) + patience if patience else None
    eval.imported_at = eval.imported_at or timezone.now()
    described = ["name", "named_by_source", "started_at", "description", "columns"]
    eval.save(update_fields=[*described, "unfinished", "running_until", "imported_at"])


@dataclass
class Known:
    """The attempts that an eval has, by their cells."""

    row_ids: set[tuple[attempts.Cell, str]] = field(default_factory=set)
    outcomes: Counter[tuple[attempts.Cell, int, bool]] = field(default_factory=Counter)
    """By digest, and by whether they have a row id."""

    def add(self, cell: attempts.Cell, row_id: str, digest: int) -> None:
        if row_id:
            self.row_ids.add((cell, row_id))
        self.outcomes[cell, digest, bool(row_id)] += 1

    def equals(self, cell: attempts.Cell, row_id: str, digest: int) -> int:
        """Where both have a row id, an equal outcome proves nothing."""
        return self.outcomes[cell, digest, False] + (0 if row_id else self.outcomes[cell, digest, True])


def _known(eval: Eval) -> Known:
    known = Known()
    stored = Attempt.objects.filter(result__eval=eval).values_list("result__test", "result__prompt", "row_id", "digest")
    for test, prompt, row_id, digest in stored:
        known.add((test, prompt), row_id, digest)
    return known


def _placed(rows: Iterable[Row], eval: Eval) -> Iterable[Row]:
    """Keep each record that has a key in the cell that it first had, wherever in its file it has moved to."""
    stored = list(eval.results.values_list("key", "test"))
    tests, taken = {key: test for key, test in stored if key}, {test for key, test in stored if key}
    after_all = count(max(taken, default=0) + 1)

    def place(row: Row) -> Row:
        if row.key and (key := storable(row.key)) in tests:
            row.test = tests[key]
            return row
        while row.test in taken and (row.key or row.transcript.notice is Notice.UNREADABLE):
            row.test = next(after_all)
        if row.key:
            tests[key] = row.test
            taken.add(row.test)
        return row

    return map(place, rows)


def _new_rows(rows: Iterable[Row], known: Known, time: datetime) -> Iterator[tuple[list[attempts.Draft], int]]:
    """Give batches of the rows that equal no attempt of their cell: by row id where both have one, else by outcome."""
    batch: list[attempts.Draft] = []
    size = read = 0
    for read, row in enumerate(rows, 1):
        cell, row_id = (row.test, row.prompt), storable(row.row_id)
        if (cell, row_id) not in known.row_ids:
            draft = attempts.draft(row, time)
            if known.equals(cell, row_id, draft.digest) <= (row.restored.equals_before if row.restored else 0):
                known.add(cell, row_id, draft.digest)
                batch.append(draft)
                size += len(draft.conversation.source or b"")
        if read % BATCH_ROWS == 0 or size > BATCH_BYTES:
            yield batch, read
            batch, size = [], 0
    yield batch, read


def _ahead(items: Iterable[T]) -> Iterator[T]:
    """Make each item on another thread while the caller uses the one before."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, iterator, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, iterator, None)
            yield item


def clear_unfinished() -> None:
    """Delete what an import wrote and never showed, and what a delete has hidden. The caller holds the import lock."""
    restoring.clear_unfinished()
    unseen = Attempt.objects.filter(number=0)
    hidden = Conversation.objects.filter(ref=HIDDEN)
    evals = Eval.objects.filter(imported_at=None)
    if not (unseen.exists() or hidden.exists() or evals.exists()):
        return
    while rows := list(unseen.values_list("pk", "result", "conversation")[:DELETED_AT_ONCE]):
        ids, results, conversations = zip(*rows, strict=True)
        with transaction.atomic():
            Attempt.objects.filter(pk__among=ids).only("pk").delete()
            Result.objects.filter(pk__among=results, attempts=None).only("pk").delete()
            delete_conversations(conversations)
    while others := list(hidden.values_list("pk", flat=True)[:DELETED_AT_ONCE]):
        with transaction.atomic():
            delete_conversations(others)
    evals.delete()
    delete_unused()


def delete_unused() -> None:
    Blob.objects.filter(eval=None).only("pk").delete()
    delete_unused_values()
