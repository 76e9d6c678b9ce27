"""Remove what has been hidden, from the tables and then from the database's files."""

from django.db import connection
from django_tasks import task

from conversations import locks
from conversations.search.backends import backend
from evals.importing import clear_unfinished, delete_unused
from evals.models import Erasure
from replaylog.core import limits

CHECKPOINT_TRIES, CHECKPOINT_MILLISECONDS = 10, 500


def finish(timeout: float | None = None) -> bool:
    """Say whether nothing is left. If something is, the next start goes on."""
    with locks.exclusive("import", timeout) as had, locks.taking_turns():
        if not had:
            return False
        if not Erasure.objects.exists():
            return True
        clear_unfinished()
        delete_unused()
        backend().purge()
        # Neither database can rewrite its files inside a transaction.
        if connection.in_atomic_block or not (_vacuum() if connection.vendor == "postgresql" else _rewrite()):
            return False
        Erasure.objects.all().delete()
        return True


@task()
def finish_later() -> None:
    finish()


def _vacuum() -> bool:
    """The planner's statistics hold samples of the text, so they are made anew too."""
    tables = [*connection.introspection.django_table_names(only_existing=True), backend().TABLE]
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM (ANALYZE) {', '.join(tables)}")
    return True


def _rewrite() -> bool:
    """secure_delete wipes rows, but not the copies that moving them between pages has left. VACUUM drops those."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        if cursor.fetchone()[0] <= limits.REWRITTEN_BYTES:
            cursor.execute("VACUUM")
        # Emptying the log waits for readers, and writers wait meanwhile, so each try is short.
        with locks.impatient(CHECKPOINT_MILLISECONDS):
            tries = (cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() for _ in range(CHECKPOINT_TRIES))
            return any(not busy for busy, *_ in tries)
