"""Replay stored conversations in promptfoo. Written by `replaylog promptfoo-plugin`.

It needs only the standard library of Python 3.7 or later: the work is done by one `replaylog pipe`, which ends with it.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from sys import executable
from typing import IO, Any

# Where replaylog and its data were when this file was written. On another machine, PATH and REPLAYLOG_HOME serve.
PYTHON = ""
HOME = ""


def call_api(prompt: str, options: dict[str, Any], context: dict[str, Any] | None) -> Any:
    place = {name: (context or {}).get(name) for name in ("vars", "test", "testIdx", "repeatIndex")}
    try:
        return _ask("provider", config=options.get("config") or {}, context=place)
    except RuntimeError as error:
        return {"error": str(error)}


def beforeEach(context: dict[str, Any], options: Any = None) -> Any:
    return _ask("before_each", test=context["test"]) if "replay:" in json.dumps(context) else None


def beforeAll(context: dict[str, Any], options: Any = None) -> Any:
    suite = context["suite"]
    tests = {name: suite.get(name) for name in ("tests", "scenarios", "defaultTest")}
    changes = _ask("before_all", suite=tests) if "replay:" in json.dumps(tests) else None
    return changes and {"suite": {**suite, **changes}}


def _command() -> list[str]:
    if PYTHON and Path(PYTHON).exists():
        return [PYTHON, "-E", "-P", "-m", "replaylog"]  # Not with the modules of promptfoo's Python, or of this folder.
    program = shutil.which("replaylog")
    if program:
        return [program]
    spec = find_spec("replaylog")
    if spec and spec.origin:
        return [executable, "-P", "-m", "replaylog"]
    raise RuntimeError(
        f"replaylog was not found: it is not on PATH, {executable} does not have it, and {PYTHON} is gone. "
        "Install it, then run `replaylog promptfoo-plugin` in this folder."
    )


@lru_cache(maxsize=1)
def _child() -> tuple[Any, IO[bytes]]:
    environment = dict(os.environ)
    if not environment.get("REPLAYLOG_HOME") and HOME and Path(HOME).is_dir():
        environment["REPLAYLOG_HOME"] = HOME
    log, pipe = tempfile.TemporaryFile(), subprocess.PIPE  # noqa: SIM115
    return subprocess.Popen([*_command(), "pipe"], stdin=pipe, stdout=pipe, stderr=log, env=environment), log


def _ask(ask: str, **question: Any) -> Any:
    child, log = _child()
    with suppress(BrokenPipeError):
        child.stdin.write(json.dumps({"ask": ask, **question}).encode() + b"\n")
        child.stdin.flush()
    line = child.stdout.readline()
    if not line:
        _child.cache_clear()
        log.seek(0)
        reason = log.read()[-2000:].decode(errors="replace").strip()
        raise RuntimeError(f"{child.args[0]} could not run replaylog. Run `replaylog promptfoo-plugin` again. {reason}")
    answer = json.loads(line)
    if "error" in answer:
        raise RuntimeError(answer["error"].replace("\n", " "))  # Of a hook's error, promptfoo reports the last line.
    return answer["value"]
