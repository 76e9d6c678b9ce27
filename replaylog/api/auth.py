"""Who may use the API. Its routes take a token and never a cookie, so they need no CSRF check."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Router
from ninja.errors import AuthenticationError
from ninja.security import HttpBearer

from conversations.access import Action, require
from replaylog.accounts.models import Token


class TokenAuth(HttpBearer):
    def __init__(self, action: Action | None = None) -> None:
        super().__init__()
        self.action = action

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        if found := Token.objects.authenticate(token.strip()):
            request.user = found.user
            if self.action:
                require(found.user, self.action)
        return found


bearer = TokenAuth()


def refusing_early(router: Router) -> Router:
    """Ninja reads and checks a body before it calls the view, so ask for the view's permission along with the token."""
    for path in router.path_operations.values():
        for operation in path.operations:
            if action := getattr(operation.view_func, "needs", None):
                operation.auth_param = operation.auth_callbacks = [TokenAuth(action)]
    return router


def signed_in_or_token(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not (request.user.is_authenticated or bearer(request)):
            raise AuthenticationError
        return view(request, **kwargs)

    return guarded
