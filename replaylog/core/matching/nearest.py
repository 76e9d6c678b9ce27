"""Say which of today's tests comes closest to one that matched nothing. Values are never quoted."""

from bisect import bisect_left
from functools import cache, cached_property

from replaylog.core.matching.identity import Test
from replaylog.core.matching.values import Value, fits, grouped, is_masked, plain

SHOWN = 3
"""How many candidates are weighed, and how many fields are named."""


class Nearest:
    def __init__(self, current: list[Test]) -> None:
        self.current = current
        self.in_order = cache(self._in_order)
        self.name = cache(lambda test: test.name)

    def explain(self, test: Test) -> str:
        if not self.current:
            return "The suite has no tests."
        nearest = self._find(test)
        names = [name for name in test.vars | nearest.vars if _differs(test.vars.get(name), nearest.vars.get(name))]
        fields = ", ".join(f"vars.{name}" for name in sorted(names)[:SHOWN]) or "the secrets in its vars"
        more = f" and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
        return f"No test has these vars. The nearest is {self.name(nearest)}, which differs in {fields}{more}."

    @cached_property
    def holders(self) -> dict[tuple[str | None, Value], list[Test]]:
        """The tests that have each var, and under None each description."""
        holders: dict[tuple[str | None, Value], list[Test]] = {}
        holders |= grouped((test for test in self.current if test.description), lambda test: (None, test.description))
        for test in self.current:
            for item in test.vars.items():
                holders.setdefault(item, []).append(test)
        return holders

    def _find(self, test: Test) -> Test:
        """Weigh only a few: the tests that share its rarest value, and those whose text begins most like its own."""
        description = test.description
        shared = filter(None, map(self.holders.get, [(None, description), *test.vars.items()]))
        rarest = min(shared, key=len, default=self.current)
        if len(rarest) == 1:
            return rarest[0]
        candidates = rarest[:SHOWN]
        for name, value in test.vars.items():
            if isinstance(value, str) and (name, value) not in self.holders:
                candidates = self._neighbour(name, value) + candidates
                break
        return max(
            candidates,
            key=lambda other: len(other.vars.items() & test.vars.items()) + (other.description == description),
        )

    def _neighbour(self, name: str, value: str) -> list[Test]:
        values = self.in_order(name)
        place = bisect_left(values, value)
        around = values[max(place - 1, 0) : place + 1]
        around.sort(key=lambda other: -_shared_start(value, other))
        return self.holders[name, around[0]][:1] if around else []

    def _in_order(self, name: str) -> list[str]:
        return sorted(value for key, value in self.holders if key == name and isinstance(value, str))


def _shared_start(one: str, other: str) -> int:
    return bisect_left(range(1, len(one) + 1), True, key=lambda length: not other.startswith(one[:length]))


def _differs(old: Value | None, new: Value | None) -> bool:
    return old != new and (old is None or new is None or not (is_masked(old) and fits(plain(old), plain(new))))
