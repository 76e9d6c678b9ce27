"""Sets of ids as integers, with a byte for each id. `&`, `|` and `bit_count` then do a common word's work at once."""

from collections.abc import Collection
from itertools import compress, count

IdSet = int


def of(ids: Collection[int]) -> IdSet:
    flags = bytearray(max(ids, default=0) + 1)
    for pk in ids:
        flags[pk] = 1
    return int.from_bytes(flags, "little")


def with_bit(flags: bytearray, bit: int) -> IdSet:
    """The ids whose byte has this bit."""
    return int.from_bytes(flags.translate(bytes(value >> bit & 1 for value in range(256))), "little")


def members(ids: IdSet) -> list[int]:
    """In rising order."""
    return list(compress(count(), ids.to_bytes((ids.bit_length() + 7) // 8, "little")))
