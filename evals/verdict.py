"""What the viewer says about a conversation that was graded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import QueryDict

from conversations.models import Conversation
from evals.filters import ResultFilter
from evals.models import Attempt, Result
from replaylog.core.exactjson import as_list
from replaylog.core.records import SELECTIONS
from replaylog.core.text import counted

CHIPS = 12
LIST_NAMES = {"errors-only": "errors", "failing-only": "failures"}


@dataclass
class Position:
    """Where a result stands in the list that the person came from."""

    number: int | None
    total: int
    name: str
    previous: str = ""
    next: str = ""


@dataclass
class Verdict:
    attempt: Attempt
    query: QueryDict

    @property
    def result(self) -> Result:
        return self.attempt.result

    @cached_property
    def list_query(self) -> str:
        """The list's filter and order, as the end of an address."""
        kept = QueryDict(mutable=True)
        for name in ResultFilter.base_filters:
            if self.query.get(name):
                kept.setlist(name, self.query.getlist(name))
        return f"?{kept.urlencode()}" if kept else ""

    @cached_property
    def position(self) -> Position:
        listed = ResultFilter(self.query, queryset=self.result.eval.results.complete()).qs
        ids = list(listed.values_list("conversation_id", flat=True))
        show = self.query.get("show", "")
        position = Position(None, len(ids), LIST_NAMES.get(show, show) if show in SELECTIONS else "")
        if self.result.conversation_id in ids:
            index = ids.index(self.result.conversation_id)
            position.number = index + 1
            position.previous = self._url(ids[index - 1]) if index else ""
            position.next = self._url(ids[index + 1]) if index + 1 < len(ids) else ""
        return position

    @cached_property
    def attempts(self) -> list[Attempt]:
        if self.result.attempt_count < 2:
            return []
        return list(self.result.attempts.complete().defer("detail").order_by("number"))

    @cached_property
    def trials(self) -> list[Result]:
        """The runs of the same test in the same column. Of very many, those nearest this one."""
        result = self.result
        if not result.case:
            return []
        same = result.eval.results.complete().exclude(case="").filter(case=result.case, prompt=result.prompt)
        trials = sorted(same.only("eval", "test", "status", "conversation"), key=lambda trial: trial.test)
        start = max(0, min(trials.index(result) - CHIPS // 2, len(trials) - CHIPS))
        return trials[start : start + CHIPS] if len(trials) > 1 else []

    @property
    def checks(self) -> list[Any]:
        """The assertions, failed ones first."""
        return sorted(as_list(self.attempt.detail.get("checks")), key=lambda check: check.get("passed") is not False)

    @property
    def summary(self) -> str:
        """What to say where there is no reason to give."""
        passed = sum(check.get("passed") is True for check in self.checks)
        return f"{passed} of {counted(len(self.checks), 'assertion')} passed" if self.checks else "No assertions"

    def _url(self, conversation_id: int) -> str:
        return Conversation(pk=conversation_id).get_absolute_url() + self.list_query
