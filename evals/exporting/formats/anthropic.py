from collections.abc import Iterator

from evals.exporting.job import Format, Job
from replaylog.core.conversion import to_anthropic


def write(job: Job) -> Iterator[bytes]:
    return job.lines(
        to_anthropic, lambda chat, _: {"system": chat.system, "messages": chat.messages, "tools": chat.tools}
    )


FORMAT = Format(
    "Anthropic", "Messages, as JSONL", ".anthropic.jsonl", "application/jsonl", write, needs_transcript=True
)
