"""`cuwhy run` with programs built, started and ended in every way, and what its report says."""

import os
import pathlib
import shutil
import subprocess
import sys

import pytest

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
PAINT = PROGRAMS / "paint.cu"
LINES = ("-g", "-lineinfo")


def line_of(program, comment):
    return next(
        number for number, line in enumerate((PROGRAMS / program).read_text().splitlines(), 1) if comment in line
    )


ACCESS, ALLOCATION, LAUNCH = (line_of("paint.cu", f"// the {what}") for what in ("access", "allocation", "launch"))
FOUND = [("out-of-bounds", ACCESS)]


@pytest.fixture
def paint(nvcc):
    return nvcc(PAINT, *LINES)


def test_report_says_all_about_a_fault(run, paint, device):
    outcome = run(paint, "128", cwd=PROGRAMS)
    assert outcome.stdout == "ok\n"
    assert outcome.stderr.startswith(f"""\
error[out-of-bounds]: kernel `paint_pixels` writes past the end of `pixels`
  --> paint.cu:{ACCESS}
{ACCESS} |   pixels[blockIdx.x * blockDim.x + threadIdx.x] = shade;  // the access
   = 4-byte writes up to byte 512 of a 400-byte array, allocated at paint.cu:{ALLOCATION}
   = that is 112 bytes (28 elements) past its end
   = 28 of 128 threads fail: all with x >= 100; the first is thread 36 of block 1
   = launched at paint.cu:{LAUNCH} with <<<2, 64>>>
   = a bare GPU pads arrays to multiples of 512 bytes, which hides this overrun; at other sizes it need not
   | [################################################]!!!!!!!!!!!!  400 bytes
   | # written   ! out of bounds
cause[missing-guard]: 128 threads run for 100 elements, and the last 28 reach this access
""")
    (finding,) = outcome.findings
    expected = {"severity": "error", "file": "paint.cu", "kernel": "paint_pixels", "parameter": "pixels", "count": 28}
    assert finding.items() >= expected.items()
    assert finding["related"] == [
        {"role": "allocation", "file": "paint.cu", "line": ALLOCATION},
        {"role": "launch", "file": "paint.cu", "line": LAUNCH},
    ]
    assert outcome.report["schema"] == 1
    assert outcome.summary.items() >= {"device": device, "launches": 1, "unchecked_launches": 0}.items()
    assert outcome.status == 1


def test_without_line_tables_the_report_says_how_to_get_them(run, nvcc):
    outcome = run(nvcc(PAINT), "128")
    assert "kernel `paint_pixels` writes past the end of parameter 2" in outcome.stderr
    assert "a 400-byte array, allocated in paint()" in outcome.stderr
    assert "compile with -lineinfo" in outcome.stderr
    assert "compile with -g " in outcome.stderr


def test_host_lines_alone_name_the_launch_and_the_parameter(run, nvcc):
    outcome = run(nvcc(PAINT, "-g"), "128")
    assert outcome.places() == [("out-of-bounds", LAUNCH)]
    assert outcome.findings[0]["parameter"] == "pixels"


@pytest.mark.parametrize(
    "flags", ["-O3", "-cudart shared", "-no-compress", "-compress-mode=speed", "-Xcompiler -no-pie", "-Xlinker -S"]
)
def test_ways_to_build(run, nvcc, flags):
    program = nvcc(PAINT, *LINES, *flags.split())
    run(program, "100").assert_clean()
    assert run(program, "128").places() == FOUND


def test_separately_compiled_units(run, nvcc):
    program = nvcc(PROGRAMS / "unit_with_kernel.cu", PROGRAMS / "unit_with_function.cu", "-rdc=true", *LINES)
    run(program, "across_units").assert_clean()
    outcome = run(program, "across_units", "faulty")
    assert outcome.places() == [("out-of-bounds", line_of("unit_with_function.cu", "// the access"))]
    assert outcome.findings[0]["parameter"] == "values"


@pytest.mark.parametrize("opened", [False, True])
def test_kernel_in_a_shared_library(run, nvcc, opened):
    library = nvcc(PAINT, *LINES, "-DLIBRARY", "-shared", "-Xcompiler", "-fPIC", suffix=".so")
    linked = [] if opened else ["-Xlinker", f"--no-as-needed,{library}"]
    caller = nvcc(PROGRAMS / "paint_caller.cu", "-cudart", "none", "-x", "c++", *linked)
    run(caller, "100", *[library] * opened).assert_clean()
    assert run(caller, "128", *[library] * opened).places() == FOUND


@pytest.fixture
def driver_api(nvcc):
    return nvcc(PROGRAMS / "driver_api.cu", "-g", "-cudart", "none", "-x", "c++", "-lcuda")


@pytest.mark.parametrize(
    ("how", "form"),
    [("data", "ptx"), ("data", "cubin"), ("file", "fatbin"), ("library", "fatbin"), ("packed", "ptx"), ("link", "ptx")],
)
def test_driver_api(run, nvcc, driver_api, how, form):
    image = nvcc(PROGRAMS / "fill.cu", f"-{form}", "-arch=sm_90", "-lineinfo")
    run(driver_api, how, image, "32").assert_clean()
    assert run(driver_api, how, image, "33").places() == [("out-of-bounds", line_of("fill.cu", "// the access"))]


def test_failed_lookup_is_blamed_and_not_the_launch(run, nvcc, driver_api):
    outcome = run(driver_api, "data", nvcc(PROGRAMS / "fill.cu", "-ptx"), "32", "misspelt")
    assert outcome.places() == [("api-error", line_of("driver_api.cu", "// the lookup"))]


@pytest.mark.parametrize("script", ['"$0" 128; "$0" 128', 'env -i LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$0" 128'])
def test_child_processes(run, paint, script):
    outcome = run("sh", "-c", script, paint)
    assert outcome.places() == FOUND
    assert outcome.summary["launches"] == script.count("128")


def test_forked_child_reports_no_leak(run, paint):
    run(paint, "100", "fork").assert_clean()


@pytest.mark.parametrize(("ending", "status"), [("crash", 139), ("killed-while-idle", 137), ("_exit", 1), ("fail", 7)])
def test_findings_survive_any_ending(run, paint, ending, status):
    outcome = run(paint, "128", ending)
    assert (outcome.places(), outcome.status, outcome.summary["launches"]) == (FOUND, status, 1)


def test_check_can_be_turned_off(run, paint):
    outcome = run(paint, "102", options=["--check", "calls"])
    assert (outcome.findings, outcome.summary["unchecked_launches"]) == ([], 1)
    assert "not checked, no check of kernels is on: `paint_pixels`" in outcome.stderr


def test_cache_is_used_and_survives_damage(run, paint, tmp_path):
    assert run(paint, "128").places() == FOUND
    entry, _tracking_twin = sorted((tmp_path / "cache" / "cuwhy").iterdir(), key=lambda each: each.stat().st_size)
    first = entry.stat()
    assert run(paint, "128").places() == FOUND
    assert entry.stat().st_ino == first.st_ino
    entry.write_bytes(entry.read_bytes()[: first.st_size // 2])
    assert run(paint, "128").places() == FOUND
    assert entry.stat().st_size == first.st_size
    assert run(paint, "128", environment={"XDG_CACHE_HOME": "/proc/none"}).places() == FOUND


def test_source_as_windows_saves_it_stays_text(run, nvcc, tmp_path):
    source = tmp_path / "paint.cu"
    text = PAINT.read_bytes().replace(b"// the access", b"// caf\xe9 \x1b[31m").replace(b"\n", b"\r\n")
    source.write_bytes(text)
    outcome = run(nvcc(source, *LINES), "128")
    assert "past the end of `pixels`" in outcome.stderr
    assert "// caf\\xe9 \\x1b[31m\n" in outcome.stderr


def assert_refused(outcome, *words):
    assert outcome.status == 2, outcome.stderr
    assert all(word in outcome.stderr for word in words), outcome.stderr
    assert outcome.report["obstacles"]
    assert "help: " in outcome.stderr


def test_missing_program(run, tmp_path):
    assert_refused(run("./no-such-program"), "no such file")
    assert_refused(run("no-such-program"), "PATH")
    assert_refused(run(PAINT), "not executable")


def test_unknown_check(run, paint):
    assert_refused(run(paint, "100", options=["--check", "memry"]), "`memry`")


def test_32_bit_program(run, tmp_path):
    program = tmp_path / "old"
    program.write_bytes(b"\x7fELF\x01\x01\x01".ljust(52, b"\0") + b"libcudart.so.6.5")
    program.chmod(0o755)
    assert_refused(run(program), "32-bit")


def test_damaged_image(run, paint, tmp_path):
    damaged = tmp_path / "damaged"
    zstd_magic = b"\x28\xb5\x2f\xfd"
    assert zstd_magic in paint.read_bytes()
    damaged.write_bytes(paint.read_bytes().replace(zstd_magic, b"\0\0\0\0"))
    damaged.chmod(0o755)
    assert_refused(run(damaged, "100"), "damaged")


def test_stripped_program(run, paint, device, tmp_path):
    stripped = shutil.copy(paint, tmp_path)
    subprocess.run(["strip", stripped], check=True)
    outcome = run(stripped, "128")
    if device == "cpu":
        assert_refused(outcome, "is stripped", "-cudart shared")
    else:
        assert outcome.places() == FOUND


@pytest.mark.cpu
def test_a_newer_gpu_is_imitated_if_the_program_needs_it(run, nvcc):
    outcome = run(nvcc(PAINT, *LINES, "-arch=sm_120"), "128")
    assert (outcome.places(), outcome.summary["gpu"]) == (FOUND, "sm_120")


def test_program_without_cuda_is_not_called_checked(run):
    outcome = run("echo", "ok")
    outcome.assert_clean()
    assert "never started CUDA" in outcome.stderr


def test_dashes_are_optional_and_the_device_is_named(cuwhy, tmp_path):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "XDG_CACHE_HOME": str(tmp_path)}
    done = subprocess.run([cuwhy, "run", "echo", "--json"], capture_output=True, text=True, env=environment, check=True)
    assert done.stdout == "--json\n"
    assert "on the CPU device as h100" in done.stderr


@pytest.mark.gpu
def test_beside_cublas(run, nvcc):
    program = nvcc(PROGRAMS / "with_cublas.cu", *LINES, "-lcublas")
    outcome = run(program, "between_products")
    outcome.assert_clean()
    assert outcome.stdout == subprocess.check_output([program, "between_products"], text=True)
    assert outcome.summary["unchecked_launches"] == outcome.summary["launches"] - 1 >= 2
    faulty = run(program, "between_products", "faulty")
    assert faulty.places() == [("out-of-bounds", line_of("with_cublas.cu", "// the access"))]


@pytest.mark.gpu
def test_pytorch_training(run):
    pytest.importorskip("torch")
    script = PROGRAMS / "training_step.py"
    *losses, kernels, _ = subprocess.check_output(
        [sys.executable, script, "--count"], text=True, timeout=300
    ).splitlines()
    outcome = run(sys.executable, script)
    outcome.assert_clean()
    assert outcome.stdout.splitlines()[:-1] == losses
    assert outcome.summary["launches"] == outcome.summary["unchecked_launches"] == int(kernels), outcome.stderr
