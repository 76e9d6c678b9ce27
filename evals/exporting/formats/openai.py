from collections.abc import Iterator

from evals.exporting.job import Format, Job
from replaylog.core.conversion import to_openai


def write(job: Job) -> Iterator[bytes]:
    return job.lines(to_openai, lambda chat, _: {"messages": chat.messages, "tools": chat.tools})


FORMAT = Format("OpenAI", "Fine-tuning JSONL", ".openai.jsonl", "application/jsonl", write, needs_transcript=True)
