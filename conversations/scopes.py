"""The groups of conversations that a search can keep to. Other apps add theirs, so this one need not know them."""

from collections.abc import Callable

from django.db.models import QuerySet

from conversations.models import Conversation

SCOPES: dict[str, Callable[[str], QuerySet[Conversation]]] = {}
"""For each kind of group, a function from a group's name to its conversations. It may raise NotFoundError."""
