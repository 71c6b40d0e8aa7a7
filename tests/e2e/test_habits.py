"""What users of compute-sanitizer, and of terminals, expect."""

import os
import pty
import re
import subprocess

import pytest
from built import ROOT, call, hardships, overflow_in

COUNT_UP, CLEAR = overflow_in("count_up"), overflow_in("clear")


@pytest.fixture
def faulty(nvcc):
    return (hardships(nvcc), "two-kernels", "101")


@pytest.mark.parametrize(
    ("tool", "checks"),
    [("memcheck", "calls"), ("racecheck", "races streams"), ("initcheck", "init"), ("synccheck", "sync")],
)
def test_tool_chooses_checks(run, tool, checks):
    assert run("true", options=["--tool", tool]).summary["checks"] == ["memory", *checks.split()]


def test_a_command_line_for_compute_sanitizer_runs(cuwhy, faulty):
    words = "--tool memcheck --leak-check=full --target-processes all --show-backtrace=no --error-exitcode 42 -q"
    done = call(cuwhy, *words.split(), *faulty)
    assert (done.returncode, done.stdout, done.stderr.count("error[")) == (42, "ok\n", 2)
    clean = call(cuwhy, *words.split(), *faulty[:2], "100")
    assert (clean.returncode, clean.stderr) == (0, "")


def test_error_exitcode_gives_way_to_the_program(run, faulty):
    assert run(*faulty, options=["--error-exitcode=0"]).status == 0
    assert run(faulty[0], "exit", "101", options=["--error-exitcode=9"]).status == 3


@pytest.mark.parametrize(
    ("options", "found", "unchecked"),
    [
        ("--kernel-name kns=count", [COUNT_UP], 1),
        ("--kernel-name kne=_Z5clearIiEvPT_", [CLEAR], 3),
        ("--kernel-name kne=count", [], 4),
        ("--kernel-name clear", [CLEAR], 3),
        ("--kernel-name kne=clear,kns=_up", [COUNT_UP, CLEAR], 0),
        ("--kernel-name regex=^_Z[0-9]{1,2}c --kernel-name-exclude count*", [CLEAR], 3),
        ("--launch-skip 1", [COUNT_UP], 1),
        ("--launch-count 2", [CLEAR], 2),
        ("--kernel-name count_up -s 1 -c 1", [COUNT_UP], 3),
        ("--kernel-name count_up -s 2", [], 3),
    ],
)
def test_filters(run, faulty, options, found, unchecked):
    outcome = run(*faulty, options=options.split())
    assert (outcome.places(), outcome.summary["unchecked_launches"]) == (found, unchecked), outcome.stderr
    assert ("not checked" in outcome.stderr) == (unchecked != 0)


def test_require_checked(run, faulty):
    correct = (*faulty[:2], "100")
    run(*correct, options=["--require-checked"]).assert_clean()
    outcome = run(*correct, options=["--require-checked", "-s", "1"])
    assert (outcome.status, outcome.findings) == (1, [])
    assert "--require-checked fails the run" in outcome.stderr


@pytest.mark.parametrize(("level", "status", "kinds"), [("full", 1, ["leak"]), ("no", 0, [])])
def test_leak_check(run, nvcc, level, status, kinds):
    leaking = nvcc(ROOT / "tests/e2e/cases/scratch_buffer_left_out_of_cleanup.cu")
    outcome = run(leaking, options=["--leak-check", level])
    assert (outcome.status, [finding["kind"] for finding in outcome.findings]) == (status, kinds)


def test_print_limit_leaves_the_json_whole(run, faulty):
    outcome = run(*faulty, options=["--print-limit", "1"])
    assert (outcome.stderr.count("error["), len(outcome.findings)) == (1, 2)
    assert "hides 1 more finding" in outcome.stderr
    assert "2 errors in 4 launches" in outcome.stderr


def test_log_file(run, faulty, tmp_path):
    outcome = run(*faulty, options=["--log-file", "%q{JOB}-%p-%q{UNSET}%%.log"], cwd=tmp_path, environment={"JOB": "a"})
    (log,) = tmp_path.glob("*.log")
    assert re.fullmatch(r"a-\d+-%\.log", log.name)
    assert (log.read_text().count("error["), outcome.stderr, outcome.status) == (2, "", 1)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--kernel-name=name=blur", "is not a kernel filter"),
        ("--kernel-name=regex=(", "regular expression"),
        ("--launch-skip=-1", "whole number"),
        ("--error-exitcode=256", "0 to 255"),
        ("--log-file=/proc/none/log", "cannot write"),
        ("--tool=leakcheck", "memcheck"),
        ("--save=records", "--save"),
    ],
)
def test_bad_option_is_refused_before_the_program_runs(cuwhy, option, words):
    done = call(cuwhy, "run", option, "echo", "ran")
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def on_terminal(*command, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen(command, stderr=theirs, stdin=subprocess.PIPE, env=environment) as running:
        os.close(theirs)
        text = os.read(ours, 1 << 16).decode()
        running.stdin.close()
    os.close(ours)
    return text


def test_color_only_on_a_terminal(cuwhy):
    command = (cuwhy, "report", ROOT / "tests/e2e/samples/report-1.json")
    assert "\x1b[1;31merror[out-of-bounds]\x1b[0m" in on_terminal(*command)
    assert "\x1b" not in on_terminal(*command, NO_COLOR="1") + on_terminal(*command, "--color=never")
    plain, colored = call(*command).stderr, call(*command, "--color=always").stderr
    assert re.sub("\x1b\\[[0-9;]*m", "", colored) == plain != colored


def test_progress_on_long_work(cuwhy):
    assert on_terminal(cuwhy, "check", "-").startswith("\rcuwhy: checking, 1 s")
