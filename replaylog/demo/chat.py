"""The agent that Resume offers in the demo. It plays the script without its slips, and calls no model."""

from difflib import SequenceMatcher
from itertools import takewhile
from random import Random
from typing import Any

from replaylog.agent import ConversationAgent, Reply
from replaylog.core.exactjson import Json
from replaylog.core.parsing import parse
from replaylog.demo.agent import script, step_messages

OFF_SCRIPT = (
    "I am the demo's scripted agent, and my script has no answer to that. "
    "Set `OPENAI_API_KEY` or `ANTHROPIC_API_KEY` to resume with a real model."
)
ALIKE = 0.6


class ScriptedAgent(ConversationAgent):
    def respond(self, messages: list[Json], provider_metadata: Any) -> Reply:
        history = [parse(one) for one in messages]
        said = [one.spoken for one in history if one.role == "user"] or [""]
        replies = sum(one.role == "assistant" for one in takewhile(lambda one: one.role != "user", reversed(history)))
        tests = [[step for step in test["steps"] if not step.get("slip")] for test in script()["tests"].values()]
        steps = max(tests, key=lambda steps: _likeness(steps[0], said[0]))
        heard = max(range(len(steps)), key=lambda index: _likeness(steps[index], said[-1]))
        answers = list(takewhile(lambda step: "user" not in step, steps[heard + 1 :]))
        if _likeness(steps[heard], said[-1]) < ALIKE or replies >= len(answers):
            return Reply([{"role": "assistant", "content": OFF_SCRIPT}])
        # Without the results of its calls, so that Resume gives the recorded ones.
        return Reply(step_messages(answers[replies], Random(len(messages)))[:1])


def _likeness(step: Json, text: str) -> float:
    wordings = step.get("user", [])
    wordings = [wordings] if isinstance(wordings, str) else wordings
    return max((SequenceMatcher(None, one, text[:2000], autojunk=False).ratio() for one in wordings), default=0)
