"""cuwhy as it is installed, and what comes with it for pytest, CMake and the shells."""

import json
import os
import re
import shutil
import sys

import pytest
from built import LINES, ROOT, call, hardships, paint_library


def succeed(*command, **more):
    done = call(*command, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(cuwhy, tmp_path_factory):
    """After `cmake --install` and a move."""
    if not (cuwhy.parent / "src/cli/cmake_install.cmake").exists():
        pytest.skip("needs the whole build folder")
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", cuwhy.parent, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "with space")


def assert_whole(prefix, nvcc, device):
    docs = prefix / "share/doc/cuwhy"
    assert (docs / "examples/blur.cu").read_bytes() == (ROOT / "examples/blur.cu").read_bytes()
    done = call(prefix / "bin/cuwhy", "run", "--device", device, nvcc(ROOT / "examples/blur.cu", *LINES), cwd="/")
    assert (done.returncode, done.stdout) == (1, "first pixel: 1\n"), done.stderr
    assert "reads past the end of `image`" in done.stderr
    listed = re.findall(r"`([a-z0-9-]+-dev|gcc)`", (docs / "NOTICE.md").read_text())
    assert sorted(path.name for path in (docs / "notices").iterdir()) == sorted([*listed, "CC0-1.0", "GPL-3", "LGPL-3"])


def test_cmake_install(prefix, nvcc, device):
    assert_whole(prefix, nvcc, device)


def pack(cuwhy, kind, folder):
    return succeed(sys.executable, ROOT / "packages/pack.py", cuwhy.parent, folder, "--only", kind).strip()


@pytest.mark.usefixtures("prefix")
def test_wheel(cuwhy, nvcc, device, tmp_path):
    succeed(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    succeed(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", pack(cuwhy, "wheel", tmp_path))
    assert_whole(tmp_path / "venv", nvcc, device)
    script = "from importlib.metadata import *; print(*entry_points(group='pytest11').names)"
    assert succeed(python, "-c", script) == "pytest_cuwhy\n"


@pytest.mark.usefixtures("prefix")
def test_deb(cuwhy, nvcc, device, tmp_path):
    deb = pack(cuwhy, "deb", tmp_path)
    succeed("dpkg-deb", "--extract", deb, tmp_path / "root")
    assert_whole(tmp_path / "root/usr", nvcc, device)
    assert re.fullmatch(r"libc6 \(>= 2\.\d+\)\n", succeed("dpkg-deb", "--field", deb, "Depends"))


SUITE = """
import ctypes, os, subprocess, pytest

def paint(threads):
    ctypes.CDLL(os.environ["LIBRARY"]).paint(threads, b"")

@pytest.mark.parametrize("threads", ["100", "128", "100", "110"], ids=list("abcd"))
def test_paint(threads):
    paint(int(threads))

@pytest.mark.parametrize("threads", ["101", "100"], ids=list("ef"))
def test_child(threads):
    subprocess.run([os.environ["PROGRAM"], "none", threads], check=True)

@pytest.mark.xfail(strict=True)
def test_known():
    paint(128)
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_fails_the_tests_that_cause_findings(prefix, nvcc, device, tmp_path, workers):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "known").write_text("kernel=paint_pixels")
    environment = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PYTHONPATH": prefix / "lib/python3/dist-packages",
        "LIBRARY": paint_library(nvcc),
        "PROGRAM": hardships(nvcc),
    }
    command = (sys.executable, "-m", "pytest", "-n", workers, "--cuwhy")
    done = call(*command, f"--cuwhy-options=--device {device}", cwd=tmp_path, environment=environment)
    assert sorted(re.findall(r"FAILED \S+\[(\w)\]", done.stdout)) == ["b", "d", "e"], done.stdout + done.stderr
    assert "3 failed, 3 passed, 1 xfailed" in done.stdout
    assert "writes past the end of `pixels`" in done.stdout
    assert done.returncode == 1
    options = f"--cuwhy-options=--device {device} --suppressions known"
    succeed(*command, options, "-k", "test_paint", cwd=tmp_path, environment=environment)


PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user NONE)
enable_testing()
find_package(cuwhy 0.1 REQUIRED)
add_executable(app IMPORTED)
set_target_properties(app PROPERTIES IMPORTED_LOCATION ${PROGRAM})
cuwhy_add_test(NAME right COMMAND app none 100)
cuwhy_add_test(NAME wrong COMMAND app none 101)
cuwhy_add_test(NAME excused COMMAND ${PROGRAM} none 101 OPTIONS --error-exitcode 0)
"""


def test_cmake_helper(prefix, nvcc, device, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    settings = [f"-DPROGRAM={hardships(nvcc)}", f"-DCUWHY_OPTIONS=--device={device}", f"-DCMAKE_PREFIX_PATH={prefix}"]
    succeed("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", *settings)
    done = call("ctest", cwd=tmp_path / "build")
    assert re.findall(r"\d - (\w+) \(Failed", done.stdout) == ["wrong"], done.stdout
    call(prefix / "bin/cuwhy", "report", "build/cuwhy-reports", "--json", "all.json", cwd=tmp_path)
    assert [finding["processes"] for finding in json.loads((tmp_path / "all.json").read_text())["findings"]] == [2]


@pytest.mark.parametrize(
    ("words", "offered"),
    [("cuwhy re", "report"), ("cuwhy run --launch-s", "--launch-skip"), ("cuwhy run --tool r", "racecheck")],
)
def test_bash_completion(cuwhy, words, offered):
    script = """. <("$0" completion bash); COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                _cuwhy cuwhy "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    assert succeed("bash", "-c", script, cuwhy, words) == offered + "\n"


@pytest.mark.skipif(not shutil.which("fish") or not shutil.which("zsh"), reason="needs fish and zsh")
def test_other_shells(cuwhy):
    script = "$argv[1] completion fish | source; complete -C 'cuwhy run --tool r'"
    assert succeed("fish", "-c", script, cuwhy).startswith("racecheck")
    succeed("zsh", "-n", input=succeed(cuwhy, "completion", "zsh"))


def test_man_page_has_every_option(cuwhy):
    page = succeed(cuwhy, "manual").replace("\\-", "-")
    for command in ("run", "check", "inspect", "doctor", "report"):
        options = set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", succeed(cuwhy, command, "--help"), re.M)) - {"--help"}
        assert set(re.findall(r"^\\fB.*?(--[a-z-]+)", page.split(f".SS {command}")[1].split(".SS")[0], re.M)) == options
