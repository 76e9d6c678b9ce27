"""The real settings, on a scratch data folder and a database on disk."""

import atexit
import os
import shutil
import tempfile

os.environ["REPLAYLOG_HOME"] = scratch = tempfile.mkdtemp(prefix="replaylog-test-")
atexit.register(shutil.rmtree, scratch, ignore_errors=True)

from replaylog.settings import *  # noqa: E402, F403
from replaylog.settings import DATA_DIR, DATABASES  # noqa: E402

DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
