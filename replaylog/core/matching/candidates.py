"""Group stored tests with those of today's that have the same vars."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache

from msgspec import Struct

from replaylog.core.matching.identity import Test
from replaylog.core.matching.values import FILE, Value, comparable, fits, grouped, is_masked, plain
from replaylog.core.redaction import MASK, mask

FEW = 16
"""Up to this many tests are tried one by one against a partly masked var. More are masked and looked up."""


class Group(Struct):
    stored: list[Test]
    current: Sequence[Test]
    by_vars: bool = True
    """False if transformVars rewrote vars, so that they could not all be compared."""


def group_by_vars(stored: list[Test], current: list[Test]) -> list[Group]:
    index = _Index(current)
    found = grouped(stored, index.find)
    lost = found.pop(None, [])
    groups = [Group(tests, bucket.tests) for bucket, tests in found.items() if bucket]
    if transformed := [test for test in lost if test.transform]:
        taken = {test for group in groups for test in group.current}
        groups += _rewritten(transformed, current, taken)
    return groups


class _Bucket(Struct, eq=False):
    tests: list[Test]


class _Index:
    def __init__(self, current: list[Test]) -> None:
        self.by_names = grouped(current, lambda test: frozenset(test.vars))
        self.transformed = {frozenset(test.vars) for test in current if test.transform}
        self.table = cache(self._table)
        self.by_masked = cache(self._by_masked)
        self.subsets = cache(self._subsets)
        self.buckets: dict[tuple[Test, ...], _Bucket] = {}

    def find(self, test: Test) -> _Bucket | None:
        names = frozenset(test.vars)
        if (bucket := self._equal(test, names)) or not test.transform:
            return bucket
        # A transform may have added vars, so try the tests that have fewer, the fullest first.
        return next(filter(None, (self._equal(test, fewer) for fewer in self.subsets(names, test.transform))), None)

    def _equal(self, test: Test, names: frozenset[str]) -> _Bucket | None:
        if names not in self.by_names:
            return None
        masked = frozenset(name for name in names if is_masked(test.vars[name]))
        bucket = self.table(names, masked).get(_only(test, names - masked))
        partly = frozenset(name for name in masked if test.vars[name] != MASK)
        if not (bucket and partly):
            return bucket
        if len(bucket.tests) > FEW:
            return self.by_masked(bucket, partly).get(_only(test, partly))
        tests = [new for new in bucket.tests if all(fits(plain(test.vars[n]), plain(new.vars[n])) for n in partly)]
        return self.buckets.setdefault(tuple(tests), _Bucket(tests)) if tests else None

    def _table(self, names: frozenset[str], masked: frozenset[str]) -> dict[Hashable, _Bucket]:
        clear = names - masked
        return {key: _Bucket(tests) for key, tests in grouped(self.by_names[names], lambda t: _only(t, clear)).items()}

    def _by_masked(self, bucket: _Bucket, names: frozenset[str]) -> dict[Hashable, _Bucket]:
        def key(test: Test) -> Hashable:
            masked = mask({name: plain(value) for name, value in test.vars.items()})
            return frozenset((name, comparable(masked[name], "")) for name in names)

        return {values: _Bucket(tests) for values, tests in grouped(bucket.tests, key).items()}

    def _subsets(self, names: frozenset[str], transform: Value) -> list[frozenset[str]]:
        subsets = [
            fewer
            for fewer in self.transformed
            if fewer < names and all(_may_set(transform, name) for name in names - fewer)
        ]
        return sorted(subsets, key=lambda fewer: (-len(fewer), sorted(fewer)))


def _only(test: Test, names: frozenset[str]) -> Hashable:
    return frozenset([item for item in test.vars.items() if item[0] in names])


def _may_set(transform: Value, name: str) -> bool:
    """Code in a file may set any var. Inline code sets those it names, unless it works on all of them."""
    return not isinstance(transform, str) or any(sign in transform for sign in (name, FILE, "Object.", "JSON.parse"))


def _rewritten(lost: list[Test], current: list[Test], taken: set[Test]) -> Iterator[Group]:
    """Pair by the transform, the description and the vars that the transform left alone."""
    by_transform = grouped(current, lambda test: test.transform)
    for transform, stored in grouped(lost, lambda test: test.transform).items():
        tests = by_transform.get(transform, [])
        # A var that some test came through with unchanged is not one that this transform rewrites.
        seen = {item for test in stored for item in test.vars.items()}
        kept = {
            name
            for test in tests
            for name, value in test.vars.items()
            if test in taken or (name, value) in seen or not _may_set(transform, name)
        }
        clear = frozenset(kept - {name for name, value in seen if is_masked(value)})
        old, new = (grouped(side, lambda test: (test.description, _only(test, clear))) for side in (stored, tests))  # noqa: B023
        for key in old.keys() & new.keys():
            if key[0] or len(new) > 1 or len(new[key]) > 1:  # Else nothing says that this is the same test.
                yield Group(old[key], [test for test in new[key] if test not in taken], by_vars=False)
