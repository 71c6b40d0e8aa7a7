"""Builds CUDA programs and runs them under cuwhy. With --device gpu, the same tests run on a real GPU."""

import dataclasses
import fcntl
import hashlib
import importlib.util
import json
import os
import pathlib
import subprocess
import sys

import pytest

HERE = pathlib.Path(__file__).resolve().parent


def pytest_addoption(parser):
    parser.addoption("--cuwhy-path", default=str(HERE.parents[1] / "build" / "cuwhy"))
    parser.addoption("--nvcc", default="nvcc")
    parser.addoption("--patience", type=int, default=300, help="seconds after which a run counts as hung")
    parser.addoption("--refresh", action="store_true", help="rewrite the golden reports")
    parser.addoption("--device", choices=["cpu", "gpu"], default="cpu")


def pytest_runtest_setup(item):
    for device in ("cpu", "gpu"):
        if item.get_closest_marker(device) and item.config.getoption("--device") != device:
            pytest.skip(f"needs --device {device}")


@dataclasses.dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def summary(self):
        return self.report["summary"]

    def places(self):
        return sorted((finding["kind"], finding.get("line", 0)) for finding in self.findings)

    def assert_clean(self):
        assert (self.status, self.findings, self.stdout.splitlines()[-1:]) == (0, [], ["ok"]), self.stderr


@pytest.fixture(scope="session")
def cuwhy(pytestconfig):
    """The path of the program under test."""
    return pathlib.Path(pytestconfig.getoption("--cuwhy-path")).resolve()


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.getoption("--device")


@pytest.fixture(scope="session")
def nvcc(pytestconfig, cuwhy):
    """nvcc(*arguments) gives the path of what nvcc makes of them. Builds are kept until a source file changes."""
    folder = cuwhy.parent / "test-builds"
    folder.mkdir(exist_ok=True)

    def build(*arguments, suffix=""):
        key = hashlib.sha256(repr(arguments).encode())
        for source in (argument for argument in arguments if isinstance(argument, pathlib.Path)):
            for file in (source, *sorted(source.parent.glob("*.cuh"))):
                key.update(file.read_bytes())
        built = folder / (key.hexdigest()[:16] + suffix)
        with open(f"{built}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not built.exists():
                draft = built.with_name("draft-" + built.name)
                command = [pytestconfig.getoption("--nvcc"), *map(str, arguments), "-o", str(draft)]
                done = subprocess.run(command, capture_output=True, text=True, check=False)
                assert done.returncode == 0, done.stderr
                draft.rename(built)
        return built

    return build


@pytest.fixture
def run(cuwhy, device, tmp_path, pytestconfig):
    """run(*command) runs it under `cuwhy run` and gives the Outcome."""

    def run_checked(*command, options=(), environment=None, cwd=None):
        report = tmp_path / "report.json"
        done = subprocess.run(
            [cuwhy, "run", "--device", device, "--json", report, *options, "--", *command],
            env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")} | (environment or {}),
            cwd=cwd,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=pytestconfig.getoption("--patience"),
            check=False,
        )
        return Outcome(done.returncode, done.stdout, done.stderr, json.loads(report.read_text()))

    return run_checked


@pytest.fixture
def python(run, cuwhy, device):
    """python(*arguments, needs=[packages]) is `run` for this interpreter. The packages' compiled kernels are kept."""
    kept = cuwhy.parent / "test-builds"
    caches = {name: str(kept / name.lower()) for name in ("PYCUDA_CACHE_DIR", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR")}
    for folder in caches.values():
        os.makedirs(folder, exist_ok=True)

    def run_python(*arguments, needs=(), environment=None, **options):
        # scripts/setup installs all that the CPU device's tests need.
        if device == "gpu" and not all(map(importlib.util.find_spec, needs)):
            pytest.skip(f"needs {', '.join(needs)}")
        return run(sys.executable, *arguments, environment=caches | (environment or {}), **options)

    return run_python
