"""The data folder, which is private to its owner."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from replaylog.core.errors import ReplaylogError
from replaylog.core.folders import data_folder


def prepare() -> Path:
    home = data_folder()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if home.stat().st_mode & 0o077:
            home.chmod(0o700)
    except OSError as error:
        raise ReplaylogError(f"{home} cannot be the data folder: {error.strerror}. Set REPLAYLOG_HOME.") from error
    return home


def secret_key(home: Path) -> str:
    """Return the folder's own key, made on first use."""
    path = home / "secret_key"
    if not path.exists():
        # A link appears whole or not at all, so two first starts agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text()
