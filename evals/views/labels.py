"""How pages name an eval's columns, selections and counts."""

from collections import Counter

from conversations.tally import Tally
from evals.models import Eval
from replaylog.core.text import counted, one_line

NOUNS = {
    "errors-only": "error",
    "failing-only": "failure",
    "failing": "failing result",
    "passing": "passing result",
    "unscored": "unscored result",
}


def scope_label(count: int, selection: str) -> str:
    return counted(count, NOUNS.get(selection, "result"))


def tallies(run: Eval) -> dict[str, Tally]:
    return {attempt: Tally(run.summary[attempt]) for attempt in ("first", "latest")}


def column_labels(run: Eval) -> dict[int, str]:
    """Name each column by as little as tells it from the others."""
    providers = Counter(column.provider for column in run.column.values())
    labels = {}
    for index, column in run.column.items():
        if providers[column.provider] == 1:
            label = column.provider
        elif len(providers) == 1:
            label = f"{index} · {column.prompt}"
        else:
            label = f"{index} · {column.provider} · {column.prompt}"
        labels[index] = one_line(label, 80) or (f"Column {index}" if len(run.column) > 1 else "All tests")
    return labels
