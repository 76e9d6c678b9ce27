"""Limit wrong passwords by name and by address. The database counts, so the limit holds across processes."""

import ipaddress
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from replaylog.accounts.models import SignInTry
from replaylog.core import limits

WINDOW = timedelta(minutes=limits.SIGN_IN_MINUTES)


def admit(request: HttpRequest, username: str) -> bool:
    """Count a try before its password is checked, so that many at once cannot pass the limit together."""
    tries, name, address = SignInTry.objects, _digest(username), address_of(request)
    tries.filter(at__lt=timezone.now() - WINDOW).delete()
    this = tries.create(name=name, address=address)
    if (
        tries.filter(name=name).count() > limits.SIGN_INS_PER_NAME
        or tries.filter(address=address).count() > limits.SIGN_INS_PER_ADDRESS
    ):
        this.delete()  # Knocking does not make the wait longer.
        return False
    return True


def forgive(request: HttpRequest, username: str) -> None:
    """The right password clears its user's own slips, and nobody else's guesses."""
    SignInTry.objects.filter(name=_digest(username), address=address_of(request)).delete()


def address_of(request: HttpRequest) -> str:
    """Each proxy appends its client to X-Forwarded-For. Whatever stands before their entries is the client's claim."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    text = hops[-1 - settings.PROXIES :][0].strip() or hops[-1]
    if text.startswith("[") or text.count(":") == 1:  # Some proxies add the port.
        text = text.partition("]" if text.startswith("[") else ":")[0].lstrip("[")
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):  # One customer has a whole /64.
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False))
    return str(address)


def _digest(username: str) -> str:
    return salted_hmac("sign-in", username, algorithm="sha256").hexdigest()
