"""On the CPU device, a kernel that can never end is reported and stopped; one that only waits long is left alone."""

import pytest
from test_scenarios import LINES, PROGRAMS, marks_of, names_in

pytestmark = pytest.mark.cpu
SOURCE = "deadlocks.cu"


@pytest.fixture
def program(nvcc):
    return nvcc(PROGRAMS / SOURCE, *LINES, "-arch=compute_90")


@pytest.mark.parametrize("scenario", names_in(SOURCE))
def test_a_wait_that_ends_is_no_finding(run, program, scenario):
    run(program, scenario).assert_clean()


@pytest.mark.parametrize("scenario", [name for name in names_in(SOURCE) if marks_of(SOURCE, name)])
def test_a_wait_in_vain_is_found_at_its_line(run, program, scenario):
    outcome = run(program, scenario, "faulty")
    assert (outcome.status, outcome.places()) == (1, marks_of(SOURCE, scenario)), outcome.stderr


def test_the_report_says_who_waits_for_what(run, program):
    polling, held_up, unstarted, _ = run(program, "more_blocks_than_fit", "faulty").findings[0]["notes"]
    assert polling.startswith("264 threads of 264 blocks wait at ")
    assert polling.endswith("for a value in memory that nobody can change; the first is thread 0 of block 0")
    assert held_up.endswith("at a barrier, for the rest of the block; the first is thread 1 of block 0")
    assert unstarted.startswith("5 more blocks cannot start")


@pytest.mark.parametrize("flags", [("-lineinfo",), ("-G",)], ids=str)
@pytest.mark.parametrize("checks", ["all", "calls"])
def test_a_flag_that_is_set_only_after_the_barrier(run, nvcc, flags, checks):
    case = PROGRAMS.parent / "cases" / "flag_set_only_after_the_barrier.cu"
    outcome = run(nvcc(case, "-g", *flags), options=["--check", checks])
    assert outcome.places() == [("deadlock", 12)], outcome.stderr
    assert [place["line"] for place in outcome.findings[0]["related"]] == [12, 15, 23]
