"""replaylog beside promptfoo, on one file in one run: python -m tests.benchmarks.peer [RESULTS] [SEED]"""

import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from tests.benchmarks import corpus, measure
from tests.benchmarks.sides import Promptfoo, Replaylog

IMPORTS, COMMANDS = 3, 7
TARGETS = {"Import": 5, "Import, peak": 10, "Stored": 3, "List": 5, "Search": 30, "Cold": 5, "`replaylog": 3}


def compare(folder, results, seed):
    """Return each figure's unit, and both sides' values."""
    path = folder / "results.json"
    facts = corpus.write(path, results, seed)
    print(f"{results:,} results, {facts.messages:,} messages, {path.stat().st_size / 1e6:,.0f} MB\n", flush=True)
    sides = Promptfoo(folder, facts), Replaylog(folder, facts)
    figures = defaultdict(lambda: defaultdict(list))

    for side in sides * IMPORTS:  # In turns, so that both meet the same machine.
        ran = side.import_afresh(path)
        figures["Import, into an empty folder", "s"][side].append(ran.seconds)
        figures["Import, peak memory", "MB"][side].append(ran.peak_mb)
        figures["Stored size", "MB"][side].append(measure.size_mb(side.folder))

    lists = {"": results, "failing-only": facts.statuses["fail"], "errors-only": facts.statuses["error"]}
    searches = {
        "a rare phrase": (corpus.RARE_PHRASE, corpus.RARE_TIMES),
        "a common word": (corpus.COMMON_WORD, facts.common),
        "no hit": (corpus.ABSENT_WORD, 0),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for side in sides:
            with side.serving():
                for selection, expected in lists.items():
                    seconds, count = side.list(selection)
                    assert count == expected, f"{side.name} lists {count} for {selection!r}, not {expected}"
                    figures[f"List page, {selection or 'all'}", "ms"][side].append(seconds * 1000)
                for name, (words, expected) in searches.items():
                    seconds, count = side.search(words)
                    # promptfoo looks in other fields than we do, but must find a word wherever it was said.
                    loosely = side.name == "promptfoo" and words == corpus.COMMON_WORD and count >= facts.common_said
                    assert count == expected or loosely, f"{side.name} finds {count} for {words!r}, not {expected}"
                    figures[f"Search page, {name}", "ms"][side].append(seconds * 1000)
                figures["Cold link to a readable transcript", "ms"][side].append(side.cold_link(browser) * 1000)

    for side in sides * COMMANDS:
        figures["`replaylog search`, against `promptfoo --version`", "ms"][side].append(side.command().seconds * 1000)
    return {name: [median(values[side]) for side in sides] for name, values in figures.items()}


def main(results=10_000, seed=1):
    with tempfile.TemporaryDirectory(prefix="replaylog-bench-") as folder:
        figures = compare(Path(folder), results, seed)
    print("| | promptfoo | replaylog | Ratio | Target |\n|---|--:|--:|--:|--:|")
    for (name, unit), (theirs, ours) in figures.items():
        target = TARGETS[max((start for start in TARGETS if name.startswith(start)), key=len)]
        shown = [f"{value:,.{1 if value < 100 else 0}f} {unit}" for value in (theirs, ours)]
        verdict = f"{target}×{'' if theirs / ours >= target else ', missed'}"
        print(f"| {name} | {shown[0]} | {shown[1]} | {theirs / ours:.1f}× | {verdict} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
