"""The full-text index. It knows only passage ids and normalised words."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from django.db.models import Q

from conversations import bulk
from conversations.fields import packing, unpack
from conversations.models import Passage
from conversations.search import passages
from conversations.search.backends import backend

OWNERS_AT_ONCE = 100


def create() -> None:
    backend().create()


def add(drafts: Iterable[tuple[int, passages.Draft]]) -> None:
    # In rising order, or FTS5 writes a segment for each.
    rows = sorted((passages.key(owner, role, first_turn), words) for owner, (role, first_turn, words) in drafts)
    if rows:
        with packing([words for _, words in rows]) as packed:
            backend().add(rows)
            bulk.insert(Passage, "id words", [(key, words) for (key, _), words in zip(rows, packed(), strict=True)])


def remove(owners: Iterable[int]) -> None:
    owners = sorted(owners)
    for start in range(0, len(owners), OWNERS_AT_ONCE):
        ranges = (Q(pk__range=passages.keys_between(one, one)) for one in owners[start : start + OWNERS_AT_ONCE])
        stored = Passage.objects.filter(reduce(or_, ranges))
        rows = sorted((key, unpack(words)) for key, words in stored.values_list("pk", "words"))
        backend().remove(rows)
        Passage.objects.filter(pk__among=[key for key, _ in rows]).delete()


def words_of(keys: Iterable[int]) -> dict[int, bytes]:
    return {key: unpack(words) for key, words in Passage.objects.filter(pk__among=keys).values_list("pk", "words")}


def find(term: bytes) -> list[int]:
    return backend().find(term)


def weigh(terms: Sequence[bytes], keys: Sequence[int]) -> dict[int, float]:
    return backend().weigh(terms, keys)
