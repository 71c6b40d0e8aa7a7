"""`pytest --cuwhy` runs the session under `cuwhy run`, and fails each test that causes an error."""

from __future__ import annotations

import ctypes
import itertools
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("cuwhy")
    group.addoption("--cuwhy", action="store_true", help="fail each test in which cuwhy finds an error")
    group.addoption("--cuwhy-options", default="", metavar="OPTIONS", help="options for `cuwhy run`")


def cuwhy_run(options: str) -> list[str]:
    program = shutil.which("cuwhy", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if program is None:
        raise pytest.UsageError("--cuwhy needs the program cuwhy on the PATH")
    return [program, "run", *shlex.split(options)]


# The checker must be in a process from its start. This comes before output is captured and conftest.py is imported.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Iterator[None]:
    given = early_config.known_args_namespace
    if given.cuwhy and "CUWHY_RUN" not in os.environ:
        arguments = sys.orig_argv[1:] if hasattr(sys, "orig_argv") else sys.argv
        command = [*cuwhy_run(given.cuwhy_options), "--", sys.executable, *arguments]
        os.execv(command[0], command)
    yield


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("cuwhy"):
        config.pluginmanager.register(Watcher(config))


class Watcher:
    """Gives each phase of a test a number, with which this process and its new children mark their facts."""

    def __init__(self, config: pytest.Config) -> None:
        self.command = cuwhy_run(config.getoption("cuwhy_options"))
        self.folder = config.invocation_params.dir
        self.facts = pathlib.Path(os.environ["CUWHY_RUN"], "facts")
        self.layer = ctypes.CDLL("libcuda.so.1")
        self.numbers = itertools.count(os.getpid() << 32)
        self.number = self.facts_before = 0

    def begin_phase(self) -> None:
        self.number = next(self.numbers)
        self.facts_before = self.facts.stat().st_size
        os.environ["CUWHY_TEST"] = str(self.number)
        self.layer.cuwhyBeginTest(ctypes.c_uint64(self.number))

    def end_phase(self) -> tuple[str, bool]:
        """The text of its findings, and whether they fail the test."""
        self.layer.cuwhyEndTest()
        with self.facts.open("rb") as facts:
            facts.seek(self.facts_before)
            if b" %d\t" % self.number not in facts.read():
                return "", False
        command = [*self.command, "--findings-of-test", str(self.number), "--", sys.executable]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", check=False)
        return (done.stdout + done.stderr).strip(), done.returncode != 0

    def pytest_runtest_logstart(self) -> None:
        self.begin_phase()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Iterator[None]:
        text, fails = self.end_phase()
        self.begin_phase()
        if fails and call.excinfo is None:
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.fail(text, pytrace=False), call.when).excinfo
        elif text:
            item.add_report_section(call.when, "cuwhy", text)
        yield
