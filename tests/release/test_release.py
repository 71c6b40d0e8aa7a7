"""What scripts/release has built, under qemu-user on Debian 11's glibc 2.31."""

import json
import os
import pathlib
import re
import subprocess

import pytest

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]


class Release:
    def __init__(self, arch, folder):
        self.folder, self.build = folder, ROOT / f"build-{arch}"
        toolchain = ROOT / ".toolchain" / arch
        self.emulator = [f"qemu-{arch}", "-L", toolchain / "root"]
        self.compiler = toolchain / f"compiler/bin/{arch}-conda-linux-gnu-gcc"

    def compile(self, *arguments):
        subprocess.run([self.compiler, "-g", "-O2", *arguments], cwd=self.folder, check=True)

    def cuwhy(self, command, *arguments):
        """Its status, its output and its report."""
        done = subprocess.run(
            [*self.emulator, self.build / "cuwhy", command, "--json", "report.json", *arguments],
            env=os.environ | {"LD_LIBRARY_PATH": str(self.folder), "XDG_CACHE_HOME": str(self.folder)},
            cwd=self.folder,
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout, json.loads((self.folder / "report.json").read_text())


@pytest.fixture
def release(pytestconfig, tmp_path):
    release = Release(pytestconfig.getoption("--arch"), tmp_path)
    driver = ROOT / "tests/e2e/stand_in_driver.c"
    release.compile("-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", driver, "-o", "libcuda.so.1")
    return release


def test_needs_nothing_but_an_old_glibc(release):
    for binary in (release.build / "cuwhy", *release.build.glob("lib/cuwhy/*.so*")):
        needs = subprocess.check_output(["readelf", "--dynamic", "--version-info", binary], text=True)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
        for library in re.findall(r"Shared library: \[(.*)\]", needs):
            assert re.match(r"ld-linux|lib(c|m|dl|rt|pthread|cuwhy-\w+)\.so", library)


def test_check(release):
    assert release.cuwhy("check", ROOT / "tests/ptx/sources/by_hand.ptx")[0] == 0
    rejected = sorted(ROOT.glob("tests/ptx/rejected/c*.ptx"))
    status, _, report = release.cuwhy("check", *rejected)
    assert (status, {finding["file"] for finding in report["findings"]}) == (1, set(map(str, rejected)))


@pytest.mark.parametrize(("gpu", "verdict"), [("orin", "native"), ("h100", "jit"), ("xavier", "none")])
def test_inspect(release, gpu, verdict):
    source = ROOT / "tests/e2e/programs/fill.cu"
    subprocess.run(["nvcc", "-fatbin", "-arch=sm_87", source], cwd=release.folder, check=True)
    assert release.cuwhy("inspect", "fill.fatbin", "--gpu", gpu)[2]["binaries"][0]["verdict"] == verdict


def test_doctor_asks_the_driver(release):
    assert "NVIDIA H200" in release.cuwhy("doctor")[1]


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]])
def test_run(release, flags):
    release.compile(*flags, HERE / "guest.c", "libcuda.so.1", "-o", "guest")
    command = ("run", "--device", "gpu", "--leak-check", "no", "--", *release.emulator, "./guest")
    status, output, report = release.cuwhy(*command)
    assert (status, output, report["findings"]) == (0, "./guest made 2 calls\n", [])
    lines = enumerate((HERE / "guest.c").read_text().splitlines(), 1)
    marked = [(line.split("<- ")[1], number) for number, line in lines if "<- " in line]
    status, _, report = release.cuwhy(*command, "faulty")
    assert (status, [(finding["kind"], finding["line"]) for finding in report["findings"]]) == (1, marked)
