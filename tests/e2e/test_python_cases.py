"""The cases that are Python programs. test_cases.py says what their headers mean."""

import pathlib

import pytest
from test_cases import header, marked_lines

FOLDER = pathlib.Path(__file__).resolve().parent / "cases"
CASES = [
    pytest.param(case, id=case.stem, marks=[pytest.mark.gpu] * ("gpu" in header(case, "Needs")))
    for case in sorted(FOLDER.glob("*.py"))
]


def packages(case):
    return [need for need in header(case, "Needs") if need != "gpu"]


@pytest.mark.parametrize("case", CASES)
def test_fixed_version_is_silent(python, case):
    python(case, "--fixed", needs=packages(case)).assert_clean()


@pytest.mark.parametrize("case", CASES)
def test_faulty_version_is_found(python, case):
    outcome = python(case, needs=packages(case), cwd=FOLDER)
    kinds = [{finding["kind"], finding.get("cause", {}).get("kind")} for finding in outcome.findings]
    assert any(
        found & set(header(case, "Expect")) and finding["file"] == case.name and finding["line"] in marked_lines(case)
        for found, finding in zip(kinds, outcome.findings, strict=True)
    ), outcome.stderr
    assert set(header(case, "Cause")) <= set().union(*kinds), outcome.stderr
    assert len(outcome.findings) <= 4, outcome.stderr
    assert outcome.status != 0
