"""Full-text search over every conversation, for the pages, the admin, the command and the API."""

from conversations.search.hits import Hit
from conversations.search.matches import Matches, search
from conversations.search.passages import DEFAULT_ROLES, ROLES

__all__ = ["DEFAULT_ROLES", "ROLES", "Hit", "Matches", "search"]
