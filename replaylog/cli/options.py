"""Options and set-up that commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import click

from replaylog.startup import start

Command = TypeVar("Command", bound=Callable[..., Any])

COUNT = click.IntRange(0, 2**31 - 1)

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
eval_id = click.option("--eval", "eval_id", metavar="ID", help="Only this eval.")


def with_database(command: Command) -> Command:
    @wraps(command)
    def started(*args: Any, **kwargs: Any) -> Any:
        start()
        return command(*args, **kwargs)

    return started  # type: ignore[return-value]


def selection(command: Command) -> Command:
    """Add promptfoo's three filters. The command gets `selection`: the name of the one chosen, or None."""

    @click.option("--filter-failing", is_flag=True, help="Only failures and errors.")
    @click.option("--filter-errors-only", is_flag=True, help="Only errors.")
    @click.option("--filter-failing-only", is_flag=True, help="Only failed assertions.")
    @wraps(command)
    def selected(filter_failing: bool, filter_errors_only: bool, filter_failing_only: bool, **kwargs: Any) -> Any:
        if filter_failing or (filter_errors_only and filter_failing_only):
            return command(selection="failing", **kwargs)
        name = "errors-only" if filter_errors_only else "failing-only" if filter_failing_only else None
        return command(selection=name, **kwargs)

    return selected  # type: ignore[return-value]
