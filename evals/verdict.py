"""What the viewer says about a conversation that was graded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import QueryDict

from conversations.position import Position, locate
from evals.filters import ResultFilter
from evals.models import Attempt, Result
from replaylog.core.exactjson import as_list
from replaylog.core.text import counted

CHIPS = 12


@dataclass
class Verdict:
    attempt: Attempt
    query: QueryDict

    @property
    def result(self) -> Result:
        return self.attempt.result

    @cached_property
    def position(self) -> Position:
        run = self.result.eval
        filters = ResultFilter(self.query, queryset=run.results.complete())
        return locate(self.result.conversation_id, filters, "conversation_id", run.get_absolute_url())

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
