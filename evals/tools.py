"""An eval's tool calls. They are counted as attempts are published, since an eval may have millions."""

from django.db.models import Max, Min, Sum

from conversations import bulk
from conversations.models import Call, CallQuerySet, Conversation
from conversations.tools import Tool, grouped, tools_of
from evals.models import CallCount, Eval, ResultQuerySet


def count_calls(eval: Eval, results: ResultQuerySet, sign: int) -> None:
    """Add the calls of these results' latest attempts to the eval's counts, or with -1 take them away."""
    groups = grouped(Call.objects.filter(conversation__in=results.values("conversation")))
    rows = [(eval.pk, name, pattern, sign * count, *texts) for name, pattern, count, *texts in groups]
    bulk.insert(CallCount, "eval name pattern change lowest highest", rows)


def tools_used(eval: Eval | None) -> list[Tool]:
    """In the latest attempts of an eval, or in every listed conversation."""
    if eval is None:
        return tools_of(grouped(Call.objects.filter(conversation__state=Conversation.State.LISTED)))
    groups = eval.call_counts.values_list("name", "pattern")
    return tools_of(groups.annotate(count=Sum("change"), low=Min("lowest"), high=Max("highest")).filter(count__gt=0))


def calls_in(eval: Eval) -> CallQuerySet:
    result = "conversation__result__"
    return Call.objects.filter(conversation__result__eval=eval).order_by(f"{result}test", f"{result}prompt", "pk")
