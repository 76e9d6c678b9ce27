"""Retry through the real promptfoo.

promptfoo runs twice with `hook.cjs`. First the hook lists the suite, which `suite` expands for the matcher. Then it
keeps only the cells that `choice` names.
"""

from replaylog.core.runners.promptfoo.project import config_in
from replaylog.core.runners.promptfoo.runner import PromptfooRunner

__all__ = ["PromptfooRunner", "config_in"]
