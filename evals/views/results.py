from collections import Counter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from conversations.pages import page
from conversations.paging import paginate, rows_on
from conversations.tally import Tally
from evals.filters import ResultFilter
from evals.models import Eval
from replaylog.core.text import one_line, storable

FIELDS = (
    "status",
    "first_status",
    "attempt_count",
    "test",
    "prompt",
    "description",
    "turns",
    "score",
    "reason",
    "conversation_id",
    "conversation__opening",
    "conversation__closing",
)
REASONS = 3


@require_safe
def eval_page(request: HttpRequest, name: str) -> HttpResponse:
    run = Eval.objects.complete().filter(name=name).first()
    if run is None:
        return page(request, "evals/missing.html", {"name": name, "evals": Eval.objects.complete()[:5]}, status=404)

    filters = ResultFilter(request.GET, run.results.complete())
    tally = filters.tally() if filters.narrowing else Tally(run.summary["latest"])
    positions = paginate(request, tally.count(filters.chosen.get("show", "")))
    labels = column_labels(run)
    rows = rows_on(positions, filters.qs, FIELDS)
    context = {
        "eval": run,
        "filters": filters,
        "tally": tally,
        "page": positions,
        "rows": [row | {"column": labels.get(row["prompt"], "")} for row in rows],
        "columns": column_summaries(run, labels),
        "providers": sorted({column.provider for column in run.column.values()} - {""}),
        "reasons": [(storable(entry["reason"]), entry["count"]) for entry in run.summary["reasons"][:REASONS]],
    }
    return page(request, "evals/results.html", context)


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
        labels[index] = one_line(label, 80) or f"Column {index}"
    return labels


def column_summaries(run: Eval, labels: dict[int, str]) -> list[dict[str, Any]]:
    return [
        {
            "index": index,
            "label": labels.get(int(index), f"Column {index}"),
            "latest": Tally(counts["latest"]),
            "first": Tally(counts["first"]),
        }
        for index, counts in sorted(run.summary["columns"].items(), key=lambda item: int(item[0]))
    ]
