from replaylog.core.errors import ReplaylogError


class StoreError(ReplaylogError):
    """The store cannot be used just now. The same request may succeed later."""


class RejectedError(ReplaylogError):
    """The store will never take this request."""


class WrongUserError(RejectedError):
    """The conversation belongs to another user."""

    @classmethod
    def of(cls, conversation_id: str) -> "WrongUserError":
        return cls(f"The conversation {conversation_id!r} belongs to another user.")
