import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from made_up import ask, fatbin, library, machine_code, ptx, write_files

STAND_IN = Path(__file__).with_name("stand_in_driver.c")
PCI = "sys/bus/pci/devices/0000:01:00.0"
MODEL = "proc/driver/nvidia/gpus/0000:01:00.0/information"
SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


class Machine:
    """A made-up root folder, sound until a test breaks it."""

    def __init__(self, root, jetson):
        self.root, self.jetson, self.env = root, jetson, {}
        self.write({"etc/ld.so.conf.d/cuda.conf": "/usr/local/cuda/lib64\n", "etc/group": f"video:x:{os.getgid()}:\n"})
        if jetson:
            self.write({"proc/device-tree/compatible": "nvidia,p3737\0nvidia,tegra234\0", "dev/nvmap": ""})
            self.write({"etc/nv_tegra_release": "# R35 (release), REVISION: 4.1, GCID: 1\n"})
            self.write({"usr/local/cuda/targets/aarch64-linux/include/cuda.h": ""})
        else:
            self.write({f"{PCI}/vendor": "0x10de\n", f"{PCI}/class": "0x030200\n", MODEL: "Model: \t\t NVIDIA H200\n"})
            self.write({"dev/nvidiactl": "", "dev/nvidia0": "", "dev/nvidia-uvm": ""})
            self.load_module("550.54.14")
        self.install("usr/lib/libcuda.so." + ("1.1" if jetson else "550.54.14"))
        self.install("usr/local/cuda/lib64/libcudart.so." + ("11.4.298" if jetson else "12.4.99"))

    def write(self, files):
        write_files(self.root, files)

    def remove(self, *patterns):
        for path in [path for pattern in patterns for path in self.root.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def load_module(self, version):
        self.write({"proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {version}  Thu\n"})

    def install(self, path, *modules, **options):
        stem, _, version = Path(path).name.partition(".so.")
        soname = f"{stem}.so.{'1' if stem == 'libcuda' else version.split('.')[0]}"
        self.remove(f"{Path(path).parent}/{soname}")
        return library(self.root / path, *modules, soname=soname, arm=self.jetson, **options)

    def put_first(self, path):
        self.install(path)
        self.env["LD_LIBRARY_PATH"] = f"/{Path(path).parent}"


@pytest.fixture
def server(tmp_path):
    return Machine(tmp_path / "server", jetson=False)


@pytest.fixture
def jetson(tmp_path):
    return Machine(tmp_path / "jetson", jetson=True)


@pytest.fixture
def examine(cuwhy, tmp_path):
    return lambda machine, *more: ask([cuwhy, "doctor", "--sysroot", machine.root, *more], tmp_path, machine.env)


def expect(answer, kind, words, status=1):
    assert (answer.kinds, answer.status) == ([kind], status), answer.text
    assert words in answer.text
    assert answer.report["findings"][0]["help"]


def test_sound_machines_have_no_findings(examine, server, jetson):
    for machine in (server, jetson):
        machine.env["CUDA_VISIBLE_DEVICES"] = "0,7"
        assert examine(machine).kinds == []
        machine.write({".dockerenv": ""})
        assert examine(machine).kinds == []
    assert examine(jetson).report["machine"]["system"]["JetPack"] == "JetPack 5"


def test_no_gpu(examine, server):
    server.remove("sys", "proc", "dev", "usr/lib")
    answer = examine(server)
    assert (answer.kinds, answer.report["summary"]["gpu"]) == ([], False)


def test_a_driver_older_than_the_toolkit(examine, server):
    server.install("usr/local/cuda/lib64/libcudart.so.12.8.90")
    expect(examine(server), "driver-too-old", "error 222", status=0)
    server.install("usr/local/cuda/lib64/libcudart.so.13.0.96")
    expect(examine(server), "driver-too-old", "error 35", status=0)
    server.remove("usr/local/cuda/lib64/libcudart.so.12*")
    expect(examine(server), "driver-too-old", "update to driver 580")


def test_an_old_module_still_loaded(examine, server):
    server.load_module("535.104.05")
    expect(examine(server), "driver-mismatch", "library is 550.54.14, but the loaded kernel module is 535.104.05")


def test_no_driver_library(examine, server):
    server.remove("usr/lib")
    expect(examine(server), "no-driver", "libcuda.so.1")


def test_no_kernel_module(examine, server):
    server.remove("proc", "dev")
    expect(examine(server), "no-kernel-module", "modprobe nvidia")
    server.write({SECURE_BOOT: "\6\0\0\0\1"})
    expect(examine(server), "no-kernel-module", "Secure Boot")
    server.write({"sys/bus/pci/drivers/nouveau/bind": ""})
    (server.root / PCI / "driver").symlink_to("../../drivers/nouveau")
    expect(examine(server), "no-kernel-module", "blacklist nouveau")


def test_the_stub_found_first(examine, server):
    server.put_first("usr/local/cuda/lib64/stubs/libcuda.so.1")
    expect(examine(server), "stub-driver", "stubs/libcuda.so.1")


def test_a_compatibility_driver_is_a_fault_only_where_it_cannot_work(examine, server):
    server.put_first("usr/local/cuda/compat/libcuda.so.570.86.15")
    assert examine(server).kinds == []
    server.write({MODEL: "Model: \t\t NVIDIA GeForce RTX 4090\n"})
    expect(examine(server), "compat-driver", "does not support this GPU")
    server.load_module("580.65.06")
    expect(examine(server), "compat-driver", "older than the kernel module")


def test_a_container_without_the_gpu(examine, server):
    server.write({".dockerenv": ""})
    server.remove("usr/lib")
    server.env["NVIDIA_DRIVER_CAPABILITIES"] = "utility"
    expect(examine(server), "gpu-not-in-container", "compute,utility")
    server.remove("dev")
    expect(examine(server), "gpu-not-in-container", "--gpus all")


def test_no_uvm_unless_the_driver_can_load_it(examine, server):
    server.remove("dev/nvidia-uvm")
    expect(examine(server), "no-uvm", "nvidia-modprobe")
    server.write({"usr/bin/nvidia-modprobe": ""})
    assert examine(server).kinds == []


def test_a_jetson_user_outside_the_group(cuwhy, jetson, tmp_path):
    (jetson.root / "dev/nvmap").chmod(0o060)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    answer = ask([*as_a_user, cuwhy, "doctor", "--sysroot", jetson.root], tmp_path)
    expect(answer, "device-access", "usermod -aG video")


@pytest.mark.parametrize("devices", ["", "1", "-1,0", "all"])
def test_hidden_gpus(examine, server, devices):
    server.env["CUDA_VISIBLE_DEVICES"] = devices
    expect(examine(server), "gpus-hidden", f"`{devices}`")


def test_two_versions_of_a_library(examine, server):
    part = server.install("usr/local/cuda/lib64/libcublasLt.so.12.4.5")
    server.install("usr/local/cuda/lib64/libcublas.so.12.4.5", link=[part])
    assert examine(server).kinds == []
    server.put_first("opt/old/libcublasLt.so.12.1.0")
    expect(examine(server), "mixed-libraries", "/opt/old/libcublasLt.so.12.1.0")
    server.remove("opt", "usr/local/cuda/lib64/libcublasLt*")
    expect(examine(server), "missing-library", "needs libcublasLt.so.12")


def test_a_symbol_that_an_older_library_lacks(examine, server):
    linker = server.install("usr/local/cuda/lib64/libnvJitLink.so.12", source="void __nvJitLinkAddData_12_4() {}")
    caller = "void __nvJitLinkAddData_12_4(); void use() { __nvJitLinkAddData_12_4(); }"
    server.install("usr/local/cuda/lib64/libcusparse.so.12", source=caller, link=[linker])
    assert examine(server).kinds == []
    server.put_first("opt/old/libnvJitLink.so.12")
    expect(examine(server), "mixed-libraries", "__nvJitLinkAddData_12_4")


def test_a_library_without_code_for_the_gpu(examine, jetson):
    path = "usr/local/cuda/lib64/libcublas.so.11"
    jetson.install(path, fatbin(machine_code(87)))
    assert examine(jetson).kinds == []
    jetson.install(path, fatbin(machine_code(80)))
    expect(examine(jetson), "no-kernel-image", "cause[server-build]")
    jetson.install(path, fatbin(machine_code(80), ptx(80, 50_000_000)))
    expect(examine(jetson), "jit-stall", "2 to 4 minutes", status=0)


def test_fabric_manager(examine, server):
    server.write({"proc/driver/nvidia-nvswitch/devices/0000:05:00.0": ""})
    expect(examine(server), "no-fabric-manager", "systemctl")
    server.write({"proc/812/comm": "nv-fabricmanage\n"})
    assert examine(server).kinds == []


def test_a_container_not_built_for_tegra(examine, jetson):
    targets = jetson.root / "usr/local/cuda/targets"
    (targets / "aarch64-linux").rename(targets / "sbsa-linux")
    expect(examine(jetson), "server-build", "nvidia-jetpack")
    jetson.write({".dockerenv": ""})
    expect(examine(jetson), "not-tegra-container", "l4t-jetpack")


def test_compare_lists_only_what_differs(examine, server, tmp_path):
    working = tmp_path / "working.json"
    working.write_text(json.dumps(examine(server).report))
    assert examine(server, "--compare", working).report["differences"] == []
    server.load_module("535.104.05")
    answer = examine(server, "--compare", working)
    assert answer.report["differences"] == [
        {"fact": "driver/kernel module", "here": "535.104.05", "there": "550.54.14"}
    ]
    assert "there: 550.54.14" in answer.text


@pytest.mark.parametrize("content", ["", "[]", '{"machine": {"a": {"b": 1}}}', "[" * 100_000], ids=len)
def test_compare_refuses_other_files(examine, server, tmp_path, content):
    (tmp_path / "other.json").write_text(content)
    answer = examine(server, "--compare", tmp_path / "other.json")
    assert answer.status == 2
    assert "is not a report" in answer.text


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """A driver and a cuBLAS that obey STAND_IN, and in place of the installed libraries ones that lack their calls."""
    folder = tmp_path_factory.mktemp("stand-ins")
    for name in ("libcuda.so.1", "libcublas.so.15"):
        subprocess.run(["cc", "-shared", "-fPIC", STAND_IN, "-o", folder / name], check=True)
    library(folder / "libcudnn.so.15")
    library(folder / "libnvjpeg.so.15")
    return folder


@pytest.fixture
def try_out(cuwhy, stand_ins, tmp_path):
    def run(order="", seconds="30", **env):
        env |= {"LD_LIBRARY_PATH": str(stand_ins), "STAND_IN": order}
        return ask([cuwhy, "doctor", "--timeout", seconds], tmp_path, env)

    return run


def test_a_working_driver_is_described_and_tried(try_out):
    answer = try_out()
    machine = answer.report["machine"]
    assert (machine["GPU 0"]["compute capability"], machine["GPU 0"]["CUDA cores"]) == ("9.0", "16,896")
    assert machine["tried"] == {
        "a kernel on GPU 0": "works",
        "cuBLAS": "works",
        "cuDNN": "it cannot be loaded",
        "nvJPEG": "it cannot be loaded",
    }
    assert "undefined symbol: cudnnCreate" in answer.text
    assert "jit-cache" not in answer.kinds
    assert "jit-cache" in try_out(CUDA_CACHE_DISABLE="1").kinds


@pytest.mark.parametrize(
    ("status", "kind"),
    [(34, "stub-driver"), (802, "no-fabric-manager"), (803, "driver-mismatch"), (999, "no-uvm"), (3, "probe-failed")],
)
def test_a_driver_that_refuses(try_out, status, kind):
    answer = try_out(f"cuInit {status}")
    assert (answer.kinds, answer.status) == ([kind], 1)
    assert f"({status})" in answer.text


def test_a_driver_that_finds_no_gpu_points_to_the_cpu_device(try_out):
    assert "--device cpu" in try_out("cuInit 100").text
    assert try_out("cuInit 100", CUDA_VISIBLE_DEVICES="").kinds == ["gpus-hidden"]


@pytest.mark.parametrize(
    ("order", "what", "result"),
    [
        ("cuLaunchKernel idle", "a kernel on GPU 0", "it gives a wrong result"),
        (
            "cuModuleLoadData 221",
            "a kernel on GPU 0",
            "cuModuleLoadData returns CUDA_ERROR_JIT_COMPILER_NOT_FOUND (221)",
        ),
        ("cublasCreate_v2 hang", "cuBLAS", "cublasCreate_v2 does not return in time"),
        ("cublasSscal_v2 crash", "cuBLAS", "cublasSscal_v2 crashes (Segmentation fault)"),
        ("cublasSscal_v2 13", "cuBLAS", "cublasSscal_v2 returns CUBLAS_STATUS_EXECUTION_FAILED (13)"),
    ],
)
def test_a_probe_that_goes_wrong_is_named(try_out, order, what, result):
    answer = try_out(order, seconds="3" if "hang" in order else "30")
    assert answer.report["machine"]["tried"][what] == result
    assert f"error[probe-failed]: {what} does not work" in answer.text


def test_inspect_takes_this_machines_gpu(cuwhy, stand_ins, tmp_path):
    path = library(tmp_path / "libold.so", fatbin(machine_code(80)))
    answer = ask([cuwhy, "inspect", path], tmp_path, {"LD_LIBRARY_PATH": str(stand_ins)})
    assert answer.text.startswith("h200 (sm_90) with driver 580 (CUDA 13.0): cannot run")
