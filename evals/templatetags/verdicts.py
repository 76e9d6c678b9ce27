"""Fills the slots of a conversation's page, so that `conversations` need not know about grading."""

from decimal import Decimal

from django import template
from django.http import QueryDict

from conversations.models import Conversation
from evals.models import Attempt
from evals.verdict import Verdict

register = template.Library()


@register.simple_tag
def verdict_of(conversation: Conversation, query: QueryDict) -> Verdict | None:
    attempt = Attempt.objects.complete().select_related("result__eval").filter(conversation=conversation).first()
    return Verdict(attempt, query) if attempt else None


@register.filter
def dollars(cost: float) -> str:
    """Cents, or three significant digits of a smaller cost."""
    return f"${cost:,.2f}" if cost >= 0.1 else f"${Decimal(f'{cost:.3g}'):f}"
