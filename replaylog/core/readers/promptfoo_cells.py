"""Find the test and column of rows from before promptfoo numbered them."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable
from functools import cached_property
from typing import Any

from replaylog.core.documents import is_array
from replaylog.core.errors import UnreadableError
from replaylog.core.exactjson import Json, as_list, as_object, as_text, dumps
from replaylog.core.readers.promptfoo_rows import column_of, is_row


class Cells:
    """Rows are in the order they finished. Version 2 has a table that repeats each one in its place."""

    def __init__(self, table: Json) -> None:
        self.body = table["body"] if is_array(table.get("body")) else []
        self.heads = as_list(as_object(table.get("head")).get("prompts"))
        self.taken: set[tuple[int, int]] = set()
        self.tests: dict[Hashable, int] = {}
        self.columns: dict[Hashable, int] = {}
        self.seen: Counter[Hashable] = Counter()

    def place(self, record: Any) -> Json:
        """Return the row with its indexes, and with its test where the table has it."""
        if not is_row(record):
            raise UnreadableError("it is not a promptfoo result, which has `success` and a prompt")
        if "testIdx" in record:
            return record
        if cell := self._from_table(record):
            line = as_object(self.body[cell[0]])
            test = {"description": line.get("description")} | as_object(line.get("test"))
            return {"testCase": test} | record | {"testIdx": cell[0], "promptIdx": cell[1]}
        column = column_of(record.get("provider"), record.get("prompt"))
        variables = dumps(record.get("vars"))
        self.seen[variables, column] += 1
        after_table = len(self.body) if self._candidates else 0
        return record | {
            "testIdx": self.tests.setdefault((variables, self.seen[variables, column]), after_table + len(self.tests)),
            "promptIdx": self.columns.setdefault(column, len(self.columns)),
        }

    def _from_table(self, record: Json) -> tuple[int, int] | None:
        column = column_of(record.get("provider"), record.get("prompt"))
        raw = as_object(record.get("prompt")).get("raw")
        provider = as_object(record.get("provider"))
        names = (column.provider, as_text(provider.get("id")), "")
        for keys in zip(*(_keys(raw, name, column.prompt, record["success"], record) for name in names), strict=True):
            for key in keys:
                waiting = self._candidates.get(key)
                while waiting:
                    if (cell := waiting.popleft()) not in self.taken:
                        self.taken.add(cell)
                        return cell
        return None

    @cached_property
    def _candidates(self) -> dict[int, deque[tuple[int, int]]]:
        candidates = defaultdict(deque)  # type: ignore[var-annotated]
        labels = {index: column_of(None, head).prompt for index, head in enumerate(self.heads)}
        for test, line in enumerate(self.body):
            for prompt, output in enumerate(as_list(as_object(line).get("outputs"))):
                if isinstance(output, dict):
                    provider = as_text(output.get("provider"))
                    for key in _keys(output.get("prompt"), provider, labels.get(prompt), output.get("pass"), output):
                        candidates[key].append((test, prompt))
        return candidates


def _keys(raw: Any, provider: str, label: str | None, passed: Any, outcome: Json) -> list[int]:
    """Describe a cell, most exactly first. Twin tests differ only in their outcomes."""
    rendered = (as_text(raw), provider)
    graded = (bool(passed), dumps([outcome.get("gradingResult"), outcome.get("latencyMs") or 0]))
    return [
        hash((rendered, label, graded)),
        hash((rendered, label, bool(passed))),
        hash((rendered, label)),
        hash(rendered),
    ]
