"""Write to the terminal. Logs are untrusted, so their text always passes through `printable`."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from replaylog.core.text import one_line, printable

STILL_FAILING = 100
"""The exit code, as in promptfoo."""
COLOURS = {"pass": "green", "fail": "red", "error": "yellow"}


def styled(text: str, **style: Any) -> str:
    return click.style(printable(text), **style)


def status(word: str) -> str:
    return styled(word.upper().ljust(5), fg=COLOURS.get(word), bold=True)


def preview(text: str) -> str:
    return " → ".join(printable(one_line(side, 72)) for side in text.split(" → ", 1))


def note(text: str) -> None:
    """Say something that is not the command's output."""
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    click.echo(f"{styled('Warning:', fg='yellow')} {printable(text)}", err=True)


def command(*words: object) -> str:
    """Return a replaylog command that is safe to paste."""
    return styled(shlex.join(["replaylog", *map(str, words)]), dim=True)


def print_json(value: Any) -> None:
    """Print ASCII, which every code page carries whole. Iterators stream as arrays."""
    sys.stdout.writelines(_json(value))
    print(flush=True)


def _json(value: Any) -> Iterator[str]:
    if isinstance(value, Iterator):
        yield "["
        for index, item in enumerate(value):
            yield ",\n" * bool(index) + json.dumps(item)
        yield "]"
    elif isinstance(value, dict):
        yield "{"
        for index, (key, item) in enumerate(value.items()):
            yield f"{', ' * bool(index)}{json.dumps(key)}: "
            yield from _json(item)
        yield "}"
    else:
        yield json.dumps(value)


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print columns, with numbers to the right. Nothing is cut, so ids can be copied."""
    lines = [
        list(heads),
        *([f"{cell:,}" if type(cell) is int else printable(str(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    align = [str.rjust if type(cell) is int else str.ljust for cell in (rows[0] if rows else heads)]
    for number, line in enumerate(lines):
        text = "  ".join(pad(cell, width) for pad, cell, width in zip(align, line, widths, strict=True)).rstrip()
        click.echo(text if number else click.style(text, bold=True))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Give a function that takes the work done and its total. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
