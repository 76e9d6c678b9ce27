"""Serve the site from one process."""

import errno
import ipaddress
import signal
import socket
import sys
from collections.abc import Callable

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver
from waitress.server import create_server

from replaylog.core import limits
from replaylog.core.errors import ReplaylogError

DEFAULT_PORT = 8765
THREADS = limits.LIVE_BRANCHES + 8
"""Pages still load while the most branches are answering."""


def listen(host: str, port: int | None) -> socket.socket:
    """Bind the port that was asked for or, with none, the default or else any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        raise ReplaylogError(f"Cannot listen on {host}, port {port or DEFAULT_PORT}: {error.strerror}.") from error


def address_of(listener: socket.socket, host: str) -> str:
    bound, port = listener.getsockname()[:2]
    name = "127.0.0.1" if ipaddress.ip_address(bound).is_unspecified else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(name)
    return f"http://{name}:{port}"


def remember(address: str) -> None:
    """Note where we serve, so that `replaylog login` can print a whole link."""
    (settings.DATA_DIR / "address").write_text(address)


def last_address() -> str:
    path = settings.DATA_DIR / "address"
    return path.read_text() if path.exists() else f"http://127.0.0.1:{DEFAULT_PORT}"


def run(listener: socket.socket, ready: Callable[[], None]) -> None:
    application = get_wsgi_application()
    get_resolver().url_patterns  # noqa: B018 - Loads the views now, so that the first page is quick.
    server = create_server(application, sockets=[listener], threads=THREADS, max_request_body_size=limits.FILE_BYTES)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    ready()
    server.run()
