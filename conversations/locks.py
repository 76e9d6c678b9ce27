"""Named locks that hold across processes, and end with the process that has them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings


@contextmanager
def exclusive(name: str, timeout: float | None = None) -> Iterator[bool]:
    """Hold a lock for the block, and say whether it was had in time. With no time-out it always is."""
    from filelock import FileLock, Timeout  # Slow to import, and commands that only read never need it.

    lock = FileLock(settings.DATA_DIR / "locks" / name)
    try:
        lock.acquire(timeout=-1 if timeout is None else timeout)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()


def is_held(name: str) -> bool:
    # Waits a moment, so that someone else who is only asking is not taken for the holder.
    with exclusive(name, timeout=0.02) as had:
        return not had
