"""Python programs with the real packages. python/scenarios.py says how their mistakes are marked."""

import ast
import json
import pathlib
import re

import pytest

PROGRAMS = pathlib.Path(__file__).resolve().parent / "python"
HOOKS = PROGRAMS.parents[2] / "python"
PACKAGES = ["pycuda", "cupy", "numba", pytest.param("torch", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("package", PACKAGES)
def test_correct_scenarios_are_silent_and_checked(python, device, package):
    outcome = python(f"with_{package}.py", needs=[package], cwd=PROGRAMS)
    outcome.assert_clean()
    # On a GPU, CuPy's sum runs code that has no PTX.
    assert outcome.summary["unchecked_launches"] <= 2 * (package == "cupy" and device == "gpu"), outcome.stderr
    assert "limitations" not in outcome.summary, outcome.stderr


@pytest.mark.parametrize("package", PACKAGES)
def test_mistakes_are_found(python, package):
    program = PROGRAMS / f"with_{package}.py"
    outcome = python(program, "faulty", needs=[package], cwd=PROGRAMS)
    lines = enumerate(program.read_text().splitlines(), 1)
    marks = {(mark[1], number): mark[2] for number, line in lines if (mark := re.search(r"<- ([\w-]+): (.*)", line))}
    assert outcome.places() == sorted(marks), outcome.stderr
    for finding in outcome.findings:
        assert finding["file"] == program.name
        assert marks[finding["kind"], finding["line"]] in json.dumps(finding), outcome.stderr


def test_launch_and_allocation_have_their_callers(python):
    (finding,) = python(PROGRAMS / "nested.py", needs=["cupy"], cwd=PROGRAMS).findings
    assert (finding["file"], finding["line"]) == ("nested_kernel.cu", 2)
    assert sorted((place["role"], place["line"]) for place in finding["related"]) == [
        ("allocation", 10),
        ("allocation-caller", 17),
        ("launch", 14),
        ("launch-caller", 18),
    ]


def test_unknown_version_runs_and_says_what_is_lost(python, tmp_path):
    (tmp_path / "cupy").mkdir()
    (tmp_path / "cupy" / "__init__.py").write_text("answer = 'ok'")
    outcome = python("-c", "import cupy; print(cupy.answer)", cwd=tmp_path)
    outcome.assert_clean()
    limitation = outcome.summary["limitations"][0]
    assert limitation.startswith("the types of CuPy's arguments are not checked: cuwhy does not know this version")
    assert f"cuwhy: {limitation}\n" in outcome.stderr


def test_isolated_python_is_still_checked(python):
    outcome = python("-E", PROGRAMS / "nested.py", needs=["cupy"], environment={"CUPY_CACHE_IN_MEMORY": "1"})
    assert (outcome.summary["launches"], outcome.summary["unchecked_launches"]) == (1, 0), outcome.stderr
    assert "without cuwhy's hooks" in outcome.summary["limitations"][0]


def test_own_sitecustomize_still_runs(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("answer = 'ok'")
    program = "import sitecustomize; print(sitecustomize.answer)"
    python("-c", program, environment={"PYTHONPATH": str(tmp_path)}).assert_clean()


@pytest.mark.parametrize("file", sorted(HOOKS.rglob("*.py")), ids=lambda file: file.stem)
def test_hooks_have_the_syntax_of_python_3_8(file):
    assert ast.parse(file.read_text(), feature_version=(3, 8)).body
