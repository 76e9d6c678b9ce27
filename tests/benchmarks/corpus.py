"""A large, repeatable promptfoo export: a simulated customer and a support agent with tools.

As promptfoo writes it, each transcript stands in `metadata`, in `response.metadata` and, flattened, in the output.
Words follow Zipf's law, and no two conversations share a message other than the system prompt.
"""

import json
import uuid
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate, product
from random import Random

import msgspec

RARE_PHRASE, COMMON_WORD, ABSENT_WORD = "saffron gondola receipt", "order", "xylograph"
RARE_TIMES = 7
TRIALS = 4

ENGLISH = """the to you your a and I is for of order that can it with in please this have will be on would like we
refund my not if as are or from delivery help thank an at need me payment been has address item change one return
there any confirm details let know so do was by new cancel card account size sorry could parcel days price stock but
number exchange about which total check before after policy available charge café Größe 退款""".split()  # noqa: SIM905
TOOLS = ("get_customer", "get_order", "search_catalogue", "check_stock", "change_order", "issue_refund", "track_parcel")
ERRORS = ("API error: 429 Too Many Requests", "API error: 502 Bad Gateway", "Request timed out after 60000 ms")
STARTED = "2026-05-04T08:00:00.000Z"


@dataclass
class Facts:
    """What a right answer about the corpus has to say."""

    eval_id: str
    results: int
    messages: int = 0
    statuses: Counter = field(default_factory=Counter)
    common: int = 0
    common_said: int = 0
    """How many hold the common word at all, and how many in what the two sides said."""
    first_answer: str = ""
    """Words from the last message of test 0."""
    rare: int = 0
    calls: int = 0
    callers: Counter = field(default_factory=Counter)
    """For each tool, how many conversations call it."""
    tool_errors: int = 0
    """How many conversations have one."""


def together(every):
    """The facts of several evals as one."""
    whole = Facts("", 0)
    for facts in every:
        for name, value in vars(facts).items():
            if not isinstance(value, str):
                setattr(whole, name, getattr(whole, name) + value)
    return whole


class Author:
    def __init__(self, seed):
        self.random = Random(seed)
        invented = ["".join(parts) for parts in product(map("".join, product("bdklmnprst", "aeiou")), repeat=3)]
        self.random.shuffle(invented)
        self.vocabulary = ENGLISH + invented[:40_000]
        self.weights = list(accumulate((rank + 2) ** -1.25 for rank in range(len(self.vocabulary))))
        self.system = "# Support policy\n\n" + "\n\n".join(self.prose(90) for _ in range(11))

    def words(self, count):
        return " ".join(self.random.choices(self.vocabulary, cum_weights=self.weights, k=count))

    def prose(self, count):
        return " ".join(self.words(min(14, left)).capitalize() + "." for left in range(count, 0, -14))

    def code(self, prefix):
        return f"{prefix}-{self.random.randrange(10**6):06d}"

    def answer(self):
        text = self.prose(self.random.randint(25, 70))
        if self.random.random() < 0.35:
            text += "\n\n" + "\n".join(f"- **{self.words(2)}:** {self.code('SKU')}, {self.words(6)}" for _ in range(4))
        return {"role": "assistant", "content": text}

    def exchange(self):
        name, call_id = self.random.choice(TOOLS), f"call_{self.random.getrandbits(96):024x}"
        arguments = {"order_id": self.code("ORD"), "quantity": self.random.randint(1, 4), "note": self.words(5)}
        items = [
            {"sku": self.code("SKU"), "name": self.words(3), "price": self.random.randint(5, 900), "in_stock": True}
            for _ in range(self.random.randint(1, 14))
        ]
        content = json.dumps({"order_id": arguments["order_id"], "status": "open", "items": items})
        if self.random.random() < 0.06:
            content = f"Error: {arguments['order_id']} cannot be changed after it has shipped"
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "name": name, "content": content},
        ]

    def dialogue(self, rounds=None):
        messages = [{"role": "system", "content": self.system}]
        for _ in range(rounds or self.random.randint(3, 11)):
            messages.append({"role": "user", "content": self.prose(self.random.randint(8, 35))})
            for _ in range(self.random.choice((0, 0, 1, 1, 2))):
                messages += self.exchange()
            messages.append(self.answer())
        return messages

    def test(self, number):
        return {
            "description": f"Case {number}: {self.words(4)}",
            "vars": {"instructions": self.prose(70)},
            "assert": [{"type": "llm-rubric", "value": "The agent keeps to the policy"}],
        }

    def row(self, index, test, status, messages):
        passed = status == "pass"
        row = {
            "id": str(uuid.UUID(int=self.random.getrandbits(128), version=4)),
            "testIdx": index,
            "promptIdx": 0,
            "repeatGroupId": f"test-{index // TRIALS}-vars-0",
            "repeatIndex": index % TRIALS,
            "promptId": "0" * 64,
            "prompt": {"raw": self.system, "label": "policy"},
            "provider": {"id": "support-agent", "label": ""},
            "testCase": test | {"options": {}, "metadata": {}, "provider": {"id": "promptfoo:simulated-user"}},
            "vars": test["vars"],
            "success": passed,
            "score": int(passed),
            "failureReason": ("pass", "fail", "error").index(status),
            "namedScores": {},
            "cost": round(self.random.uniform(0.002, 0.08), 5),
            "latencyMs": self.random.randint(2_000, 60_000),
        }
        if status == "error":
            error = self.random.choice(ERRORS)
            return row | {"error": error, "response": {"error": error}, "gradingResult": None, "metadata": {}}
        reason = "All assertions passed" if passed else f"The agent changed {self.code('ORD')} without asking"
        grade = {"pass": passed, "score": int(passed), "reason": reason}
        said = _said(messages)
        output = "\n---\n".join(f"{one['role'].title()}: {one['content']}" for one in said)
        tokens = {
            "prompt": 1500 * len(said),
            "completion": len(output) // 4,
            "total": 1500 * len(said) + len(output) // 4,
        }
        return row | {
            "error": None if passed else reason,
            "gradingResult": grade | {"componentResults": [grade | {"assertion": test["assert"][0]}]},
            "response": {"output": output, "tokenUsage": tokens, "metadata": {"messages": messages}},
            "metadata": {"messages": messages},
        }


def write(path, results, seed=1, author=None):
    """Write the export one row at a time, and return its facts."""
    author, facts = author or Author(seed), Facts(f"eval-bench-{results}-{seed}", results)
    statuses = ["pass", *author.random.choices(("pass", "fail", "error"), (70, 22, 8), k=results - 1)]
    spoken = [index for index, status in enumerate(statuses) if status != "error"]
    planted = set(author.random.sample(spoken, min(RARE_TIMES, len(spoken))))
    tests = [author.test(number) for number in range(0, results, TRIALS)]
    facts.statuses.update(statuses)
    counts = {f"test{status.title()}Count": facts.statuses[status] for status in ("pass", "fail", "error")}
    metrics = counts | {"score": facts.statuses["pass"], "tokenUsage": {}, "namedScores": {}, "cost": 0}
    prompt = {"raw": author.system, "label": "policy"}
    head, tail = _indented(
        {
            "evalId": facts.eval_id,
            "results": {
                "version": 3,
                "timestamp": STARTED,
                "prompts": [prompt | {"id": "0" * 64, "provider": "support-agent", "metrics": metrics}],
                "results": ["ROWS"],
                "stats": {"tokenUsage": {}},
            },
            "config": {
                "description": "Support desk",
                "prompts": [prompt],
                "providers": ["support-agent"],
                "tests": tests,
            },
            "metadata": {"promptfooVersion": "0.126.0", "exportedAt": STARTED, "evaluationCreatedAt": STARTED},
            "vars": ["instructions"],
        }
    ).split(b'"ROWS"')
    with path.open("wb") as file:
        file.write(head)
        for index, status in enumerate(statuses):
            test, messages = tests[index // TRIALS], [] if status == "error" else author.dialogue()
            if index in planted:
                messages[-1]["content"] += f" Your {RARE_PHRASE} is attached."
            if not index:
                facts.first_answer = messages[-1]["content"].partition(".")[0]
            facts.messages += len(messages)
            answers = [one for one in messages if one["role"] == "tool"]
            facts.rare += index in planted
            facts.calls += len(answers)
            facts.callers.update({one["name"] for one in answers})
            facts.tool_errors += any(one["content"].startswith("Error") for one in answers)
            facts.common += _holds_common_word(test, messages[1:])
            facts.common_said += any(COMMON_WORD in one["content"].lower() for one in _said(messages))
            row = _indented(author.row(index, test, status, messages))
            file.write((b",\n" * bool(index) + row).replace(b"\n", b"\n      "))
        file.write(tail)
    return facts


def _said(messages):
    return [one for one in messages if one["role"] in ("user", "assistant") and one["content"]]


def _holds_common_word(test, messages):
    """No other word of the vocabulary holds it, and each call's arguments do."""
    texts = [test["description"], *(message["content"] or COMMON_WORD for message in messages)]
    return any(COMMON_WORD in text.lower() for text in texts)


def _indented(value):
    return msgspec.json.format(msgspec.json.encode(value), indent=2)
