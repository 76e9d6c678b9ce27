import time

from django_tasks import task

from conversations import locks
from evals.models import Retry
from evals.retrying import execution


@task()
def run_retry(retry_id: int) -> None:
    """Leave a retry to the workers while any is alive, and otherwise run it here."""
    queued = Retry.objects.filter(pk=retry_id, state=Retry.State.QUEUED)
    while queued.exists() and locks.is_held(execution.WORKER_LOCK):
        time.sleep(execution.TICK_SECONDS)
    if retry := queued.first():
        execution.claim_and_run(retry)
