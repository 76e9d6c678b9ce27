"""FAULT_ROUNDS repeats each test with that many seeds."""

import os
import random

import pytest
from django.conf import settings

from tests.faults.machines import Machine


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(int(os.environ.get("FAULT_ROUNDS", 1))))


@pytest.fixture(autouse=True)
def chance(seed):
    return random.Random(seed)


@pytest.fixture(scope="session")
def template(tmp_path_factory, new_database):
    """A machine that has its schema and a token, for others to start from."""
    with Machine(tmp_path_factory.mktemp("template"), new_database()) as machine:
        machine.token = machine.run("token").strip()
    return machine


@pytest.fixture
def new_machine(template, tmp_path, request):
    """Give a machine with a database of its own. On PostgreSQL, that may be in a given tablespace."""

    def new_machine(home=None, tablespace="pg_default"):
        database = {}
        if settings.ON_POSTGRES:
            options = f"TEMPLATE {template.database_name} TABLESPACE {tablespace}"
            database = {"REPLAYLOG_DATABASE_URL": request.getfixturevalue("postgres").new_database(options)}
        machine = Machine(tmp_path / "machine", database, template.token, home)
        machine.copy_home_of(template)
        request.addfinalizer(machine.switch_off)
        return machine

    return new_machine


@pytest.fixture
def machine(new_machine):
    return new_machine()


@pytest.fixture
def blank(tmp_path, new_database):
    """A machine on which replaylog has never run."""
    with Machine(tmp_path / "blank", new_database()) as machine:
        yield machine
