"""The options with which the operator names a runner, on `retry`, `import` and `serve`."""

import shlex
import shutil
from collections.abc import Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from replaylog.cli import options
from replaylog.core.errors import ReplaylogError
from replaylog.core.exactjson import Json

LONGEST_TIMEOUT = 1_000_000  # In milliseconds and doubled, it still fits a timer of Node's.


def runner_options(command: options.Command) -> options.Command:
    """Let the operator name a runner. The command gets `runner`: its settings, or an empty dict."""

    @click.option("-c", "--config", type=click.Path(path_type=Path), help="Retry with this promptfoo config.")
    @click.option("--promptfoo", "program", metavar="PROGRAM", help="The promptfoo to run. Default: the one on PATH.")
    @click.option("--task", metavar="TASK", help="Retry with this Inspect AI task: FILE, FILE@NAME or PACKAGE/NAME.")
    @click.option("--inspect", metavar="PROGRAM", help="The inspect to run. Default: the one on PATH.")
    @click.option("--model", "task_model", metavar="MODEL", help="The model for --task. Default: the log's.")
    @click.option("-T", "task_arguments", metavar="NAME=VALUE", multiple=True, help="An argument for --task.")
    @click.option("--inspect-options", metavar="OPTIONS", help="More options for `inspect eval`.")
    @click.option("--command", "harness", metavar="COMMAND", help="Retry with a command of your own.")
    @click.option(
        "--timeout",
        type=click.FloatRange(0, LONGEST_TIMEOUT, min_open=True),
        metavar="SECONDS",
        help="How long --command may take for a test, or promptfoo or Inspect may go without finishing one.",
    )
    @click.option("--concurrency", type=click.IntRange(1, 256), help="How many copies of --command run at once.")
    @wraps(command)
    def chosen(
        config: Path | None, program: str | None, harness: str | None, timeout: Any, concurrency: Any, **kwargs: Any
    ) -> Any:
        inspect = _inspect(*map(kwargs.pop, ("task", "inspect", "task_model", "task_arguments", "inspect_options")))
        if sum(map(bool, [harness, config or program, inspect])) > 1:
            raise click.UsageError("Give either --command, or -c and --promptfoo, or --task and its options.")
        if config and not config.is_file():
            raise ReplaylogError(f"There is no config at {config}.")
        runner: Json = {"timeout": timeout, "concurrency": concurrency, "program": program and _located(program)}
        if config:
            runner |= {"kind": "promptfoo", "config": str(config.absolute())}
        if harness:
            name, *arguments = _words(harness, "--command")
            runner |= {"kind": "command", "command": [_located(name), *arguments], "folder": str(Path.cwd())}
        runner |= inspect
        return command(runner={name: value for name, value in runner.items() if value}, **kwargs)

    return chosen  # type: ignore[return-value]


def _located(program: str) -> str:
    """A server or a worker may have another PATH and another folder."""
    return str(Path(found).absolute()) if (found := shutil.which(program)) else program


def _inspect(
    task: str | None, program: str | None, model: str | None, arguments: Sequence[str], more: str | None
) -> Json:
    if not all("=" in argument for argument in arguments):
        raise click.BadParameter("give it as NAME=VALUE", param_hint="-T")
    if model and "," in model:
        raise click.BadParameter("give one model", param_hint="--model")
    _refuse_secrets(" ".join(arguments), "-T")
    settings: Json = {
        "model": model,
        "arguments": list(arguments),
        "options": more and _words(more, "--inspect-options"),
    }
    if task:
        settings |= {"kind": "inspect", "task": task, "folder": str(Path.cwd()), "program_on_path": _located("inspect")}
    if program:
        settings["program"] = _located(program)
    return {name: value for name, value in settings.items() if value}


def _words(line: str, option: str) -> list[str]:
    _refuse_secrets(line, option)
    try:
        first, *rest = shlex.split(line)
    except ValueError as error:
        raise click.BadParameter(f"it is not a command line ({error})", param_hint=option) from None
    return [first, *rest]


def _refuse_secrets(line: str, option: str) -> None:
    from replaylog.core.redaction import mask_text

    if mask_text(line) != line:
        raise ReplaylogError(f"{option} holds a secret, and would be stored. Pass it in the environment instead.")
