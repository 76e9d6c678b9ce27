"""Where conversations are kept. A store imports its client only when it is made."""

from replaylog.agent.stores.base import Store
from replaylog.agent.stores.memory import MemoryStore
from replaylog.agent.stores.mongo import MongoStore
from replaylog.agent.stores.redis import RedisStore
from replaylog.agent.stores.server import ServerStore
from replaylog.core.errors import ReplaylogError

__all__ = ["SCHEMES", "MemoryStore", "MongoStore", "RedisStore", "ServerStore", "Store", "from_url"]

SCHEMES: dict[str, type[RedisStore | MongoStore]] = {
    "redis": RedisStore,
    "rediss": RedisStore,
    "mongodb": MongoStore,
    "mongodb+srv": MongoStore,
}


def from_url(url: str) -> RedisStore | MongoStore:
    """Return the store at a database's URL, once it has answered."""
    if not (kind := SCHEMES.get(url.partition("://")[0])):
        raise ReplaylogError(f"A store's URL starts with one of {', '.join(f'{one}://' for one in SCHEMES)}.")
    store = kind(url)
    try:
        store.ping()
    except ReplaylogError:
        store.close()
        raise
    return store
