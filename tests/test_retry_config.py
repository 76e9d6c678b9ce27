"""Which promptfoo config a retry takes when the operator names none."""

from uuid import uuid4

import pytest

from evals.models import Eval
from evals.retrying import lifecycle
from evals.retrying.runners import remember, runner_for, settled_runner
from tests.logs import row


@pytest.fixture
def run(db, load):
    run = load([row(status="error")])
    run.origins.update(header={"config": {"description": "Shop", "providers": ["echo"]}})
    return Eval.objects.get()


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Go to a new copy of the eval's project, and return its config."""

    def enter(name):
        config = tmp_path / name / "promptfooconfig.yaml"
        config.parent.mkdir()
        config.write_text("description: Shop\nproviders: [echo]\n")
        monkeypatch.chdir(config.parent)
        return config

    return enter


def test_a_worker_runs_the_config_that_the_preview_found(run, enter):
    previewed = enter("server")
    lifecycle.record(run, run.results.all(), "", uuid4())
    other = enter("worker")

    assert settled_runner(Eval.objects.get()).config == previewed
    assert runner_for(Eval.objects.get()).config == other  # A new retry looks in its own folder again.


def test_a_named_config_stands_until_its_project_moves(run, enter, tmp_path):
    named = enter("old")
    remember(run, {"kind": "promptfoo", "config": str(named), "timeout": 7})
    moved = enter("new")
    assert runner_for(run).config == named

    named.parent.rename(tmp_path / "elsewhere")

    assert (runner_for(run).config, runner_for(run).timeout) == (moved, 7)
