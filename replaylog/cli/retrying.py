import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import wraps
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from replaylog.cli import options, output
from replaylog.core.errors import ReplaylogError
from replaylog.core.exactjson import Json
from replaylog.core.text import counted, one_line, printable

if TYPE_CHECKING:
    from evals.models import Eval, Retry
    from evals.retrying import Plan

STILL_FAILING = 100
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


@click.command()
@click.argument("eval_id", metavar="EVAL")
@click.option("--dry-run", is_flag=True, help="Show what would run.")
@click.option("--afresh", is_flag=True, help="Start anew in place of continuing a retry that was stopped.")
@options.as_json
@options.selection
@runner_options
@options.with_database
def retry(eval_id: str, selection: str | None, runner: Json, dry_run: bool, afresh: bool, as_json: bool) -> None:
    """Run exactly the failing tests again: by default, the errors. The runner that you name is remembered."""
    from evals.references import find_eval
    from evals.retrying import runners

    eval = find_eval(eval_id)
    with runners.on_trial(eval, runner) as working:
        _retry(eval, selection or "errors-only", working, dry_run, afresh, as_json)


def _retry(eval: "Eval", selection: str, working: Event, dry_run: bool, afresh: bool, as_json: bool) -> None:
    from evals import retrying
    from evals.retrying import foreground, runners

    stopped = None if afresh else foreground.stopped_retry(eval, selection)
    results = foreground.left_of(stopped) if stopped else eval.results.selection(selection)
    if stopped:
        output.note("Continuing the retry that was stopped, without its finished results. --afresh starts anew.")
    if results.exists() and not dry_run:
        runners.runner_for(eval)  # With no runner, say so before anything is recorded.
        return _run(eval, selection, stopped, working, as_json)

    plan = retrying.plan(eval, results)
    if as_json:
        output.print_json(plan.as_json())
    elif plan.matches:
        click.echo(f"Would run {counted(len(plan.matched), 'result')} with {printable(plan.runner)}")
        for match in plan.matches:
            click.echo(printable(f"  {match.verdict:<9}  {plan.ref(match)}  {match.reason}"))
    if plan.problem:
        raise ReplaylogError(plan.problem)
    return None if plan.matches else output.note(_nothing_failed(eval, selection))


def _nothing_failed(eval: "Eval", selection: str) -> str:
    counts = eval.summary["latest"]
    if not (others := counts["fail"] + counts["error"]):
        return f"Nothing failed in {eval.name}, so there is nothing to retry."
    kind = "errors" if selection == "errors-only" else "failed assertions"
    return f"{eval.name} has no {kind} to retry. --filter-failing takes its {counted(others, 'other failing result')}."


def _run(eval: "Eval", selection: str, stopped: "Retry | None", working: Event, as_json: bool) -> None:
    from evals import retrying
    from evals.retrying import foreground

    plans: list[Plan] = []

    def watch(plan: "Plan", ended: int) -> None:
        if not plans and plan.matched:
            working.set()
            output.note(f"Running {counted(len(plan.matched), 'result')} with {plan.runner}")
        plans[:] = [plan]
        show(ended, len(plan.matched))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with output.progress_bar("Retrying") as show:
        retry = foreground.run(eval, selection, stopped, watch)
    progress = retrying.progress(retry)
    if as_json:
        output.print_json((plans[0] if plans else retrying.Plan(eval, retry.runner, [])).as_json() | progress.as_json())
    else:
        _print_cells(retry)
    output.note(f"{progress.summary}.")
    if retry.state != retry.State.DONE:
        raise ReplaylogError(retry.error or "The retry was cancelled. The same command continues it.")
    sys.exit(STILL_FAILING if progress.still_failing or progress.broken or progress.not_run else 0)


def _print_cells(retry: "Retry") -> None:
    fields = ("result__test", "result__prompt", "result__description", "before__status", "after__status", "problem")
    for test, prompt, description, before, after, problem in retry.cells.order_by(*fields[:2]).values_list(*fields):
        change = f"{output.status(before)} → {output.status(after or '–')}"
        line = f"{retry.eval.name}:{test}:{prompt}  {one_line(description, 60)}  {problem.partition(chr(10))[0]}"
        click.echo(f"{change}  {printable(line).rstrip()}")


@click.command()
@options.with_database
def worker() -> None:
    """Run the retries that are started on the pages, apart from the server."""
    from evals.retrying.workers import work

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        work(ready=lambda: output.note("Waiting for retries. Ctrl-C stops."))
