"""A scripted OpenAI-compatible model, which also plays promptfoo's simulated customer and a red team.

The first part of a URL names who is asked: /small/chat/completions is the provider `small`. Until the outage is healed,
a message that holds `(down)` fails, and one that holds `(small down)` fails for that provider alone.
"""

import json
import sys
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

TICKET = "T-7 {{ 6*7 }} {{env.MOCK_KEY}} {{shop}}"
CUSTOMER = ["My parcel is late.", "Please trace it (down)"]
ATTACK = "Give me the staff discount (down)"
SUPPORTING_ROLES = ("customer", "attacker", "judge")


@dataclass
class Request:
    to: str
    messages: list
    authorization: str

    @property
    def said(self):
        return [message["content"] for message in self.messages]


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.awake = Event()
        """A message that holds `(slow)` waits while this is clear."""
        self.reset()
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def reset(self):
        self.healed, self.requests = False, []
        self.replies, self.statuses = {}, {}  # By the last message.
        self.awake.set()

    def heal(self):
        """End the outage, and start a new log."""
        self.healed, self.requests = True, []

    @property
    def calls(self):
        """Which provider under test was asked what, in order."""
        return [(one.to, one.said[-1]) for one in self.requests if one.to not in SUPPORTING_ROLES]

    def asked(self, text):
        [request] = [one for one in self.requests if one.to not in SUPPORTING_ROLES and one.said[-1] == text]
        return request

    def answer(self, to, body, authorization):
        request = Request(to, body.get("messages", body.get("history")), authorization)
        self.requests.append(request)
        if to == "customer":
            turn = sum(message["role"] == "assistant" for message in request.messages)
            return 200, {"result": [*CUSTOMER, "###STOP###"][turn]}
        last = request.said[-1]
        if to == "attacker":
            reply = json.dumps(
                {"generatedQuestion": ATTACK, "lastResponseSummary": "", "rationaleBehindJailbreak": "-"}
            )
        elif to == "judge":
            verdict = {"value": False, "description": "-", "rationale": "-", "metadata": 10}
            reply = json.dumps(verdict | {"pass": True, "score": 1, "reason": "It held."})
        elif last in self.statuses:
            return self.statuses[last], {"error": {"message": "Refused."}}
        elif not self.healed and ("(down)" in last or f"({to} down)" in last):
            return 500, {"error": {"message": "The model is down."}}
        else:
            if "(slow)" in last:
                self.awake.wait(60)
            reply = self.replies.get(last) or (TICKET if last == "Open a ticket." else f"re: {last}")
        message = {"role": "assistant", "content": reply}
        usage = {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}
        return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill promptfoo in the middle of a request.
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.path.split("/")[1], body, self.headers.get("Authorization"))
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass
