"""The rules of one run. The two agents add only the calling, or the awaiting, of their hooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from replaylog.agent.errors import WrongUserError
from replaylog.agent.records import History, Reply, RunContext, Update
from replaylog.agent.values import check_messages, check_name, logger, plain
from replaylog.core.errors import ReplaylogError
from replaylog.core.exactjson import Json

_current: ContextVar["Run | None"] = ContextVar("replaylog_run", default=None)


def current_run() -> RunContext | None:
    """The context of the run that is under way, for `respond` and its tools."""
    run = _current.get()
    # A task keeps the context that it was made in. Once that run is over, nobody would save on the task's behalf.
    while run and run.over:
        run = run.outer
    return run.context if run else None


class Run:
    def __init__(self, message: Any, agent: str, conversation_id: str | None, user: str | None) -> None:
        for what, name in (("The agent's name", agent), ("conversation_id", conversation_id), ("user", user)):
            if name is not None:
                check_name(what, name)
        given = plain({"role": "user", "content": message} if isinstance(message, str) else message)
        self.input: list[Json] = given if isinstance(given, list) else [given]
        check_messages(self.input)

        parent = current_run()
        self.context = RunContext(agent, user or (parent.user if parent else None), conversation_id, parent)
        self.saved_as = None if parent else conversation_id
        self.outer: Run | None = _current.get() if parent else None
        self.history = History()
        self.over = False

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        self.over = True
        _current.reset(self._token)

    def continue_from(self, history: History | None) -> None:
        if history is None:
            return
        if not isinstance(history, History):
            raise ReplaylogError(f"load_conversation must return a History or None, not a {type(history).__name__}.")
        if not history.admits(self.context.user):
            raise WrongUserError.of(str(self.saved_as))
        self.history = history

    def arguments(self) -> tuple[list[Json], Any]:
        """Copies, so that `respond` may change them as it likes."""
        messages = plain([*self.history.messages, *self.input])
        self._shown = list(messages)
        return messages, plain(self.history.provider_metadata)

    def accept(self, reply: Reply) -> Reply:
        if not isinstance(reply, Reply) or not isinstance(reply.messages, list | tuple):
            raise ReplaylogError(f"{self.context.agent}.respond must return Reply(messages=[…]), not {reply!r:.80}.")
        # A loop that appends to the list it was given, and returns that, must not double the history.
        shown = set(map(id, self._shown))
        new = [message for message in reply.messages if id(message) not in shown]
        return Reply(plain(new), plain(reply.provider_metadata))

    def update(self, reply: Reply) -> Update:
        added, before = self.input + plain(reply.messages), self.history
        metadata = before.provider_metadata if reply.provider_metadata is None else plain(reply.provider_metadata)
        agent, user = self.context.agent, before.user or self.context.user
        return Update([*before.messages, *added], metadata, agent, user, added=added)

    @contextmanager
    def saving(self) -> Iterator[None]:
        """The model has answered and its tools have acted, so the caller gets the reply whatever happens."""
        try:
            yield
        except Exception:
            logger.exception("The conversation %r could not be saved.", self.saved_as)
