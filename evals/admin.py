from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from conversations.admin import RecordAdmin, SearchableAdmin
from conversations.tally import Tally
from evals.models import Eval, Result
from replaylog.core.records import SELECTIONS
from replaylog.core.text import one_line, storable

RECENT_EVALS = 15


@admin.register(Eval)
class EvalAdmin(RecordAdmin):
    list_display = ["name", "description", "started_at", "outcomes", "viewer"]
    list_filter = ["format", "unfinished", "started_at"]
    search_fields = ["name", "description"]
    fields = ["name", "description", "format", "started_at", "imported_at", "unfinished", "outcomes"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Eval]:
        return Eval.objects.complete()

    @admin.display(description="Results")
    def outcomes(self, run: Eval) -> str:
        return str(Tally(run.summary["latest"]))


class SelectionFilter(admin.SimpleListFilter):
    title = "selection"
    parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in SELECTIONS]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.selection(self.value()) if self.value() in SELECTIONS else queryset


class RecentEvalFilter(admin.SimpleListFilter):
    """Offers the latest evals, since there may be thousands, and takes any."""

    title = "eval"
    parameter_name = "run"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(name, name) for name in Eval.objects.complete().values_list("name", flat=True)[:RECENT_EVALS]]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(eval__name=self.value()) if self.value() else queryset


@admin.register(Result)
class ResultAdmin(SearchableAdmin):
    conversation_key = "conversation_id"
    list_display = ["reference", "status", "description", "provider", "turns", "score", "viewer", "short_reason"]
    list_filter = [SelectionFilter, "first_status", RecentEvalFilter]
    ordering = ["-eval_id", "test", "prompt"]
    fields = [
        ("eval", "test", "prompt"),
        "description",
        "provider",
        ("status", "first_status", "attempt_count"),
        "reason",
        ("score", "turns", "latency_ms", "cost", "tokens"),
        "conversation",
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Result]:
        return Result.objects.complete().prefetch_related("eval")

    def reference(self, result: Result) -> str:
        return result.ref

    def provider(self, result: Result) -> str:
        return storable(result.column.provider)

    @admin.display(description="Reason", ordering="reason")
    def short_reason(self, result: Result) -> str:
        return one_line(result.reason, 140)
