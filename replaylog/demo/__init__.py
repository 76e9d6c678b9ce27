"""The demo: a scripted support agent, and the logs that promptfoo would write of its runs. No model is called."""

from replaylog.demo.logs import write_logs

__all__ = ["write_logs"]
