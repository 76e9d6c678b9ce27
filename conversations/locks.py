"""Named locks that hold across processes, and end with the process that has them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    from filelock import FileLock  # Slow to import, and commands that only read never need it.

    with FileLock(settings.DATA_DIR / f"{name}.lock"):
        yield
