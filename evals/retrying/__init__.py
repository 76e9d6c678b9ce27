"""Run chosen results again, for the page, the admin, the command and the API alike."""

from evals.retrying.lifecycle import Progress, cancel, progress, resume, start
from evals.retrying.planning import Plan, plan
from evals.retrying.runners import NoRunnerError
from evals.retrying.workers import can_hand_over

__all__ = ["NoRunnerError", "Plan", "Progress", "can_hand_over", "cancel", "plan", "progress", "resume", "start"]
