"""Which conversations match a query, and in what order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from django.db.models import QuerySet

from conversations.bulk import fetch_ids
from conversations.models import Conversation, Message, Note
from conversations.search import index, passages
from conversations.search.hits import Hit, locate
from conversations.search.passages import DEFAULT_ROLES, OWNER_SHIFT, ROLES
from replaylog.core.errors import ReplaylogError
from replaylog.core.words import parse_query

RANKED = 500
"""Of more matches than this, the newest are ranked and the rest follow by age. So a common word stays quick."""


def search(query: str, *, roles: Sequence[str] = (), within: QuerySet[Conversation] | None = None) -> "Matches":
    """Find the listed conversations that hold every term of the query, in the given roles."""
    if unknown := [role for role in roles if role not in ROLES]:
        raise ReplaylogError(f"There is no role {unknown[0]!r} to search in. The roles are {', '.join(ROLES)}.")
    return Matches(query, tuple(roles), within)


class Matches:
    def __init__(self, query: str, roles: tuple[str, ...], within: QuerySet[Conversation] | None) -> None:
        self.query, self.chosen_roles, self.roles, self.within = query, roles, roles or DEFAULT_ROLES, within
        self.terms = parse_query(query)
        self._terms = [_Term(term) for term in self.terms]

    @cached_property
    def ids(self) -> set[int]:
        return self._matching(self.roles)

    @property
    def total(self) -> int:
        return len(self.ids)

    def role_counts(self) -> dict[str, int]:
        """How many conversations a search of each role alone would find."""
        return {role: len(self._matching([role])) for role in ROLES}

    def hits(self, offset: int = 0, limit: int | None = None) -> list[Hit]:
        """Return a stretch of the ranked hits, one for each conversation."""
        newest = sorted(self.ids, reverse=True)
        weights = self._weights(newest[:RANKED]) if offset < RANKED else {}
        ranked = sorted(newest[:RANKED], key=lambda pk: -sum(weights.get(pk, {}).values())) + newest[RANKED:]
        ids = ranked[offset : None if limit is None else offset + limit]
        conversations = {one.pk: one for one in Conversation.objects.filter(pk__among=ids)}
        return self._hits([conversations[pk] for pk in ids if pk in conversations], weights)

    def hits_for(self, conversations: Iterable[Conversation]) -> list[Hit]:
        """Return the hits in those of these conversations that match."""
        return self._hits([one for one in conversations if one.pk in self.ids], {})

    def _hits(self, conversations: list[Conversation], weights: dict[int, dict[int, float]]) -> list[Hit]:
        weights = weights | self._weights([one.pk for one in conversations if one.pk not in weights])
        best = [(one, weights[one.pk]) for one in conversations if weights.get(one.pk)]
        return locate(best, self.terms, self.query, self.chosen_roles)

    def _matching(self, roles: Sequence[str]) -> set[int]:
        found: set[int] | None = None
        for term in self._terms:
            here: set[int] = set().union(*map(term.conversations, roles))
            found = here if found is None else found & here
            if not found:
                break
        if not found:
            return set()
        return found - self._hidden if self.within is None else (found & self._allowed) - self._hidden

    @cached_property
    def _hidden(self) -> set[int]:
        states = [state for state in Conversation.State if state != Conversation.State.LISTED]
        return fetch_ids(Conversation.objects.filter(state__in=states).values("pk"))

    @cached_property
    def _allowed(self) -> set[int]:
        return fetch_ids(self.within.order_by().values("pk")) if self.within is not None else set()

    def _weights(self, ids: Sequence[int]) -> dict[int, dict[int, float]]:
        """Return the weight of each matching passage of these conversations."""
        if not ids:
            return {}
        wanted = set(ids)
        owners: defaultdict[int, list[int]] = defaultdict(list)
        for term in self._terms:
            for role in self.roles:
                if role == "system":
                    for key, conversation in term.prompts_of(ids):
                        owners[key].append(conversation)
                elif role == "note":
                    for key, conversation in term.notes.items():
                        if conversation in wanted:
                            owners[key].append(conversation)
                else:
                    for key in term.keys[role]:
                        if key >> OWNER_SHIFT in wanted:
                            owners[key].append(key >> OWNER_SHIFT)
        weights: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for key, weight in index.weigh(self.terms, list(owners)).items() if owners else ():
            for conversation in owners[key]:
                # A conversation is listed once for each term in the passage, and terms that stand together count more.
                weights[conversation][key] = weights[conversation].get(key, 0) + weight
        return dict(weights)


class _Term:
    """Where one term occurs."""

    def __init__(self, term: bytes) -> None:
        self.term = term
        self._conversations: dict[str, set[int]] = {}

    @cached_property
    def keys(self) -> dict[str, list[int]]:
        by_role: list[list[int]] = [[] for _ in ROLES]
        mask = (1 << passages.ROLE_BITS) - 1
        for key in index.find(self.term):
            by_role[key & mask].append(key)
        return dict(zip(ROLES, by_role, strict=True))

    @cached_property
    def notes(self) -> dict[int, int]:
        """For each matching note's passage, the conversation that it is found under."""
        keys = {passages.note_of(key): key for key in self.keys["note"]}
        homes = Note.objects.filter(pk__among=keys).listed_under() if keys else {}
        return {keys[note]: conversation for note, conversation in homes.items()}

    def conversations(self, role: str) -> set[int]:
        if role == "note":
            return set(self.notes.values())
        if role not in self._conversations:
            owners = {key >> OWNER_SHIFT for key in self.keys[role]}
            if role == "system" and owners:
                prompts = [-owner for owner in owners]
                owners = fetch_ids(Message.objects.filter(shared__among=prompts).values("conversation"))
                owners |= fetch_ids(Conversation.objects.filter(system__among=prompts).values("pk"))
            self._conversations[role] = owners
        return self._conversations[role]

    def prompts_of(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        """Return each matching system prompt's passage with each of these conversations that has it."""
        keys = {-(key >> OWNER_SHIFT): key for key in self.keys["system"]}
        inside = Message.objects.filter(conversation__among=ids, shared__isnull=False)
        apart = Conversation.objects.filter(pk__among=ids)
        uses = [*inside.values_list("shared", "conversation"), *apart.values_list("system", "pk")]
        return [(keys[prompt], conversation) for prompt, conversation in uses if prompt in keys]
