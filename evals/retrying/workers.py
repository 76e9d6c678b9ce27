from conversations import locks
from evals.models import Eval
from evals.retrying.execution import WORKER_LOCK


def can_hand_over(eval: Eval) -> bool:
    """A team's web machines may lack the user's project. A retry can still start there, for a worker to match."""
    return bool(eval.runner) and locks.is_held(WORKER_LOCK)
