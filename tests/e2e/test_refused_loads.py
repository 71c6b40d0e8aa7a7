"""`cuwhy run` says why a load of PTX was refused."""

import pathlib

import pytest

PROGRAM = pathlib.Path(__file__).resolve().parent / "programs" / "refused_loads.cu"


@pytest.fixture
def load(run, nvcc):
    return lambda way: run(nvcc(PROGRAM, "-g", "-lcuda"), way)


@pytest.mark.parametrize(
    ("way", "status", "says"),
    [
        ("mistakes", 218, "line 6: `add.u64` expects .u64 here, but `r` is .b32"),
        ("mistakes", 218, "line 7: `q` is not declared"),
        ("library", 218, "widen it with `cvt.u64.u32`"),
        ("linker", 218, "widen it with `cvt.u64.u32`"),
        ("path", 200, "was given the path `kernels/blur.ptx`"),
        ("no-nul", 218, "lacks its closing NUL"),
        ("mark", 200, "byte-order mark"),
        ("utf16", 200, "UTF-16"),
        ("version", 222, "PTX 9.9"),
        ("target", 218, "PTX for sm_121a cannot be compiled"),
        ("no-context", 201, "no context is current"),
        ("null-options", 1, "their arrays are null"),
        ("unknown-option", 1, "JIT option 1 is 500"),
        ("size-as-pointer", 1, "SIZE_BYTES is given as a pointer"),
    ],
)
def test_refusal_is_one_finding_with_its_cause(load, way, status, says):
    outcome = load(way)
    assert [finding["kind"] for finding in outcome.findings] == ["invalid-ptx"], outcome.stderr
    assert outcome.findings[0]["file"].endswith(PROGRAM.name)
    assert says in outcome.stderr
    assert outcome.stdout.split()[0] == str(status)


def test_program_gets_its_log_and_the_report_the_inner_place(load):
    outcome = load("log")
    assert "line 6; error" in outcome.stdout
    assert {"role": "inner", "file": "<PTX>", "line": 6, "column": 15} in outcome.findings[0]["related"]


def test_valid_text_is_silent(load):
    load("valid").assert_clean()
