from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.contrib.admin.views.main import SEARCH_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from conversations import notes
from conversations.access import may
from conversations.filters import NO_TERMS
from conversations.models import Conversation, Note
from conversations.search import Matches, search
from conversations.templatetags.lists import marked
from replaylog.core.errors import ReplaylogError
from replaylog.core.text import one_line

if TYPE_CHECKING:
    _ModelAdmin = admin.ModelAdmin[Any]
else:
    _ModelAdmin = admin.ModelAdmin


class RecordAdmin(_ModelAdmin):
    """Records are read here and never edited: the search index and the counts would fall out of step."""

    list_per_page = 50
    show_full_result_count = False

    def has_module_permission(self, request: HttpRequest) -> bool:
        return True  # Whoever is let into the admin reads the same on the pages.

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return may(request.user, "retry")

    def has_erase_permission(self, request: HttpRequest) -> bool:
        return may(request.user, "delete")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def view_on_site(self, record: Any) -> str:
        return record.get_absolute_url()

    @admin.display(description="Viewer")
    def viewer(self, record: Any) -> str:
        return format_html('<a href="{}">Open</a>', record.get_absolute_url())


class HitList(ChangeList):
    """Narrows a list through the search index, and gives each row on the page its hit."""

    model_admin: "SearchableAdmin"
    matches: Matches | None = None

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        rows = super().get_queryset(request, exclude_parameters)
        if not self.query.strip():
            return rows
        try:
            self.matches = self.matches or search(self.query)
        except ReplaylogError as error:
            messages.error(request, str(error))
            return rows.none()
        if not self.matches.terms:
            messages.warning(request, NO_TERMS)
        return rows.filter(**{f"{self.model_admin.conversation_key}__among": self.matches.ids})

    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        if self.matches is not None:
            rows = {getattr(row, self.model_admin.conversation_key): row for row in self.result_list}
            for hit in self.matches.hits_for(list(Conversation.objects.filter(pk__among=rows))):
                rows[hit.conversation.pk].hit = hit


class SearchableAdmin(RecordAdmin):
    """For records that have a conversation. A search swaps the last column for the match."""

    conversation_key: str
    search_fields = ["pk"]  # Shows the box. HitList does the searching.
    search_help_text = 'All the words must occur in the conversation. Put a "phrase in quotes".'

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return HitList

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return queryset, False

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*self.list_display[:-1], "match"] if request.GET.get(SEARCH_VAR, "").strip() else self.list_display

    def match(self, record: Any) -> str | None:
        if not (hit := getattr(record, "hit", None)):
            return None
        place = f"Turn {hit.turn}, {hit.role}" if hit.turn else hit.role.capitalize()
        return format_html('<a href="{}">{}</a>: {}', hit.url, place, marked(hit.snippet))


@admin.register(Conversation)
class ConversationAdmin(SearchableAdmin):
    conversation_key = "pk"
    list_display = ["ref", "status", "label", "turns", "tool_calls", "viewer", "summary"]
    list_filter = ["status", "kind", "agent", "updated_at"]
    ordering = ["-updated_at", "id"]
    fields = [
        "ref",
        "label",
        "kind",
        "agent",
        "user",
        "status",
        "turns",
        "tool_calls",
        "tool_errors",
        "updated_at",
        "opening",
        "closing",
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Conversation]:
        return Conversation.objects.listed()

    @admin.display(description="Preview")
    def summary(self, conversation: Conversation) -> str:
        return one_line(conversation.preview, 140)


@admin.register(Note)
class NoteAdmin(RecordAdmin):
    """Notes are written in the viewer. Here they can be looked through, and deleted many at a time."""

    list_display = ["summary", "conversation__ref", "turn", "author", "created_at", "viewer"]
    list_filter = ["tags__name", "author", "created_at"]
    search_fields = ["text", "tags__name"]
    ordering = ["-created_at", "-id"]
    fields = ["conversation", "turn", "words", "author", "created_at", "edited_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Note]:
        return notes.matching()

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may(request.user, "delete")

    def delete_model(self, request: HttpRequest, obj: Note) -> None:
        notes.delete(Note.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Note]) -> None:
        notes.delete(queryset)

    @admin.display(description="Note")
    def summary(self, note: Note) -> str:
        return one_line(note.words, 140)
