"""Who may use the API. Its routes take a token and never a cookie, so they need no CSRF check."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja.errors import AuthenticationError
from ninja.security import HttpBearer

from replaylog.accounts.models import Token


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        if found := Token.objects.authenticate(token.strip()):
            request.user = found.user
        return found


bearer = TokenAuth()


def signed_in_or_token(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not (request.user.is_authenticated or bearer(request)):
            raise AuthenticationError
        return view(request, **kwargs)

    return guarded
