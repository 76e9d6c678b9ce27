import os
import threading
from collections.abc import Sequence

from replaylog.agent.errors import WrongUserError
from replaylog.agent.records import Addition, History
from replaylog.agent.stores.base import Store, assemble, checked


class MemoryStore(Store):
    """Conversations that last as long as the object, for tests and first steps."""

    def __init__(self) -> None:
        self.address = f"memory:{os.urandom(8).hex()}"
        self._lock = threading.Lock()
        self._additions: dict[str, dict[str, bytes]] = {}
        self._users: dict[str, str] = {}

    def load(self, conversation_id: str, keys: Sequence[str] = ()) -> History | None:
        with self._lock:
            additions = list(self._additions.get(conversation_id, {}).values())
        return assemble(conversation_id, additions, keys)

    def append(self, conversation_id: str, addition: Addition) -> None:
        data = checked(conversation_id, addition)
        with self._lock:
            if addition.user and self._users.setdefault(conversation_id, addition.user) != addition.user:
                raise WrongUserError.of(conversation_id)
            self._additions.setdefault(conversation_id, {}).setdefault(addition.key, data)
