"""The CPU device against what a real GPU answered, and against programs that check themselves."""

import ctypes
import json
import lzma
import os
import pathlib
import subprocess
import sys

import pytest

FOLDER = pathlib.Path(__file__).resolve().parent / "cpu_device"
ROOT = FOLDER.parents[2]
sys.path.insert(0, str(FOLDER))

import gpu_answers  # noqa: E402
import instruction_forms  # noqa: E402

RECORDED = json.loads(lzma.decompress((FOLDER / "instructions.json.xz").read_bytes()))


@pytest.fixture(scope="module")
def driver(cuwhy):
    return cuwhy.parent / "lib" / "cuwhy" / "libcuwhy-cpu.so"


@pytest.fixture
def build(nvcc):
    return lambda name, *flags: nvcc(FOLDER / name, "-g", "-lineinfo", "-std=c++17", "-arch=compute_90", *flags)


@pytest.fixture
def unchecked(driver, build, tmp_path):
    """unchecked(source) gives the lines that it prints on the CPU device alone, with no checking layer."""
    (tmp_path / "libcuda.so.1").symlink_to(driver)
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(tmp_path),
        "LD_PRELOAD": str(driver.with_name("libcudart.so.13")),
    }

    def run(source):
        command = [build(source, "-cudart", "shared", "-lcuda")]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=True)
        return done.stdout.splitlines()

    return run


def test_instructions_give_the_answers_of_a_gpu(driver):
    def agrees(form, answer):
        if gpu_answers.is_approximate(form):
            return not gpu_answers.outside_bound(form, answer, RECORDED[form])
        return gpu_answers.summary(form, answer) == RECORDED[form]

    answers = gpu_answers.Device(driver).run(list(RECORDED))
    assert [form for form, answer in answers.items() if not agrees(form, answer)] == []


def test_the_recorded_forms_are_those_that_a_new_recording_would_try():
    assert set(RECORDED) <= set(instruction_forms.candidates())


def test_bad_calls_get_the_statuses_of_a_gpu(unchecked):
    assert unchecked("statuses.cu") == (FOLDER / "statuses.txt").read_text().splitlines()


def test_textures_give_the_values_of_a_gpu_within_the_precision_of_its_weights(unchecked):
    def table(lines):
        return {line.split()[0]: [float(word) for word in line.split()[1:]] for line in lines}

    recorded = table((FOLDER / "textures.txt").read_text().splitlines())
    assert table(unchecked("textures.cu")) == {mode: pytest.approx(row, abs=2 / 256) for mode, row in recorded.items()}


@pytest.mark.parametrize("flags", [(), ("-G",), ("-rdc=true",)], ids=str)
def test_threads_wait_for_each_other_and_call_functions(run, build, flags):
    outcome = run(build("threads.cu", *flags))
    outcome.assert_clean()
    assert outcome.stdout == " 1.50|text|-1099511627776|c|%|00ff\nok\n"


@pytest.mark.cpu
@pytest.mark.parametrize("flags", [(), ("--default-stream", "per-thread")], ids=str)
def test_streams_graphs_symbols_and_memory(run, build, flags):
    run(build("host_side.cu", "-lcuda", *flags)).assert_clean()


def test_a_whole_grid_meets_at_a_barrier(run, build):
    run(build("grid_sync.cu")).assert_clean()


@pytest.mark.cpu
def test_kernels_launch_kernels_and_call_the_device_runtime(run, build):
    outcome = run(build("children.cu", "-rdc=true"))
    outcome.assert_clean()
    assert outcome.summary["unchecked_launches"] == outcome.summary["launches"] == 6


@pytest.mark.cpu
def test_a_pool_is_shared_with_another_process(run):
    run(sys.executable, "-B", FOLDER / "shared_pool.py").assert_clean()


def test_wmma_multiplies_in_each_shape_and_type(run, build):
    run(build("fragments.cu")).assert_clean()


def test_thrust_and_cub(run, build):
    run(build("algorithms.cu")).assert_clean()


@pytest.mark.cpu
@pytest.mark.parametrize(("what", "name"), [("instruction", "wgmma.fence"), ("call", "cudaDestroyExternalMemory")])
def test_what_is_lacking_is_named_with_its_place_once_it_is_reached(run, nvcc, what, name):
    source = FOLDER / "refusals.cu"
    program = nvcc(source, "-g", "-lineinfo", "-arch=compute_90a", "-code=compute_90a")
    run(program).assert_clean()
    outcome = run(program, what)
    line = next(number for number, text in enumerate(source.read_text().splitlines(), 1) if f"<- {what}" in text)
    assert outcome.status == 2
    assert name in outcome.stderr
    assert f"refusals.cu:{line}" in outcome.stderr


@pytest.mark.parametrize(
    ("name", "version", "flags", "symbol"),
    [
        ("cuMemAlloc", 13000, 0, "cuMemAlloc_v2"),
        ("cuMemcpyHtoD", 13000, 2, "cuMemcpyHtoD_v2_ptds"),
        ("cuCtxCreate", 11040, 0, "cuCtxCreate_v3"),
        ("cuStreamGetCaptureInfo", 12000, 2, "cuStreamGetCaptureInfo_v2_ptsz"),
    ],
)
def test_a_function_found_by_version_is_the_exported_one(driver, name, version, flags, symbol):
    library, found = ctypes.CDLL(str(driver)), ctypes.c_void_p()
    assert library.cuGetProcAddress_v2(name.encode(), ctypes.byref(found), version, ctypes.c_uint64(flags), None) == 0
    assert found.value == ctypes.cast(library[symbol], ctypes.c_void_p).value


@pytest.mark.cpu
@pytest.mark.parametrize("flags", [(), ("-DCUDA_API_PER_THREAD_DEFAULT_STREAM",)], ids=str)
@pytest.mark.parametrize("library", ["libcudart.so.11.0", "libcudart.so.12"])
def test_a_program_of_an_earlier_cuda_runs_checked(run, nvcc, library, flags):
    runtime = ROOT / ".toolchain" / f"cuda{library.split('.')[2]}" / "nvidia" / "cuda_runtime"
    linking = ("-cudart=none", f"-L{runtime}/lib", f"-l:{library}", f"-Xlinker=-rpath={runtime}/lib")
    program = nvcc(FOLDER / "earlier_runtime.cpp", "-g", f"-I{runtime}/include", *linking, *flags)
    run(program).assert_clean()
    assert [kind for kind, _ in run(program, "one thread too many").places()] == ["out-of-bounds"]


def test_old_ptx_is_checked_and_reads_a_texture_reference(run):
    outcome = run(sys.executable, "-B", FOLDER / "old_ptx.py")
    outcome.assert_clean()
    assert [kernel["kernel"] for kernel in outcome.summary["unchecked"]] == ["fetch"]


@pytest.mark.cpu
def test_kernels_of_triton_give_right_results(run, tmp_path):
    command = (sys.executable, "-B", FOLDER / "triton_kernels.py")
    outcome = run(*command, options=["--gpu", "a100"], environment={"TRITON_CACHE_DIR": str(tmp_path)})
    outcome.assert_clean()
    assert (outcome.summary["launches"], outcome.summary["unchecked_launches"]) == (3, 0)


def test_the_manual_lists_what_the_code_supports():
    script = ROOT / "src" / "cpu" / "supported.py"
    listed = subprocess.run([sys.executable, "-B", script], capture_output=True, text=True, check=True).stdout
    assert listed in (ROOT / "docs" / "cpu-device.md").read_text(), (
        f"replace the end of the page with what {script} prints"
    )
