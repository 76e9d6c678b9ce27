from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self
from uuid import uuid4

from django.db import models
from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone

from conversations.fields import ExactJSONField, PackedJSONField, PlainTextField
from replaylog.core import messages as core
from replaylog.core.exactjson import Json
from replaylog.core.parsing import parse
from replaylog.core.patterns import pattern
from replaylog.core.records import SELECTIONS, Notice, Status

STATUS_CHOICES = [(status.value, status.value) for status in Status]


class SharedValue(models.Model):
    """A system message or a set of tool schemas. They recur in every conversation, so each is stored once."""

    digest = models.CharField(max_length=32, unique=True)
    data = ExactJSONField()

    def __str__(self) -> str:
        return self.digest


class ConversationQuerySet(models.QuerySet["Conversation"]):
    def listed(self) -> Self:
        return self.filter(state=Conversation.State.LISTED)

    def readable(self) -> Self:
        return self.exclude(state=Conversation.State.PENDING)

    def selection(self, name: str | None) -> Self:
        return self.filter(status__in=SELECTIONS[name]) if name else self


class Conversation(models.Model):
    """Ordered messages, from an attempt, a live agent or a branch."""

    class Kind(models.TextChoices):
        ATTEMPT = "attempt"
        AGENT = "agent"
        STORED = "stored"  # An agent's, imported from its Redis or MongoDB store.
        BRANCH = "branch"

    class State(models.TextChoices):
        PENDING = "pending"  # Its import is not complete.
        LISTED = "listed"
        SUPERSEDED = "superseded"  # Still readable, but lists and search follow what replaced it.

    kind = models.CharField(max_length=10, choices=Kind)
    state = models.CharField(max_length=10, choices=State)
    status = models.CharField(max_length=10, choices=STATUS_CHOICES, default=Status.UNSCORED.value)
    notice = models.CharField(max_length=10, blank=True)
    turns = models.PositiveIntegerField(default=0)
    tool_calls = models.PositiveIntegerField(default=0)
    tool_errors = models.PositiveIntegerField(default=0)
    updated_at = models.DateTimeField()
    system = models.ForeignKey(SharedValue, models.DO_NOTHING, null=True, related_name="+", db_index=False)
    tools = models.ForeignKey(SharedValue, models.DO_NOTHING, null=True, related_name="+", db_index=False)
    ref = PlainTextField("reference")
    label = PlainTextField(blank=True)
    opening = PlainTextField("first user message", blank=True)
    closing = PlainTextField("last answer", blank=True)

    parent = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="children", help_text="What it forked from or replaced."
    )
    forked_at = models.PositiveIntegerField(null=True, help_text="A branch's first turn of its own.")

    name = PlainTextField(blank=True, help_text="The id that its agent knows it by.")
    agent = PlainTextField(blank=True)
    user = PlainTextField(blank=True)
    revision = models.PositiveIntegerField(default=0, help_text="Counts its saves.")
    provider_metadata = ExactJSONField(null=True, help_text="The agent's own state: opaque, and never masked.")

    objects = ConversationQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(name="conversation_ref", fields=["ref"]),
            models.Index(name="conversation_recent", fields=["state", "-updated_at", "id"]),
            models.Index(name="conversation_status", fields=["state", "status", "-updated_at", "id"]),
            models.Index(name="conversation_system", fields=["system"], condition=Q(system__isnull=False)),
            models.Index(name="conversation_tools", fields=["tools"], condition=Q(tools__isnull=False)),
            models.Index(name="conversation_name", fields=["name"], condition=Q(name__gt="")),
            models.Index(name="conversation_agent", fields=["agent", "state"], condition=Q(agent__gt="")),
            models.Index(name="conversation_user", fields=["user", "state"], condition=Q(user__gt="")),
        ]
        constraints = [
            models.UniqueConstraint(name="one_history", fields=["ref"], condition=Q(state="listed", name__gt="")),
        ]

    def __str__(self) -> str:
        return self.label or self.ref

    def get_absolute_url(self) -> str:
        # Spelled out, because reverse() would make every command load the whole site.
        return f"/conversations/{self.pk}/"

    @property
    def preview(self) -> str:
        return " → ".join(filter(None, (self.opening, self.closing)))

    @property
    def is_live(self) -> bool:
        return self.kind == self.Kind.AGENT and self.state == self.State.LISTED

    @property
    def successor(self) -> "Conversation | None":
        """The present history of an agent's conversation that has been replaced."""
        if self.name and self.state == self.State.SUPERSEDED:
            return Conversation.objects.listed().filter(ref=self.ref, kind=self.kind).first()
        return None

    @property
    def explanation(self) -> str:
        return Notice(self.notice).explanation

    @property
    def system_prompt(self) -> core.Message | None:
        """The system prompt that the source kept apart from its messages."""
        return parse(self.system.data) if self.system else None

    @property
    def system_content(self) -> Any:
        """That prompt in the source's own form."""
        return self.system.data["content"] if self.system else None

    @property
    def tool_schemas(self) -> Any:
        return self.tools.data if self.tools else None

    def source_messages(self) -> list[Json]:
        """All its messages as their source had them, without the cost of a model instance for each."""
        return [shared or own for shared, own in self.messages.order_by("turn").values_list("shared__data", "own")]

    def read(self, turns: range | None = None) -> Iterator["Message"]:
        """Stream the messages of some turns, or of all."""
        rows = self.messages.select_related("shared").order_by("turn")
        if turns is not None:
            rows = rows.filter(turn__gte=turns.start, turn__lt=turns.stop)
        return rows.iterator(chunk_size=200)


class Message(models.Model):
    """One turn, exactly as its source had it."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    turn = models.PositiveIntegerField()
    time = models.DateTimeField(null=True)
    shared = models.ForeignKey(SharedValue, models.DO_NOTHING, null=True, related_name="+", db_index=False)
    own = ExactJSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="message_turn", fields=["conversation", "turn"])]
        indexes = [
            models.Index(name="message_shared", fields=["shared", "conversation"], condition=Q(shared__isnull=False))
        ]

    def __str__(self) -> str:
        return f"Turn {self.turn}"

    @cached_property
    def parsed(self) -> core.Message:
        return parse(self.shared.data if self.shared else self.own)


class Branch(models.Model):
    """How a conversation of that kind came to be, and what it needs to go on."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True)
    key = models.CharField(max_length=32, unique=True, help_text="Of the request that made it, which may come twice.")
    source = PlainTextField(help_text="The original's reference, which outlives the original.")
    source_turn = models.PositiveIntegerField(help_text="The turn that was resumed from.")
    model = PlainTextField(help_text="The one that answers next.")
    edited_system = models.BooleanField(default=False)
    inferred_tools = models.BooleanField(default=False)
    origins = ExactJSONField(default=dict, help_text="By turn: the model that wrote it, or where else it came from.")
    queued = ExactJSONField(default=list, help_text="The original's user messages that are still to be played.")
    omitted = PlainTextField(blank=True, help_text="What the last request could not carry.")
    problem = PlainTextField(blank=True, help_text="Why it stopped short.")

    class Meta:
        verbose_name_plural = "branches"

    def __str__(self) -> str:
        return self.conversation.ref


class NoteQuerySet(models.QuerySet["Note"]):
    def around(self, conversations: ConversationQuerySet) -> Self:
        """Keep those on any attempt or history with the reference of one of these conversations."""
        return self.filter(conversation__ref__in=conversations.values("ref"))

    def listed_under(self) -> dict[int, int]:
        """For each note, the conversation that lists and search show for it: its own, or what replaced that."""
        same = Conversation.objects.filter(ref=OuterRef("conversation__ref"), kind=OuterRef("conversation__kind"))
        # Asked for by its state, SQLite would go through that index, and not the reference's.
        present = same.exclude(state__in=[Conversation.State.PENDING, Conversation.State.SUPERSEDED]).order_by("-pk")
        pairs = self.order_by().values_list("pk", Subquery(present.values("pk")[:1]))
        return {note: conversation for note, conversation in pairs if conversation}


class Note(models.Model):
    """What a person wrote about a conversation or one of its turns: some text, some tags, or both.

    It stays on the attempt or history that it is about. The others share that one's reference, and show it too.
    """

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="notes", db_index=False)
    turn = models.PositiveIntegerField(null=True, help_text="Empty if it is about the whole conversation.")
    uid = models.UUIDField(default=uuid4, help_text="The same in every export, and in a form that is sent twice.")
    text = PlainTextField(blank=True)
    author = PlainTextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    edited_at = models.DateTimeField(null=True)

    objects = NoteQuerySet.as_manager()

    class Meta:
        ordering = ["created_at", "id"]
        constraints = [models.UniqueConstraint(name="note_once", fields=["conversation", "uid"])]

    def __str__(self) -> str:
        return f"Note {self.pk}"

    def get_absolute_url(self) -> str:
        page = Conversation(pk=self.conversation_id).get_absolute_url()
        return f"{page}?turn={self.turn}" if self.turn else page

    @property
    def tag_names(self) -> list[str]:
        return [tag.name for tag in self.tags.all()]

    @property
    def words(self) -> str:
        return " #".join([self.text, *self.tag_names]).strip()


class Tag(models.Model):
    note = models.ForeignKey(Note, models.CASCADE, related_name="tags")
    name = PlainTextField(db_index=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    """An append that was stored under an idempotency key, and so is safe to send again."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="deliveries", db_index=False)
    key = PlainTextField()
    digest = models.CharField(max_length=32, help_text="Of its messages.")

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [models.UniqueConstraint(name="delivery_key", fields=["conversation", "key"])]

    def __str__(self) -> str:
        return self.key


class CallQuerySet(models.QuerySet["Call"]):
    def failed(self, like: str = "") -> Self:
        """Keep those with an error, or with one that differs from `like` only in ids and numbers."""
        return self.filter(pattern__gt="", **({"pattern": pattern(like)} if like else {}))


class Call(models.Model):
    """One tool call, so that calls can be counted and found without reading messages."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="calls", db_index=False)
    turn = models.PositiveIntegerField()
    name = PlainTextField()
    error = PlainTextField(blank=True)
    pattern = PlainTextField(blank=True, help_text="Its error without ids and numbers.")

    objects = CallQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(name="call_tool", fields=["conversation", "name"]),
            models.Index(name="call_failed", fields=["conversation", "pattern", "name"], condition=Q(pattern__gt="")),
        ]

    def __str__(self) -> str:
        return self.name


class Record(models.Model):
    """What a conversation was read from, with its secrets masked."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True)
    about = PlainTextField(blank=True, help_text="The test's description, its graders' reasons and its error.")
    source = PackedJSONField()

    def __str__(self) -> str:
        return f"Record {self.pk}"


class Blob(models.Model):
    """Media that a message names by its SHA-256, as in promptfoo://blob/<digest>."""

    digest = models.CharField(max_length=64, primary_key=True)
    data = models.BinaryField()

    def __str__(self) -> str:
        return self.digest


class Passage(models.Model):
    """The searchable words of one role over a few turns. `conversations.search.passages` explains the id."""

    id = models.BigIntegerField(primary_key=True)
    words = models.BinaryField()

    def __str__(self) -> str:
        return f"Passage {self.pk}"
