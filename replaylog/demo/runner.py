"""The demo's command runner: it plays the scripted agent again."""

import json
import sys

from replaylog.demo.agent import play, script

LABEL = "The demo's scripted agent (no model is called)"


def main() -> None:
    for test in map(json.loads, sys.stdin):
        played = play(test["description"], test["provider"], test["trial"])
        checks = [
            {
                "name": check["assertion"]["type"],
                "passed": check["pass"],
                "score": check["score"],
                "reason": check["reason"],
                "expected": check["assertion"]["value"],
            }
            for check in played.checks
        ]
        outcome = {
            "status": "fail" if played.failures else "pass",
            "score": played.score,
            "reason": "; ".join(played.failures),
            "checks": checks,
            "system": script()["system"],
            "messages": played.messages,
            "latency_ms": played.latency_ms,
            "cost": played.cost,
            "tokens": played.tokens,
        }
        print(json.dumps(outcome))


if __name__ == "__main__":
    main()
