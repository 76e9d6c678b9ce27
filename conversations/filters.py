"""The filters that every list shares. A list's state is its query string."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Count, F, QuerySet
from django.utils.http import urlencode
from django_filters import CharFilter, ChoiceFilter, DateFilter, Filter, FilterSet

from conversations.models import Conversation
from conversations.notes import noted
from conversations.search import Matches, search
from conversations.tally import Tally
from conversations.tools import with_call
from replaylog.core.errors import ReplaylogError
from replaylog.core.records import SELECTIONS

NO_TERMS = "Search looks for letters and digits, and this query has none."


def search_words(query: str, roles: Sequence[str] = (), within: QuerySet[Conversation] | None = None) -> Matches:
    """Search, but refuse a query with nothing to look for."""
    matches = search(query, roles=roles, within=within)
    if not matches.terms:
        raise ReplaylogError(NO_TERMS)
    return matches


class SearchField(forms.Field):
    """Turns a query into the ids of the conversations that match it."""

    def to_python(self, value: str | None) -> set[int] | None:
        if not value or value.isspace():
            return None
        try:
            return search_words(value).ids
        except ReplaylogError as error:
            raise forms.ValidationError(str(error)) from error


class SearchFilter(Filter):  # type: ignore[misc]
    field_class = SearchField


class NameFilter(CharFilter):  # type: ignore[misc]
    def filter(self, rows: QuerySet[Any], value: str) -> QuerySet[Any]:
        # The second condition is that of the column's partial index, which SQLite would not otherwise use.
        return rows.filter(**{self.field_name: value, f"{self.field_name}__gt": ""}) if value else rows


class DayFilter(DateFilter):  # type: ignore[misc]
    """Compares with the start or the end of a day in UTC, so that both days of a range count whole."""

    def filter(self, rows: QuerySet[Any], value: date | None) -> QuerySet[Any]:
        edge = time.max if self.lookup_expr == "lte" else time.min
        return super().filter(rows, value and datetime.combine(value, edge, UTC))


class SortFilter(ChoiceFilter):  # type: ignore[misc]
    """Sorts by `name` or `-name`. Ties keep the order they had, so pages never overlap."""

    def __init__(self, **fields: str) -> None:
        super().__init__(label="Sort", choices=[(sign + name, name) for name in fields for sign in ("", "-")])
        self.fields = fields

    def filter(self, rows: QuerySet[Any], value: str) -> QuerySet[Any]:
        if not value:
            return rows
        field = F(self.fields[value.removeprefix("-")])
        direction = field.desc if value.startswith("-") else field.asc
        return rows.order_by(direction(nulls_last=True), *rows.query.order_by)


class ListFilter(FilterSet):  # type: ignore[misc]
    """For rows that have a status. A value that is not valid is left out, and named in `problems`."""

    order: tuple[str, ...]
    conversation_key = "pk"
    conversation_field = "pk"

    show = ChoiceFilter(label="Show", choices=[(name, name) for name in SELECTIONS], method="select")
    tag = CharFilter(label="Tag", method="by_tag")
    notes = ChoiceFilter(label="Notes", choices=[("yes", "yes"), ("no", "no")], method="by_notes")
    tool = CharFilter(label="Called this tool", method="by_call", strip=False)
    tool_error = ChoiceFilter(label="Had a tool error", choices=[("1", "yes")], method="by_call")
    error = CharFilter(label="Tool error", method="by_call", strip=False)

    def select(self, rows: Any, _: str, name: str) -> Any:
        return rows.selection(name)

    def by_call(self, rows: Any, name: str, _: str) -> Any:
        """The three describe one call, so the first of them that is in force applies them all."""
        values = {one: self.chosen.get(one, "") for one in ("tool", "tool_error", "error")}
        if name != next(one for one in values if values[one]):
            return rows
        return with_call(rows, self.conversation_field, values["tool"], bool(values["tool_error"]), values["error"])

    def by_tag(self, rows: QuerySet[Any], _: str, tag: str) -> QuerySet[Any]:
        return rows.filter(**{f"{self.conversation_key}__among": noted(tag)})

    def by_notes(self, rows: QuerySet[Any], _: str, wanted: str) -> QuerySet[Any]:
        keep = rows.filter if wanted == "yes" else rows.exclude
        return keep(**{f"{self.conversation_key}__among": noted()})

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.order_by(*self.order))

    @cached_property
    def chosen(self) -> dict[str, str]:
        """The parameters that are in force."""
        return {name: self.data[name] for name in self.filters if self.data.get(name) and name not in self.errors}

    @property
    def query(self) -> str:
        return urlencode(self.chosen)

    @property
    def narrowing(self) -> set[str]:
        """The filters in force, apart from the selection."""
        return self.chosen.keys() - {"show", "sort"}

    @property
    def problems(self) -> list[str]:
        return [f"The filter “{name}” was left out. {errors[0]}" for name, errors in self.errors.items()]

    def tally(self) -> Tally:
        """Count by status the rows that the other filters leave."""
        rows = self.queryset
        for name in self.narrowing:
            rows = self.filters[name].filter(rows, self.form.cleaned_data[name])
        return Tally(dict(rows.order_by().values_list("status").annotate(count=Count("*"))))


class ConversationFilter(ListFilter):
    order = ("-updated_at", "id")

    text = SearchFilter(label="Text", field_name="pk", lookup_expr="among")
    agent = NameFilter(label="Agent")
    user = NameFilter(label="User")
    since = DayFilter(label="From", field_name="updated_at", lookup_expr="gte")
    until = DayFilter(label="To", field_name="updated_at", lookup_expr="lte")
    sort = SortFilter(status="status", label="label", turns="turns", calls="tool_calls", updated="updated_at")
