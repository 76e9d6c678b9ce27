"""Retry through the real Inspect AI. `task` runs in Inspect's own Python, and is never imported here."""

from replaylog.core.runners.inspect.runner import InspectRunner

__all__ = ["InspectRunner"]
