"""Turn {{replay:REF}} in a test's vars into that transcript.

promptfoo renders a string var as a template, and loads one that starts with file:// or package:. It does neither to a
list, and a list of one text prints as that text. So every var that comes to hold replayed text becomes such a list.
"""

import os
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from replaylog.core.errors import ReplaylogError
from replaylog.core.exactjson import Json, as_list, as_object, as_text
from replaylog.library.playing import Replay
from replaylog.promptfoo.provider import VARIABLE, Load, playable

_REPLAY = re.compile(r"\{\{\s*replay:([^{}]+)\}\}")
_EITHER = re.compile(f"{_REPLAY.pattern}|{VARIABLE.pattern}")
_DONE = "replayedFrom"
"""In a test's metadata. It also keeps a second hook from following references that the replayed text holds."""


def before_each(test: Json, load: Load) -> Json | None:
    variables = as_object(test.get("vars"))
    if not _wants(test, variables):
        return None
    _refuse_own_provider(test, "Give that test no provider of its own, or no {{replay:…}}.")
    return {"test": _replayed(test, variables, load, expanded=True)}


def before_all(suite: Json, load: Load) -> Json | None:
    default = as_object(suite.get("defaultTest"))
    tests = as_list(suite.get("tests")) or ([] if suite.get("scenarios") else [{}])
    scenarios = [
        scenario | {"config": [config], "tests": as_list(scenario.get("tests")) or [{}]}
        for scenario in as_list(suite.get("scenarios"))
        for config in as_list(scenario.get("config"))
    ]
    everything = [default, *tests, *(test for one in scenarios for test in (*one["config"], *one["tests"]))]
    if not any(_wants(test, as_object(test.get("vars"))) for test in everything):
        return None
    for test in everything:
        _refuse_own_provider(test, "Use the beforeEach hook, which leaves tests without {{replay:…}} alone.")
    return {
        "tests": [made for test in tests for made in _expanded(test, [default], load)],
        "scenarios": [
            one
            | {"tests": [made for test in one["tests"] for made in _expanded(test, [default, *one["config"]], load)]}
            for one in scenarios
        ],
    }


def _wants(test: Json, variables: Json) -> bool:
    return _DONE not in as_object(test.get("metadata")) and bool(_REPLAY.search(as_text(variables)))


def _refuse_own_provider(test: Json, advice: str) -> None:
    """It would come back as mere data, and promptfoo would quietly run the test on the suite's provider."""
    if isinstance(test.get("provider"), dict):
        raise ReplaylogError(f"promptfoo loses a test's own provider in a Python hook. {advice}")


def _expanded(test: Json, inherited: list[Json], load: Load) -> Iterator[Json]:
    """Make a test for each value of a list var, as promptfoo would if the values stayed strings."""
    variables, options = (
        {name: value for layer in (*inherited, test) for name, value in as_object(layer.get(field)).items()}
        for field in ("vars", "options")
    )
    if not _wants(test, variables):
        yield test
        return
    off = options.get("disableVarExpansion") or os.environ.get("PROMPTFOO_DISABLE_VAR_EXPANSION") in ("1", "true")
    choices = [
        value if not off and as_list(value) and isinstance(value[0], str) else [value] for value in variables.values()
    ]
    for values in product(*choices):
        yield _replayed(test, dict(zip(variables, values, strict=True)), load, expanded=False)


def _replayed(test: Json, variables: Json, load: Load, *, expanded: bool) -> Json:
    refs: list[str] = []

    def fill(text: str, within: tuple[str, ...]) -> str:
        """Fill in other vars too: promptfoo would paste replayed text into a var that names it, and render that."""

        def one(match: re.Match[str]) -> str:
            ref, name = match.groups()
            if ref:
                refs.append(ref.strip())
                return Replay(playable(load(ref.strip()))).text
            value = variables.get(name)
            if value is None or name in within or as_text(value).startswith(("file://", "package:")):
                return match[0]
            return fill(as_text(value), (*within, name))

        return _EITHER.sub(one, text)

    def nested(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: nested(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(nested, value))
        return fill(value, ()) if isinstance(value, str) and _REPLAY.search(value) else value

    changed = dict(variables)
    for name, value in variables.items():
        if not isinstance(value, str):
            changed[name] = nested(value)
            continue
        before = len(refs)
        text = fill(value, (name,))
        if len(refs) > before:
            changed[name] = [text] if expanded else [[text]]  # Expansion unpacks a list of strings, but not of lists.
    return test | {"vars": changed, "metadata": as_object(test.get("metadata")) | {_DONE: list(dict.fromkeys(refs))}}
