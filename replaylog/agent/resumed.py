"""The child process in which an operator's agent answers a branch. It is neither loaded from nor saved to its store."""

import asyncio
import os
import sys
from pathlib import Path
from pkgutil import resolve_name

from replaylog.agent.agents import AsyncConversationAgent, ConversationAgent
from replaylog.agent.records import History
from replaylog.agent.runs import Run
from replaylog.agent.values import check_messages
from replaylog.core.exactjson import dumps, loads


def main(target: str) -> None:
    messages, metadata = loads(sys.stdin.buffer.read())
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the agent prints must not mix with its reply.
    sys.path.insert(0, str(Path.cwd()))
    found = resolve_name(target)
    agent = found() if callable(found) else found
    if not isinstance(agent, ConversationAgent | AsyncConversationAgent):
        sys.exit(f"{target} is not a ConversationAgent, nor a class or function that makes one.")

    # Agents that it runs in turn are nested in this run, so they save nothing either.
    with Run(messages, agent.name or type(agent).__name__, None, None) as run:
        run.continue_from(History([], metadata))
        if isinstance(agent, AsyncConversationAgent):
            reply = run.accept(asyncio.run(agent.respond(*run.arguments())))
        else:
            reply = run.accept(agent.respond(*run.arguments()))
    if reply.messages:
        check_messages(reply.messages)
    with output:
        output.write(dumps([reply.messages, reply.provider_metadata]))


if __name__ == "__main__":
    main(sys.argv[1])
