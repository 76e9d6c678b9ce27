"""Import the conversations that agents keep in Redis or MongoDB."""

import hashlib
from urllib.parse import urlsplit

from conversations import live


def import_store(url: str) -> int:
    """Copy each conversation, or bring its copy up to date, and return how many the store has."""
    from replaylog.agent.stores import from_url

    address = urlsplit(url)
    place = f"{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}"  # Without the password, which may change.
    kind = "redis" if address.scheme.startswith("redis") else "mongodb"
    store = f"{kind}-{hashlib.sha256(place.encode()).hexdigest()[:4]}"
    count = 0
    for one in from_url(url).conversations():
        count += 1
        live.put(
            live.Save(one.id, one.messages, one.provider_metadata, one.agent or "", one.user or "", one.times, store)
        )
    return count
