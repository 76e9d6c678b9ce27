"""The same work for promptfoo and for replaylog. Each answer is checked against the corpus's facts."""

import json
import os
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, quote_plus, urlsplit

from tests.benchmarks import corpus, measure

LOOPBACK = Path(__file__).parents[1] / "promptfoo" / "loopback.cjs"
PROMPTFOO_VERSION = "0.126.0"


class Promptfoo:
    name = "promptfoo"

    def __init__(self, folder, facts):
        self.folder, self.facts, self.program = folder / "promptfoo", facts, shutil.which("promptfoo")
        if not self.program:
            sys.exit(f"The benchmark needs promptfoo {PROMPTFOO_VERSION} on PATH. .ci/run installs it.")
        self.environment = os.environ | {
            "PROMPTFOO_CONFIG_DIR": str(self.folder),
            "PROMPTFOO_DISABLE_TELEMETRY": "true",
            "PROMPTFOO_DISABLE_UPDATE": "true",
            "NODE_OPTIONS": f'--require "{LOOPBACK}"',
            "REFUSED_HOSTS": str(folder / "refused-hosts"),
        }

    def run(self, *args):
        return measure.run([self.program, *args], self.environment)

    def import_afresh(self, path):
        shutil.rmtree(self.folder, ignore_errors=True)
        return self.run("import", path)

    def command(self):
        """Its start-up alone."""
        ran = self.run("--version")
        assert PROMPTFOO_VERSION in ran.output, ran.output
        return ran

    @contextmanager
    def serving(self):
        port = measure.free_port()
        with measure.serving([self.program, "view", "-n", "-p", port], self.environment, port) as self.client:
            yield

    def _table(self, query):
        seconds, body = self.client.time(f"/api/eval/{self.facts.eval_id}/table?offset=0&limit=50{query}")
        answer = json.loads(body)
        assert len(answer["table"]["body"]) == min(50, answer["filteredCount"])
        return seconds, answer["filteredCount"]

    def list(self, selection):
        return self._table(
            {"": "", "failing-only": "&filterMode=failures", "errors-only": "&filterMode=errors"}[selection]
        )

    def search(self, words):
        return self._table(f"&search={quote(words)}")

    def cold_link(self, browser):
        url = f"{self.client.url}/eval/{self.facts.eval_id}#details-row-1-prompt-1"
        return measure.cold_link(browser, url, self.facts.first_answer, within="[role=dialog], .MuiDrawer-root")


class Replaylog:
    name = "replaylog"

    def __init__(self, folder, facts, **variables):
        self.folder, self.facts = folder / "replaylog", facts
        self.program = Path(sys.executable).with_name("replaylog")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("REPLAYLOG_")}
        ours = {"REPLAYLOG_HOME": str(self.folder), "PROMPTFOO_CONFIG_DIR": str(folder / "none")}
        self.environment = inherited | ours | variables

    def run(self, *args, **options):
        return measure.run([self.program, *args], self.environment, **options)

    def import_afresh(self, path):
        shutil.rmtree(self.folder, ignore_errors=True)
        return self.run("import", path)

    def command(self):
        """A whole search."""
        ran = self.run("search", f'"{corpus.RARE_PHRASE}"', "--json")
        assert json.loads(ran.output)["total"] == corpus.RARE_TIMES
        return ran

    @contextmanager
    def serving(self):
        port = measure.free_port()
        command = [self.program, "serve", "--no-browser", "--port", port]
        with measure.serving(command, self.environment, port) as self.client:
            link = urlsplit(self.run("login").output.strip())
            response, _ = self.client.request(f"{link.path}?{link.query}")
            cookies = [value.partition(";")[0] for name, value in response.getheaders() if name == "Set-Cookie"]
            self.cookies = dict(cookie.split("=", 1) for cookie in cookies)
            self.client.headers["Cookie"] = "; ".join(cookies)
            yield

    def list(self, selection):
        seconds, body = self.client.time(f"/evals/{self.facts.eval_id}/?show={selection}")
        rows, total = body.count("data-row"), re.search(r"1–[\d,]+ of ([\d,]+)", body)
        count = int(total[1].replace(",", "")) if total else rows
        assert rows >= min(50, count)
        return seconds, count

    def search(self, words):
        seconds, body = self.client.time("/search/?q=" + quote_plus(f'"{words}"'))
        total = re.search(r">([\d,]+) conversations?<", body)
        assert bool(total) == ("<mark>" in body)
        return seconds, int(total[1].replace(",", "")) if total else 0

    def cold_link(self, browser):
        path = json.loads(self.run("replay", f"{self.facts.eval_id}:0", "--json").output)["url"]
        cookies = [{"name": name, "value": value, "url": self.client.url} for name, value in self.cookies.items()]
        return measure.cold_link(browser, self.client.url + path, self.facts.first_answer, cookies, ".transcript")
