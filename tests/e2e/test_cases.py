"""The mistakes that people really make. A case's header says what to expect; `<- here` marks where."""

import pathlib
import re
import shlex

import pytest

CASES = sorted((pathlib.Path(__file__).resolve().parent / "cases").glob("*.cu"))
KINDS = {
    "api-error",
    "barrier-divergence",
    "data-race",
    "device-pointer-on-host",
    "host-pointer-on-device",
    "incomplete-coverage",
    "invalid-copy",
    "invalid-free",
    "invalid-launch",
    "invalid-pointer",
    "leak",
    "misaligned-access",
    "out-of-bounds",
    "stream-race",
    "uninitialized-read",
    "uninitialized-value",
    "use-after-free",
    "warp-mask",
}


def header(case, name):
    found = re.search(rf"^(?://|#) {name}: (.*)$", case.read_text(), re.MULTILINE)
    return [word for word in shlex.split(found[1]) if word != "or"] if found else []


def marked_lines(case):
    return {number for number, line in enumerate(case.read_text().splitlines(), 1) if "<- here" in line}


def build(nvcc, case, *flags):
    return nvcc(case, "-g", "-lineinfo", *header(case, "Flags"), *flags)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_fixed_version_is_silent(run, nvcc, case):
    run(build(nvcc, case, "-DFIXED", *header(case, "Fixed-flags"))).assert_clean()


@pytest.mark.parametrize(
    "case", [case for case in CASES if KINDS.issuperset(header(case, "Expect"))], ids=lambda case: case.stem
)
def test_faulty_version_is_found(run, nvcc, case):
    outcome = run(build(nvcc, case, *header(case, "Faulty-flags")))
    marked = marked_lines(case)
    assert any(kind in header(case, "Expect") and line in marked for kind, line in outcome.places()), outcome.stderr
    assert len(outcome.findings) <= 4, outcome.stderr
    causes = {finding["cause"]["kind"] for finding in outcome.findings if "cause" in finding}
    assert causes <= set(header(case, "Cause")), outcome.stderr
    assert bool(causes) == bool(header(case, "Cause")), outcome.stderr
    assert (outcome.status == 0) == (header(case, "Expect") == ["leak"])
