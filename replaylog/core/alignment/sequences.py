"""Line up two sequences of anything."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")


def common(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Give the places of a longest common subsequence. None equals nothing.

    Each row of the usual table is one integer, so the time does not depend on how alike the two are, as difflib's does.
    A set bit says that the subsequence is as long without that item of `right`.
    """
    places: dict[Hashable, int] = defaultdict(int)
    for bit, key in enumerate(reversed(right)):
        if key is not None:
            places[key] |= 1 << bit
    rows = [row := (full := (1 << len(right)) - 1)]
    for key in reversed(left):
        if found := row & places.get(key, 0):
            row = ((row + found) | (row - found)) & full
        rows.append(row)

    i = j = 0
    while i < len(left) and j < len(right):
        if left[i] is not None and left[i] == right[j]:
            yield i, j
            i, j = i + 1, j + 1
        elif rows[len(left) - i] >> (len(right) - 1 - j) & 1:
            j += 1
        else:
            i += 1


def line_up(
    left: Sequence[_Item], right: Sequence[_Item], keys: Sequence[Callable[[_Item], Hashable]]
) -> Iterator[tuple[_Item | None, _Item | None]]:
    """Pair items by the first key, then those between the pairs by the next. What is left over faces None."""
    if not (left and right and keys):
        yield from ((item, None) for item in left)
        yield from ((None, item) for item in right)
        return
    key, *looser = keys
    after_i = after_j = 0
    for i, j in common([key(item) for item in left], [key(item) for item in right]):
        yield from line_up(left[after_i:i], right[after_j:j], looser)
        yield left[i], right[j]
        after_i, after_j = i + 1, j + 1
    yield from line_up(left[after_i:], right[after_j:], looser)
