"""What a retry takes from an Inspect AI log. Anyone may have written it, so nothing that could name code or a place."""

import re
import shlex
from collections.abc import Sequence

from replaylog.core.exactjson import Json, as_number, as_object, as_text
from replaylog.core.runners import RunnerError
from replaylog.core.text import one_line, printable

# Other providers download and load what the name points to, or pick the environment's keys by it.
HOSTED_MODEL = re.compile(
    r"(anthropic|azureai|bedrock|deepseek|fireworks|google|grok|groq|mistral|mockllm|none|ollama|openai|openrouter"
    r"|perplexity|sambanova|together)(/\w[\w.:@-]{0,100}){1,5}",
    re.ASCII,
)
LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit")
SAMPLING = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed", "frequency_penalty", "presence_penalty"),
    *("reasoning_tokens", "reasoning_effort"),
)
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
LEFT_BEHIND = {"model_base_url": "--model-base-url", "model_args": "-M", "model_roles": "--model-role"}


def model_of(spec: Json, options: Sequence[str] = ()) -> str:
    if spec.get("model_base_url") and not _has(options, "--model-base-url"):
        # Without it, samples that were meant for a private server would go to the vendor.
        option = _shown(f"--model-base-url {as_text(spec['model_base_url'])}")
        raise RunnerError(f"A log may not name a model's address. Give --model, or add: --inspect-options {option}")
    if not HOSTED_MODEL.fullmatch(model := as_text(spec.get("model"))):
        raise RunnerError(f"A log may only name a hosted model. If you mean it, add: --model {_shown(model)}")
    return model


def arguments_of(spec: Json, given: Sequence[str]) -> Json:
    """Return the task's arguments that the operator has not given. Text could be a path, an address or a command."""
    named = {argument.partition("=")[0].replace("-", "_") for argument in given}
    passed = as_object(spec.get("task_args_passed", spec.get("task_args")))
    arguments = {name: value for name, value in passed.items() if name not in named}
    if unsafe := [name for name, value in arguments.items() if not isinstance(value, int | float)]:
        options = " ".join(f"-T {_shown(f'{name}={_yaml(arguments[name])}')}" for name in unsafe)
        raise RunnerError(f"Only numbers and booleans go from a log to a task. If you mean the rest, add: {options}")
    return arguments


def check_solver(spec: Json, options: Sequence[str]) -> None:
    if spec.get("solver") and not _has(options, "--solver"):
        option = _shown(f"--solver {as_text(spec['solver'])}")
        raise RunnerError(
            f"The run had another solver than its task's. If you mean it, add: --inspect-options {option}"
        )


def numbers(settings: object, names: Sequence[str]) -> Json:
    return {
        name: value
        for name, value in as_object(settings).items()
        if name in names and (value in EFFORTS if name == "reasoning_effort" else as_number(value) is not None)
    }


def left_behind(spec: Json, options: Sequence[str]) -> list[str]:
    """Return the options that the run had, and that the retry will not."""
    return [option for name, option in LEFT_BEHIND.items() if spec.get(name) and not _has(options, option)]


def _has(options: Sequence[str], name: str) -> bool:
    return any(option.partition("=")[0] == name for option in options)


def _yaml(value: object) -> str:
    return "null" if value is None else as_text(value)


def _shown(text: str) -> str:
    return shlex.quote(printable(one_line(text, 300)))
