from functools import cached_property
from typing import Self
from urllib.parse import quote
from uuid import uuid4

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from conversations.fields import ExactJSONField, PackedJSONField, PlainTextField
from conversations.models import STATUS_CHOICES, Blob, Conversation, ConversationQuerySet
from replaylog.core.exactjson import Json
from replaylog.core.records import SELECTIONS, Column


class EvalQuerySet(models.QuerySet["Eval"]):
    def complete(self) -> Self:
        return self.filter(imported_at__isnull=False)


class Eval(models.Model):
    """One run, under its source's id."""

    name = PlainTextField("id", unique=True)
    named_by_source = models.BooleanField(default=True, help_text="False if the source had no id, so we made one.")
    format = models.CharField(max_length=30)
    description = PlainTextField(blank=True)
    started_at = models.DateTimeField(db_index=True)
    imported_at = models.DateTimeField(null=True, help_text="Empty until its first import is complete.")
    unfinished = models.BooleanField(default=False)
    running_until = models.DateTimeField(null=True, help_text="Without a new row by then, it counts as stopped.")
    columns = ExactJSONField(default=dict, help_text="Each column's provider and prompt, by its index.")
    summary = ExactJSONField(default=dict, help_text="Counted from the results whenever they change.")
    runner = ExactJSONField(null=True, help_text="What retries its tests. Only the operator's commands set it.")
    blobs = models.ManyToManyField(Blob, editable=False)

    objects = EvalQuerySet.as_manager()

    class Meta:
        ordering = ["-started_at", "-id"]
        indexes = [  # Each import looks for both kinds, and there may be thousands of evals.
            models.Index(name="eval_pending", fields=["id"], condition=Q(imported_at=None)),
            models.Index(name="eval_unnamed", fields=["id"], condition=Q(named_by_source=False)),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/evals/{quote(self.name, safe=':')}/"

    @property
    def in_progress(self) -> bool:
        return self.running_until is not None and timezone.now() < self.running_until

    @property
    def incompleteness(self) -> str:
        return "in progress" if self.in_progress else "unfinished" if self.unfinished else ""

    def ref_of(self, test: int, prompt: int) -> str:
        return f"{self.name}:{test}:{prompt}"

    def conversations(self) -> ConversationQuerySet:
        """The conversation of each result's latest attempt."""
        return Conversation.objects.filter(result__eval=self)

    @cached_property
    def header(self) -> Json:
        """What its sources have beside the rows. JSON Lines have nothing."""
        return next((origin.header for origin in self.origins.order_by("-pk") if origin.header), {})

    @cached_property
    def column(self) -> dict[int, Column]:
        return {int(index): Column(**fields) for index, fields in self.columns.items()}


class Origin(models.Model):
    """A source that an eval was read from, as it stood then."""

    eval = models.ForeignKey(Eval, models.CASCADE, related_name="origins")
    path = PlainTextField(db_index=True)
    stamp = PlainTextField(help_text="While the source gives the same stamp, it need not be read again.")
    header = PackedJSONField(help_text="All that the source has beside its rows, with its secrets masked.")
    partial = models.BooleanField(default=False, help_text="The source holds something that was deleted here.")

    def __str__(self) -> str:
        return self.path


class Tombstone(models.Model):
    """A hash by which something deleted is known again in a followed source. `evals.tombstones` makes them."""

    mark = models.BigIntegerField(db_index=True)
    eval = models.BigIntegerField(null=True, db_index=True, help_text="The number that its eval has or had.")
    result = models.BigIntegerField(null=True, db_index=True, help_text="Empty if it is about a whole run.")

    def __str__(self) -> str:
        return f"Tombstone {self.pk}"


class Erasure(models.Model):
    """Stands from when a delete hides something until its text has left the database's files."""

    def __str__(self) -> str:
        return f"Erasure {self.pk}"


class Outcome(models.Model):
    """The figures of one attempt. A result repeats those of its latest, so that lists need no join."""

    status = models.CharField(max_length=10, choices=STATUS_CHOICES)
    score = models.FloatField(null=True)
    turns = models.PositiveIntegerField(default=0)
    latency_ms = models.FloatField(null=True)
    cost = models.FloatField(null=True)
    tokens = models.BigIntegerField(null=True)
    reason = PlainTextField(blank=True)
    pattern = PlainTextField(blank=True, editable=False, help_text="Its reason without ids and numbers.")

    class Meta:
        abstract = True


class ResultQuerySet(models.QuerySet["Result"]):
    def complete(self) -> Self:
        """Leave out the results of an import that is under way, which have no status yet."""
        return self.exclude(status="")

    def selection(self, name: str | None) -> Self:
        """Keep one of promptfoo's selections: failing, errors-only or failing-only. Also passing and unscored."""
        return self.filter(status__in=SELECTIONS[name]) if name else self.complete()


class Result(Outcome):
    """One cell of an eval: a test in a provider and prompt column."""

    eval = models.ForeignKey(Eval, models.CASCADE, related_name="results", db_index=False)
    test = models.PositiveIntegerField()
    prompt = models.PositiveIntegerField("column")
    conversation = models.OneToOneField(Conversation, models.DO_NOTHING, null=True, help_text="Its latest attempt's.")
    first_status = models.CharField(max_length=10, choices=STATUS_CHOICES)
    attempt_count = models.PositiveIntegerField("attempts", default=0)
    key = PlainTextField(blank=True, help_text="The source's own name for it, in formats that have no test numbers.")
    case = PlainTextField(blank=True, help_text="Equal for repeated trials of one test.")
    description = PlainTextField(blank=True)

    objects = ResultQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(name="result_cell", fields=["eval", "test", "prompt"])]
        indexes = [
            # The last fields of each let the charts and the list of tests read the index alone.
            models.Index(name="result_status", fields=["eval", "status", "test", "prompt", "turns", "cost"]),
            models.Index(name="result_trials", fields=["eval", "case", "prompt", "status", "test"]),
        ]

    def __str__(self) -> str:
        return self.ref

    def get_absolute_url(self) -> str:
        return Conversation(pk=self.conversation_id).get_absolute_url()

    @property
    def ref(self) -> str:
        return self.eval.ref_of(self.test, self.prompt)

    @property
    def column(self) -> Column:
        return self.eval.column.get(self.prompt, Column())


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def complete(self) -> Self:
        return self.filter(number__gt=0)


class Attempt(Outcome):
    """One outcome of a result. The import is the first, and each retry adds one."""

    result = models.ForeignKey(Result, models.CASCADE, related_name="attempts")
    conversation = models.OneToOneField(Conversation, models.DO_NOTHING)
    number = models.PositiveIntegerField(help_text="From 1 in the order they ran; 0 while its import is under way.")
    ran_at = models.DateTimeField()
    row_id = PlainTextField(blank=True, help_text="The source's own id for the row.")
    digest = models.BigIntegerField(db_index=True, help_text="Of the cell and its outcome.")
    detail = ExactJSONField(help_text="Its checks, error, vars, metadata, tokens and the test's definition.")

    objects = AttemptQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(name="attempt_pending", fields=["result"], condition=Q(number=0))]

    def __str__(self) -> str:
        return f"{self.result}@{self.number}"

    def get_absolute_url(self) -> str:
        return Conversation(pk=self.conversation_id).get_absolute_url()


class CallCount(models.Model):
    """A change in how many of an eval's calls to one tool worked, or failed in one way. The changes add up."""

    eval = models.ForeignKey(Eval, models.CASCADE, related_name="call_counts")
    name = PlainTextField()
    pattern = PlainTextField(blank=True, help_text="Of their errors. Empty for calls that worked.")
    change = models.IntegerField()
    lowest = PlainTextField(blank=True, help_text="The first of their errors, when sorted.")
    highest = PlainTextField(blank=True, help_text="The last.")

    def __str__(self) -> str:
        return f"{self.name}: {self.change:+}"


class Retry(models.Model):
    """One request to run some results again. Its cells say what is done and what is left."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        CANCELLED = "cancelled"
        FAILED = "failed"

    ACTIVE = (State.QUEUED, State.RUNNING)

    eval = models.ForeignKey(Eval, models.CASCADE, related_name="retries")
    token = models.UUIDField(unique=True, default=uuid4, help_text="A request that is sent twice starts one retry.")
    selection = models.CharField(max_length=20, blank=True, help_text="Empty if the results were picked otherwise.")
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    created_at = models.DateTimeField(auto_now_add=True)
    queued_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)
    runner = PlainTextField(blank=True)
    error = PlainTextField(blank=True, help_text="Why it failed, with the end of the runner's output.")

    class Meta:
        verbose_name_plural = "retries"
        constraints = [
            models.UniqueConstraint(
                name="one_active_retry", fields=["eval"], condition=Q(state__in=["queued", "running"])
            )
        ]

    def __str__(self) -> str:
        return f"Retry {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/retries/{self.pk}/"

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

    def results_left(self) -> ResultQuerySet:
        return self.eval.results.filter(pk__in=self.cells.left().values("result"))


class RetryCellQuerySet(models.QuerySet["RetryCell"]):
    def left(self) -> Self:
        """Keep those with no outcome yet, unless their result has had another attempt since."""
        return self.filter(after=None, before__conversation=F("result__conversation"))


class RetryCell(models.Model):
    retry = models.ForeignKey(Retry, models.CASCADE, related_name="cells", db_index=False)
    result = models.ForeignKey(Result, models.CASCADE, related_name="+")
    before = models.ForeignKey(Attempt, models.CASCADE, related_name="+")
    after = models.OneToOneField(Attempt, models.CASCADE, null=True, related_name="retry_cell")
    problem = PlainTextField(blank=True, help_text="Why it did not run.")

    objects = RetryCellQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(name="retry_cell", fields=["retry", "result"])]

    def __str__(self) -> str:
        return f"{self.retry}: {self.result}"
