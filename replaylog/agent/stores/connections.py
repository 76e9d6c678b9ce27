"""Kept-alive connections to one server, for requests that are safe to send twice."""

import http.client
import os
import ssl
import weakref
from collections import defaultdict, deque
from contextlib import suppress
from urllib.parse import quote, urlsplit

from replaylog.agent.errors import StoreError
from replaylog.core.errors import ReplaylogError

PORTS = {"http": 80, "https": 443}
HUNG_UP = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError)
IDLE_KEPT = 16  # A server has only so many connections for all its clients.

Idle = defaultdict[int, deque[http.client.HTTPConnection]]


class Connections:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url.strip())
            self._host, self._port = parts.hostname or "", parts.port or PORTS[parts.scheme]
            valid = self._host and parts.scheme in PORTS and "@" not in url and not parts.query
        except (ValueError, KeyError):
            valid = False
        if not valid:
            raise ReplaylogError("The server's URL must be http[s]://host[:port][/path], with no password or query.")
        self._base = quote(parts.path.rstrip("/"), safe="/%")
        self._timeout = timeout
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self.address = f"{parts.scheme}://{parts.netloc.lower()}{self._base}"
        self._idle: Idle = defaultdict(deque)  # By process: a forked child must not talk over its parent's sockets.
        weakref.finalize(self, _close, self._idle)

    def request(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, bytes]:
        try:
            # With none idle, or one that the server has closed meanwhile, a new one is made.
            with suppress(IndexError, *HUNG_UP):
                return self._exchange(self._idle[os.getpid()].pop(), method, path, body, headers)
            return self._exchange(self._connect(), method, path, body, headers)
        except (OSError, http.client.HTTPException) as error:
            raise StoreError(f"{self.address} cannot be reached: {error}") from error

    def close(self) -> None:
        _close(self._idle)

    def _connect(self) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._host, self._port, timeout=self._timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._host, self._port, timeout=self._timeout)
        )
        connection.connect()
        return connection

    def _exchange(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: bytes | None,
        headers: dict[str, str],
    ) -> tuple[int, bytes]:
        keep = False
        try:
            with suppress(*HUNG_UP):  # A proxy may refuse a large body before it has all of it. Its answer says so.
                connection.request(method, self._base + path, body, headers)
            response = connection.getresponse()
            data = response.read()
            keep = response.status < 500 and not response.will_close and len(self._idle[os.getpid()]) < IDLE_KEPT
            return response.status, data
        finally:
            if keep:
                self._idle[os.getpid()].append(connection)
            else:
                connection.close()


def _close(idle: Idle) -> None:
    with suppress(IndexError):
        while True:
            idle[os.getpid()].pop().close()
