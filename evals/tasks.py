from django_tasks import task

from conversations import outages
from evals.retrying import workers


@task()
def run_retry(retry_id: int) -> None:
    outages.outlast(lambda: workers.see_through(retry_id))
