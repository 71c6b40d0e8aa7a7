"""Libraries that fail or seem to hang under `cuwhy run`, with stand-ins for them and for the driver's compiler."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from made_up import fatbin, library, machine_code, ptx

PROGRAMS = Path(__file__).with_name("programs")
USER = PROGRAMS / "library_user.cu"


def line_of(mark):
    return next(number for number, line in enumerate(USER.read_text().splitlines(), 1) if line.endswith(f"<- {mark}"))


@pytest.fixture
def user(nvcc, cuwhy, tmp_path):
    """user(arch) gives the program, and an environment in which it finds the library built for that GPU."""

    def build(arch="sm_80"):
        flags = ["-shared", "-Xcompiler", "-fPIC", "-Xlinker", "-soname=libnvjpeg.so.13"]
        source, driver = PROGRAMS / "stand_in_library.cu", ["-lcuda", f"-L{cuwhy.parent}/lib/cuwhy"]
        shutil.copy(nvcc(source, f"-arch={arch}", *flags, *driver), tmp_path / "libnvjpeg.so.13")
        to_link = nvcc(source, "-arch=sm_80", *flags, *driver)
        unresolved = ["-Xlinker", f"{to_link},--allow-shlib-undefined"]
        return nvcc(USER, "-g", "-lineinfo", *unresolved), {"LD_LIBRARY_PATH": str(tmp_path)}

    return build


def test_a_library_without_code_for_the_gpu(run, user):
    program, environment = user("sm_121")
    outcome = run(program, "encode", "0", environment=environment)
    assert outcome.places() == [("no-kernel-image", line_of("encode"))], outcome.stderr
    assert "nvJPEG's nvjpegEncodeImage fails" in outcome.stderr
    assert "it carries sm_121, compute_121" in outcome.stderr


def test_a_library_out_of_memory_and_who_holds_it(run, user):
    program, environment = user()
    outcome = run(program, "exhaust", "0", environment=environment)
    assert outcome.places() == [("api-error", line_of("exhaust"))], outcome.stderr
    assert "nvJPEG's nvjpegDecode fails: the GPU's memory is exhausted" in outcome.stderr
    assert "3.0 MB came from cudaMalloc" in outcome.stderr
    assert outcome.findings[0]["related"][0]["line"] == line_of("allocation")


@pytest.mark.parametrize("what", ["encode", "make-do", "probe", "slow"])
def test_what_is_handled_or_ends_is_no_finding_even_if_the_program_fails(run, user, what):
    program, environment = user()
    outcome = run(program, what, "3", environment=environment)
    assert (outcome.status, outcome.findings, outcome.stdout) == (3, [], "ok\n"), outcome.stderr


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("what", "mark", "kernels"), [("hang", "launch", "kernel `wait_for`"), ("poll", "poll", "`prepare`")]
)
def test_the_time_limit_names_what_did_not_end(run, user, what, mark, kernels):
    program, environment = user()
    outcome = run("sh", "-c", f"{program} {what} 0; true", options=["--timeout", "4"], environment=environment)
    assert (outcome.status, outcome.places()) == (1, [("deadlock", line_of(mark))]), outcome.stderr
    assert kernels in outcome.stderr


def test_the_time_limit_outside_cuda_is_not_called_clean(run):
    outcome = run("sleep", "100", options=["--timeout", "0.2"])
    assert (outcome.status, outcome.findings) == (2, [])
    assert "not waiting for the GPU" in outcome.stderr


@pytest.mark.cpu
def test_a_hang_is_named_while_it_lasts_and_after_ctrl_c(cuwhy, user):
    program, environment = user()
    command = [cuwhy, "run", "--device", "cpu", "--timeout", "100", "--", program, "deaf", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as launcher:
        live = launcher.stderr.readline()
        launcher.send_signal(signal.SIGINT)
        report = launcher.stderr.read()
    assert "has waited" in live and "kernel `wait_for`" in live
    assert "error[deadlock]: kernel `wait_for` had not ended" in report
    assert launcher.returncode == 128 + signal.SIGKILL


COMPILER = """
long time(long*);
void compile(long seconds) {
  for (long end = time(0) + seconds; time(0) <= end;) for (volatile int i = 0; i < 99999; i++);
}
"""
OLD_LIBRARY = """
int cuInit(unsigned); void compile(long);
int cudnnCreate(long seconds) { cuInit(0); if (seconds) compile(seconds); return 0; }
"""
OLD_USER = """int cudnnCreate(long), atoi(const char*);
int main(int count, char** words) {
  cudnnCreate(atoi(words[1]));
  return atoi(words[2]);
}
"""


@pytest.fixture
def old_user(cuwhy, tmp_path):
    """A program whose library, like one of CUDA 11, shows the layer its cuInit and none of its loads."""

    def build(*code, compiler="libnvidia-ptxjitcompiler.so.1"):
        needs = [library(tmp_path / compiler, source=COMPILER), cuwhy.parent / "lib/cuwhy/libcuda.so.1"]
        rpath = f"-Wl,-rpath,{tmp_path},--allow-shlib-undefined"
        cudnn = library(tmp_path / "libcudnn_ops_infer.so.8", fatbin(*code), source=OLD_LIBRARY, link=[*needs, rpath])
        (tmp_path / "old.c").write_text(OLD_USER)
        subprocess.run(["cc", "-g", "old.c", cudnn, rpath, "-o", "old"], cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / "old"

    return build


@pytest.mark.cpu
def test_a_long_compilation_gets_progress_and_a_warning(run, old_user):
    outcome = run(old_user(machine_code(80), ptx(80, 173_000_000)), "3", "0")
    assert (outcome.status, outcome.places()) == (0, [("jit-stall", 3)]), outcome.stderr
    progress = outcome.stderr.splitlines()[0]
    assert "compiling the PTX of cuDNN (libcudnn_ops_infer.so.8), which lacks machine code" in progress
    assert "173 MB of PTX, 2 to 14 minutes" in progress
    assert "cuDNN's cudnnCreate" in outcome.findings[0]["message"]


@pytest.mark.cpu
def test_ptx_that_is_cached_and_other_long_work_are_no_stall(run, old_user):
    program = old_user(machine_code(80), ptx(80, 173_000_000), compiler="libother.so")
    assert run(program, "0", "0").findings == run(program, "2", "0").findings == []


@pytest.mark.cpu
def test_an_old_library_without_code_is_found_from_its_file(run, old_user):
    outcome = run(old_user(machine_code(80)), "0", "1")
    assert [(one["kind"], one["severity"], one["line"]) for one in outcome.findings] == [
        ("no-kernel-image", "error", 3)
    ]
    assert run(old_user(machine_code(90)), "0", "1").findings == []
