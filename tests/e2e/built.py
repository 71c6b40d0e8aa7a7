"""Programs that several test modules run, and a way to call any command of cuwhy."""

import os
import pathlib
import subprocess

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
ROOT = PROGRAMS.parents[2]
LINES = ("-g", "-lineinfo")


def line_of(program, comment):
    return next(
        number for number, line in enumerate((PROGRAMS / program).read_text().splitlines(), 1) if comment in line
    )


def overflow_in(kernel):
    """The finding of one of hardships.cu's kernels."""
    return ("out-of-bounds", line_of("hardships.cu", f"// in {kernel}"))


def hardships(nvcc, *flags):
    return nvcc(PROGRAMS / "hardships.cu", *LINES, *flags)


def paint_library(nvcc):
    return nvcc(PROGRAMS / "paint.cu", *LINES, "-DLIBRARY", "-shared", "-Xcompiler", "-fPIC", suffix=".so")


def call(*command, environment=None, **more):
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
        **more,
    )
