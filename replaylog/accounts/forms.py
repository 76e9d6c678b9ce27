from typing import Any

from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError

from replaylog.accounts import throttle
from replaylog.core import limits


class SignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request
        username = self.cleaned_data["username"]
        if not throttle.admit(self.request, username):
            raise ValidationError(
                f"Too many wrong passwords. Try again in {limits.SIGN_IN_MINUTES} minutes.", code="throttled"
            )
        cleaned = super().clean()
        throttle.forgive(self.request, username)
        return cleaned
