"""Runs the leak audit after each test and after the suite, with or without parallel workers."""

import os
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path

import pytest

from . import audit

FOLDER = pytest.StashKey[Path]()
VARIABLE = "ECLUSE_TEST_EVIDENCE"


def _is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def pytest_configure(config: pytest.Config) -> None:
    if not _is_worker(config):
        os.environ[VARIABLE] = tempfile.mkdtemp(prefix="ecluse-evidence-")
        config.add_cleanup(lambda: shutil.rmtree(config.stash[FOLDER]))
    config.stash[FOLDER] = Path(os.environ[VARIABLE])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    audit.current = audit.Case(item.nodeid)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    try:
        yield
    finally:
        # What a child process printed without a pipe or a file of its own.
        for when, stream, text in item._report_sections:
            audit.current.add(audit.Place(f"{stream} in {when}", text.encode(), is_file=True))
        audit.current.keep(item.config.stash[FOLDER], str(os.getpid()))
    audit.current.check()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None, None, None]:
    yield
    if _is_worker(session.config):
        return
    leaks, line = audit.conclude(session.config.stash[FOLDER])
    terminal = session.config.get_terminal_writer()
    for place, values in leaks.items():
        terminal.line(f"LEAKED in {place}: {values}", red=True)
    terminal.line(line)
    if leaks:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
