"""Each scenario's mistake is found on its marked lines and nowhere else, and its correct twin stays silent."""

import pathlib
import re

import pytest

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
LINES = ("-std=c++20", "-g", "-lineinfo")
BUILDS = {
    "accesses.cu": {"plain": LINES, "debug": ("-std=c++20", "-g", "-G"), "sm_90": (*LINES, "-arch=sm_90", "-rdc=true")},
    "function_pointers.cu": {"plain": LINES, "debug": ("-std=c++20", "-g", "-G", "-arch=sm_90")},
    "arena.cu": {"plain": LINES},
    "meetings.cu": {"plain": LINES, "debug": ("-std=c++20", "-g", "-G")},
    "pipelines.cu": {"plain": (*LINES, "-arch=sm_80")},
    "races.cu": {"plain": (*LINES, "-arch=sm_80"), "debug": ("-std=c++20", "-g", "-G")},
    "unset.cu": {"plain": LINES},
    "matrices.cu": {"plain": (*LINES, "-arch=sm_80")},
    "libraries.cu": {"plain": (*LINES, "-arch=sm_80"), "debug": ("-std=c++20", "-g", "-G", "-arch=sm_90")},
    "copies.cu": {"plain": (*LINES, "-lcuda"), "optimised": (*LINES, "-lcuda", "-O2", "-cudart", "shared")},
    "textures.cu": {"plain": LINES},
    "streams.cu": {"plain": LINES, "per-thread": (*LINES, "-O2", "--default-stream", "per-thread")},
    "calls.cu": {
        "plain": (*LINES, "-lcuda"),
        "per-thread": (*LINES, "-lcuda", "-O2", "-arch=sm_90", "-cudart", "shared", "--default-stream", "per-thread"),
    },
}
WITHOUT_PTX = ("-std=c++20", "-g", "-gencode", "arch=compute_90,code=sm_90")


def names_in(program):
    return re.findall(r"^SCENARIO\((\w+)\)", (PROGRAMS / program).read_text(), re.MULTILINE)


def marks_of(program, scenario):
    lines = enumerate((PROGRAMS / program).read_text().splitlines(), 1)
    return sorted((kind, number) for number, line in lines for kind in re.findall(rf"<- {scenario} ([\w-]+)", line))


ALL = [(program, build, name) for program, builds in BUILDS.items() for build in builds for name in names_in(program)]


@pytest.mark.parametrize(("program", "build", "scenario"), ALL)
def test_correct_scenario_is_silent_and_checked(run, nvcc, program, build, scenario):
    outcome = run(nvcc(PROGRAMS / program, *BUILDS[program][build]), scenario)
    outcome.assert_clean()
    assert outcome.summary["unchecked_launches"] == 0, outcome.stderr


@pytest.mark.parametrize(("program", "build", "scenario"), [each for each in ALL if marks_of(each[0], each[2])])
def test_mistake_is_found(run, nvcc, program, build, scenario):
    outcome = run(nvcc(PROGRAMS / program, *BUILDS[program][build]), scenario, "faulty")
    marks = marks_of(program, scenario)
    assert outcome.places() == marks, outcome.stderr
    assert outcome.status == (0 if marks[0][0] == "leak" else 1)


@pytest.mark.gpu
@pytest.mark.parametrize("scenario", names_in("without_ptx.cu"))
def test_kernel_without_ptx_has_its_arguments_checked(run, nvcc, scenario):
    program = nvcc(PROGRAMS / "without_ptx.cu", *WITHOUT_PTX)
    correct = run(program, scenario)
    correct.assert_clean()
    assert (correct.summary["launches"], correct.summary["unchecked_launches"]) == (1, 1)
    assert run(program, scenario, options=["--require-checked"]).status == 1
    faulty = run(program, scenario, "faulty")
    assert faulty.places() == marks_of("without_ptx.cu", scenario), faulty.stderr
    assert faulty.findings[0]["parameter"] == "values"


@pytest.mark.cpu
def test_image_without_ptx_is_refused_on_the_cpu_device(run, nvcc):
    outcome = run(nvcc(PROGRAMS / "without_ptx.cu", *WITHOUT_PTX), "host_argument")
    assert outcome.status == 2
    assert "PTX" in outcome.report["obstacles"][0]["message"]
    assert "-arch" in outcome.stderr or "-gencode" in outcome.stderr
    assert outcome.findings == []
