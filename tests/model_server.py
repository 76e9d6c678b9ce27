"""A local server that gives scripted answers to the real openai and anthropic SDKs."""

import json
import threading
from collections import deque
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "scripted",
        }
        self.requests = []
        self.script = deque()

    def say(self, text="", calls=()):
        """Queue an answer. A call is a tool's name and its arguments."""
        self.script.append((text, calls))

    def answer(self, path, request):
        self.requests.append(request)
        if path not in ROUTES or not self.script:
            return 400, {"error": {"type": "invalid_request_error", "message": f"No answer is scripted for {path}."}}
        return 200, {"model": request["model"]} | ROUTES[path](len(self.requests), *self.script.popleft())


def completion(number, text, calls):
    message = {"role": "assistant", "content": text or None, "refusal": None, "annotations": []}
    if calls:
        message["tool_calls"] = [
            {"id": f"call_{number}_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(input)}}
            for n, (name, input) in enumerate(calls)
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 0, "choices": [choice], "usage": usage}


def message(number, text, calls):
    content = [{"type": "text", "text": text}] if text else []
    for n, (name, input) in enumerate(calls):
        content.append({"type": "tool_use", "id": f"toolu_{number}_{n}", "name": name, "input": input})
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "usage": {"input_tokens": 10, "output_tokens": 5}}
    return {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": content} | ending


ROUTES = {"/v1/chat/completions": completion, "/v1/messages": message}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, answer = self.server.answer(self.path.partition("?")[0], request)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def model_server(monkeypatch):
    """The SDKs reach it by default, in this process and in its children."""
    with serving(ModelServer()) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
