"""The full-text index. It knows only passage ids and normalised words."""

from collections.abc import Iterable, Sequence

from django.db import connection

from conversations import bulk
from conversations.fields import pack, unpack
from conversations.models import Passage
from conversations.search import passages
from replaylog.core.exactjson import loads

TABLE = "conversations_index"


def create() -> None:
    # Our normaliser has done the tokeniser's work, so the plainest one serves. The words are kept in Passage.
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE VIRTUAL TABLE {TABLE} USING fts5(words, content='', tokenize='ascii')")
        cursor.execute(f"INSERT INTO {TABLE} ({TABLE}, rank) VALUES ('automerge', 16), ('hashsize', 16000000)")


def add(drafts: Iterable[tuple[int, passages.Draft]]) -> None:
    # In rising order, or FTS5 writes a segment for each.
    rows = sorted((passages.key(owner, role, first_turn), words) for owner, (role, first_turn, words) in drafts)
    packed = pack([words for _, words in rows])
    bulk.insert(Passage, "id words", [(key, words) for (key, _), words in zip(rows, packed, strict=True)])
    bulk.insert_values(TABLE, ["rowid", "words"], rows)


def remove(owners: Iterable[int]) -> None:
    for owner in sorted(owners):
        stored = Passage.objects.filter(pk__range=passages.keys_between(owner, owner))
        rows = [("delete", key, unpack(words)) for key, words in stored.order_by("pk").values_list("pk", "words")]
        bulk.insert_values(TABLE, [TABLE, "rowid", "words"], rows)
        stored.delete()


def words_of(keys: Iterable[int]) -> dict[int, bytes]:
    return {key: unpack(words) for key, words in Passage.objects.filter(pk__among=keys).values_list("pk", "words")}


def find(term: bytes) -> list[int]:
    """Return the ids of the passages that hold a term."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT json_group_array(rowid) FROM {TABLE} WHERE {TABLE} MATCH %s", [_any_of([term])])
        return loads(cursor.fetchone()[0])


def weigh(terms: Sequence[bytes], keys: Sequence[int]) -> dict[int, float]:
    """Return how well each of these passages answers the terms: higher is better."""
    with connection.cursor() as cursor:
        # The plus keeps the id list away from FTS5, which would run the whole query again for each id.
        cursor.execute(
            f"SELECT rowid, -bm25({TABLE}) FROM {TABLE} WHERE {TABLE} MATCH %s AND rowid BETWEEN %s AND %s"
            " AND +rowid IN (SELECT value FROM json_each(%s))",
            [_any_of(terms), min(keys), max(keys), str(list(keys))],
        )
        return dict(cursor.fetchall())


def _any_of(terms: Sequence[bytes]) -> str:
    """Normalised terms hold no quotes, so nothing in them is syntax."""
    return " OR ".join(f'"{term.decode()}"' for term in terms)
