"""Remove conversations, with their part of the index and whatever only they used."""

from collections.abc import Sequence

from django.db import transaction

from conversations import notes
from conversations.models import Conversation, Message, Note, SharedValue
from conversations.search import index


def delete_conversations(ids: Sequence[int]) -> None:
    """Delete them in the caller's transaction."""
    notes.delete(Note.objects.filter(conversation__among=ids))
    index.remove(ids)
    Conversation.objects.filter(pk__among=ids).only("pk").delete()


@transaction.atomic
def delete_unused_values() -> None:
    unused = SharedValue.objects.all()
    for model, field in ((Message, "shared"), (Conversation, "system"), (Conversation, "tools")):
        unused = unused.exclude(pk__in=model.objects.filter(**{f"{field}__isnull": False}).values(field))
    ids = list(unused.values_list("pk", flat=True))
    index.remove([-pk for pk in ids])
    SharedValue.objects.filter(pk__among=ids).delete()
