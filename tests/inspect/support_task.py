"""A task for the real Inspect AI. Its model is scripted, and notes each sample that it is asked about."""

import json
import os
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import solver


@solver
def scripted(script):
    async def solve(state, generate):
        with Path(script["calls"]).open("a") as calls:
            print(json.dumps([state.sample_id, state.epoch]), file=calls)
        answer = script["answers"].get(f"{state.sample_id}#{state.epoch}", script["answer"])
        if answer == "raise":
            raise RuntimeError("upstream refused api_key=hunter2hunter2")
        if answer == "die":
            print("Dying with", os.environ["SHOP_API_KEY"], flush=True)
            os._exit(3)
        output = ModelOutput.from_content("mockllm", answer)
        output.usage = ModelUsage(input_tokens=3, output_tokens=2, total_tokens=5)
        state.output = await get_model("mockllm/model", custom_outputs=[output], memoize=False).generate(state.messages)
        state.messages.append(state.output.message)
        return state

    return solve


@task
def support(depth=0, tone="plain"):
    script = json.loads(Path("script.json").read_text())
    samples = [
        Sample(id=id, input=[ChatMessageUser(content=text)], target="shipped", metadata={"given": [depth, tone]})
        for id, text in script["samples"]
    ]
    return Task(dataset=samples, solver=scripted(script), scorer=includes())
