"""Counts by status, and what chips and bars make of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from replaylog.core.records import SELECTIONS, Status


@dataclass(frozen=True)
class Tally:
    counts: Mapping[str, int]

    def count(self, selection: str = "") -> int:
        return sum(self.counts.get(status, 0) for status in SELECTIONS.get(selection, Status))

    @property
    def pass_rate(self) -> str:
        """Of the rows that have a verdict. Only all or nothing reads as 100% or 0%."""
        passing, failing = self.count("passing"), self.count("failing")
        if not (passing and failing):
            return "100%" if passing else "0%" if failing else "–"
        return f"{min(max(round(100 * passing / (passing + failing)), 1), 99)}%"

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {status}" for status in Status if (count := self.counts.get(status)))

    def segments(self) -> Iterator[tuple[Status, int, int]]:
        """Yield each status that occurs, with the start and the length of its part of a bar."""
        start = 0
        for status in Status:
            if count := self.counts.get(status):
                yield status, start, count
                start += count
