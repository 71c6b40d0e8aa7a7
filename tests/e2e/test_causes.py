"""Each mistake in a grid, guard or index gets its own cause and no other; its correct twin stays silent."""

import pathlib
import re

import pytest

PROGRAM = pathlib.Path(__file__).resolve().parent / "programs" / "causes.cu"
SOURCE = PROGRAM.read_text()
SCENARIOS = re.findall(r"^SCENARIO\((\w+)\)", SOURCE, re.MULTILINE)
MARKS = {
    name: (kind, number, cause)
    for number, line in enumerate(SOURCE.splitlines(), 1)
    for name, kind, cause in re.findall(r"// <- (\w+) ([\w-]+) ([\w-]+)", line)
}
# Spare threads also collide with the next row's; that is the race check's to find.
OPTIONS = ["--check", "fast"]


@pytest.fixture
def program(nvcc):
    return nvcc(PROGRAM, "-std=c++20", "-g", "-lineinfo")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_correct_scenario_is_silent(run, program, scenario):
    run(program, scenario, options=OPTIONS).assert_clean()


@pytest.mark.parametrize("scenario", MARKS)
def test_mistake_has_its_cause(run, program, scenario):
    outcome = run(program, scenario, "faulty", options=OPTIONS)
    found = [(each["kind"], each["line"], each.get("cause", {"kind": "none"})["kind"]) for each in outcome.findings]
    assert found == [MARKS[scenario]], outcome.stderr
