"""The reports on the forum cases, word for word. --refresh keeps the present ones; read them first."""

import pathlib
import re

import pytest
from test_cases import build, header

HERE = pathlib.Path(__file__).resolve().parent
GOLDENS = HERE / "goldens"
CASES = sorted((HERE / "cases").glob("forum_*"))


def findings_text(stderr):
    """Without what the program printed, the summary, or addresses and their halves."""
    paragraphs = re.findall(r"^(?:error|warning)\[.*?\n\n", stderr, re.MULTILINE | re.DOTALL)
    return re.sub(r"(?<=0x)[0-9a-f]{6,}|(?<=receives )-?\d+", "...", "".join(paragraphs)).rstrip("\n") + "\n"


@pytest.mark.cpu
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_report_is_the_golden_one(run, python, nvcc, pytestconfig, case):
    # The checks of races and unset values have tests of their own, and are slow on these large images.
    how = {"options": ["--check", "fast"], "cwd": case.parent}
    if case.suffix == ".py":
        outcome = python(case.name, **how)
    else:
        outcome = run(build(nvcc, case, *header(case, "Faulty-flags")), **how)
    assert outcome.findings, outcome.stderr
    golden = GOLDENS / f"{case.stem}.txt"
    if pytestconfig.getoption("--refresh"):
        golden.write_text(findings_text(outcome.stderr))
    assert findings_text(outcome.stderr) == golden.read_text()


def test_manual_quotes_the_golden_reports():
    quoted = re.findall(r"```\n(error\[.*?)```", (HERE.parents[1] / "docs" / "causes.md").read_text(), re.DOTALL)
    assert quoted
    for report in quoted:
        assert any(report in golden.read_text() for golden in GOLDENS.iterdir()), report
