"""Agents that append and people who browse, until they are told to stop."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import requests

from tests.conftest import wait_for
from tests.faults.machines import PATIENCE, browser

PAGES = ("/", "/conversations/", "/search/?q=question")
UNANSWERED = 0


class Crowd:
    def __init__(self, sites, agents=8, people=0):
        self.sites, self.people, self.stop = sites, people, Event()
        self.acknowledged = [[] for _ in range(agents)]
        self.waits = {"append": [], "page": [], "sign-in": []}
        self.answers = []

    def __enter__(self):
        self.pool = ThreadPoolExecutor(len(self.acknowledged) + self.people)
        self.tasks = [self.pool.submit(self._append, number) for number in range(len(self.acknowledged))]
        self.tasks += [self.pool.submit(self._browse, self.sites[0]) for _ in range(self.people)]
        return self

    def __exit__(self, *error):
        self.stop.set()
        for task in self.tasks:
            task.result()
        self.pool.shutdown()

    @property
    def statuses(self):
        return Counter(self.answers.copy())

    def wait_for_everyone(self):
        before = list(map(len, self.acknowledged))
        wait_for(lambda: all(len(now) > then for now, then in zip(self.acknowledged, before, strict=True)), PATIENCE)

    def assert_nothing_lost_or_doubled(self):
        for number, acknowledged in enumerate(self.acknowledged):
            stored = self.sites[0].history(f"agent-{number}")
            assert stored in (acknowledged, [*acknowledged, str(len(acknowledged))])  # The last may lack its answer.

    def _append(self, number):
        """Send each message again, under the same key, until it is acknowledged."""
        acknowledged = self.acknowledged[number]
        for turn in count():
            if self.stop.is_set():
                return
            site, text = self.sites[turn % len(self.sites)], str(len(acknowledged))
            if self._ask("append", site.append, f"agent-{number}", text, key=text):
                acknowledged.append(text)

    def _browse(self, site):
        while not self.stop.is_set():
            with browser() as session:
                self._ask("sign-in", session.get, site.link, timeout=PATIENCE)
                for page in PAGES:
                    self._ask("page", session.get, site.address + page, timeout=PATIENCE)

    def _ask(self, kind, send, *args, **options):
        started = time.monotonic()
        try:
            status = send(*args, **options).status_code
        except requests.RequestException:
            status = UNANSWERED
        self.answers.append(status)
        self.waits[kind].append(time.monotonic() - started)
        if status != 200:
            self.stop.wait(0.05)
        return status == 200
