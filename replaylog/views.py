"""The sign-in page, for the site and the admin alike."""

from typing import Any

from django.conf import settings
from django.contrib.auth import authenticate, login
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django_htmx.http import HttpResponseClientRefresh

from conversations.pages import wants_fragment


class SignInView(LoginView):
    """Takes a link's token, or a password."""

    template_name = "signin.html"

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if wants_fragment(request):
            return HttpResponseClientRefresh()  # The session ended under an open page, which must not swallow this one.
        token = request.GET.get(settings.SESAME_TOKEN_NAME)
        if token is None:
            return super().get(request, *args, **kwargs)
        if user := authenticate(request, sesame=token):
            login(request, user)
        elif not request.user.is_authenticated:
            return self.render_to_response(self.get_context_data(bad_link=True), status=403)
        return HttpResponseRedirect(self.get_success_url())
