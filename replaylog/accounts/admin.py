from typing import TYPE_CHECKING

from django.contrib import admin
from django.http import HttpRequest

from replaylog.accounts.models import Token, TokenQuerySet
from replaylog.core.text import counted

if TYPE_CHECKING:
    _ModelAdmin = admin.ModelAdmin[Token]
else:
    _ModelAdmin = admin.ModelAdmin


@admin.register(Token)
class TokenAdmin(_ModelAdmin):
    list_display = ["prefix", "name", "user", "created_at", "last_used_at", "revoked_at"]
    list_filter = [("revoked_at", admin.EmptyFieldListFilter)]
    fields = readonly_fields = ("prefix", "name", "user", "created_at", "last_used_at", "revoked_at")
    actions = ["revoke"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # `replaylog token` makes them, and shows the secret once.

    @admin.action(description="Revoke selected tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, tokens: TokenQuerySet) -> None:
        self.message_user(request, f"Revoked {counted(tokens.revoke(), 'token')}.")
