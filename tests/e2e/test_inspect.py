import io
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest
from made_up import (
    EXACT,
    FAMILY,
    LZ4,
    ZSTD,
    ask,
    cubin,
    entry,
    fatbin,
    for_arm,
    library,
    machine_code,
    ptx,
    write_files,
)

SOURCES = Path(__file__).parent.parent / "unit" / "image"
DESKTOP_CODE = [machine_code(sm) for sm in (60, 70, 75, 80, 86)]


@pytest.fixture
def inspect(cuwhy, tmp_path):
    return lambda *arguments, **options: ask([cuwhy, "inspect", *arguments], tmp_path, **options)


@pytest.fixture
def image(tmp_path):
    def write(content, name="kernels.fatbin"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Real output of nvcc. The objects are for sm_90, and the link adds an empty module for sm_75."""
    folder = tmp_path_factory.mktemp("built")
    for command in (
        f"-c -Xcompiler -fPIC -gencode arch=compute_90,code=sm_90 {SOURCES}/scale.cu -o scale.o",
        "-lib scale.o -o libscale.a",
        "-shared -arch=sm_75 scale.o -o libscale.so",
        f"-cubin -arch=sm_90a {SOURCES}/scale.cu -o scale.cubin",
        f"-shared -Xcompiler -fPIC -rdc=true -arch=sm_80 {SOURCES}/caller.cu {SOURCES}/callee.cu -o liblinked.so",
    ):
        subprocess.run(["nvcc", *command.split()], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("name", ["scale.o", "libscale.a", "libscale.so", "scale.cubin"])
def test_each_kind_of_file_that_nvcc_makes(inspect, built, name):
    suited = inspect(built / name, "--gpu", "h100")
    assert (suited.verdict, suited.kinds, suited.status) == ("native", [], 0)
    assert suited.text.startswith("h100 (sm_90): runs natively")
    other = inspect(built / name, "--gpu", "t4")
    assert (other.verdict, other.kinds, other.status) == ("none", ["no-kernel-image"], 1)
    assert "-gencode arch=compute_75,code=sm_75" in other.text


@pytest.mark.parametrize(("gpu", "verdict"), [("a100", "native"), ("h100", "jit"), ("orin", "jit"), ("t4", "none")])
def test_a_linked_program_is_compiled_from_its_units(inspect, built, gpu, verdict):
    answer = inspect(built / "liblinked.so", "--gpu", gpu)
    assert answer.verdict == verdict
    assert len(answer.kinds) == (verdict == "none")


def test_a_toolkit_newer_than_the_driver(inspect, built):
    answer = inspect(built / "libscale.so", "--gpu", "h100", "--driver", "550.54.14")
    assert answer.report["findings"][0]["cause"]["kind"] == "driver-too-old"
    assert "update to driver 580 (CUDA 13.0)" in answer.text
    assert inspect(built / "libscale.so", "--gpu", "h100", "--driver", "580").verdict == "native"


@pytest.mark.parametrize(
    ("code", "options", "verdict"),
    [
        (machine_code(80), "rtx4090", "native"),
        (machine_code(86), "a100", "none"),
        (machine_code(80), "orin", "none"),
        (machine_code(80), "orin --driver 13.2", "native"),
        (machine_code(87), "rtx4090", "none"),
        (machine_code(100, EXACT), "b300", "none"),
        (machine_code(100, FAMILY), "b300", "native"),
        (machine_code(90), "h100 --driver 470", "none"),
        (ptx(70), "xavier", "jit"),
        (ptx(70, version=(8, 5)), "xavier", "none"),
        (ptx(80, version=(8, 5)), "h100 --driver 550", "none"),
        (ptx(80, version=(8, 5)), "h100 --driver 12.5", "jit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_which_code_runs_where(inspect, image, code, options, verdict):
    assert inspect(image(fatbin(code)), "--gpu", *options.split()).verdict == verdict


def test_a_cubin_of_the_old_abi_is_exact_only_for_sm_90(inspect, image):
    for sm, name in ((90, "sm_90a"), (60, "sm_60")):
        answer = inspect(image(cubin(sm, flags=0x800), "old.cubin"), "--gpu", f"sm_{sm}")
        assert answer.report["binaries"][0]["cubins"] == {name: 1}


def test_one_object_built_for_another_gpu_is_named(inspect, image):
    stranded = fatbin(machine_code(75, kernel=b"_Z4blurPf"))
    answer = inspect(image(fatbin(machine_code(90)) + stranded), "--gpu", "h100")
    assert (answer.verdict, answer.kinds, answer.status) == ("native", ["no-kernel-image"], 0)
    assert "`blur(float*)` has only sm_75" in answer.text
    specialised = fatbin(machine_code(100, EXACT))
    assert inspect(image(fatbin(machine_code(90)) + specialised), "--gpu", "h100").kinds == []


def test_fat_binaries_among_other_data_are_found(inspect, tmp_path):
    lookalike = fatbin(machine_code(80))[:8] + b"\xff" * 9
    path = library(tmp_path / "libstore.so", lookalike, fatbin(machine_code(90)), section=".rodata")
    (binary,) = inspect(path, "--gpu", "h100").report["binaries"]
    assert binary["cubins"] == binary["in_data_sections"]["cubins"] == {"sm_90": 1}


def test_without_a_gpu_there_is_a_table(inspect, image, tmp_path):
    answer = inspect(image(fatbin(machine_code(80), ptx(80))), "--sysroot", tmp_path)
    verdicts = answer.report["summary"]["verdicts"]
    assert [verdicts[sm] for sm in ("sm_75", "sm_86", "sm_87")] == ["none", "native", "jit"]
    assert answer.status == 0
    assert "sm_87   orin     needs JIT" in answer.text


def test_the_server_build_of_nvjpeg_on_a_xavier(inspect, tmp_path):
    nvjpeg = library(tmp_path / "libnvjpeg.so.11", fatbin(*DESKTOP_CODE, ptx(86)), arm=True)
    answer = inspect(nvjpeg, "--gpu", "xavier")
    (finding,) = answer.report["findings"]
    assert (answer.verdict, finding["cause"]["kind"]) == ("none", "server-build")
    assert "no nvJPEG for Tegra in the CUDA 11.4 of JetPack 5" in finding["help"]
    assert "upgrade package" not in inspect(nvjpeg, "--gpu", "nano").text
    assert "nvidia-jetpack" in inspect(nvjpeg, "--gpu", "xavier", "--driver", "12.2").text
    assert inspect(nvjpeg, "--gpu", "v100").kinds == []


def test_cudnn_on_an_orin_with_the_boards_files(inspect, tmp_path):
    root = tmp_path / "board"
    lib = root / "opt/cudnn/lib"
    cudnn = library(lib / "libcudnn.so.8.2.4", soname="libcudnn.so.8")
    app = library(root / "home/app", link=[cudnn], program=True, arm=True)
    for_arm(cudnn)
    for part in ("ops", "cnn", "adv"):
        for use in ("infer", "train"):
            name = f"libcudnn_{part}_{use}.so.8"
            library(root / "store" / name, fatbin(*DESKTOP_CODE, ptx(80, 100_000_000)), arm=True)
            (lib / name).symlink_to(f"/store/{name}")
    release = "# R35 (release), REVISION: 4.1, GCID: 1"
    write_files(root, {"etc/ld.so.conf.d/cudnn.conf": "/opt/cudnn/lib\n", "etc/nv_tegra_release": release})

    answer = inspect(app, "--gpu", "orin", "--sysroot", root)
    assert (answer.verdict, answer.kinds, answer.status) == ("jit", ["jit-stall"], 0)
    assert answer.report["summary"]["jit"] == {"ptx_bytes": 600_000_000, "seconds": [1463, 2927], "fits_cache": False}
    assert "100 MB of PTX: 4 to 8 minutes" in answer.text
    assert "JetPack 5 has cuDNN 8.6" in answer.text

    (lib / "libcudnn_adv_train.so.8").unlink()
    assert "missing-library" in inspect(app, "--gpu", "orin", "--sysroot", root).kinds


@pytest.mark.parametrize("tags", ["--disable-new-dtags", "--enable-new-dtags"])
@pytest.mark.parametrize("library_path", ["", "other"])
def test_it_finds_what_the_loader_finds(inspect, tmp_path, tags, library_path):
    """DT_RPATH comes before LD_LIBRARY_PATH and is inherited; DT_RUNPATH comes after it and is not."""
    for folder in ("other", "own"):
        inner = library(tmp_path / folder / "libinner.so")
        outer = library(tmp_path / folder / "libouter.so", link=[inner])
    link = [outer, f"-Wl,-rpath,$ORIGIN/own,{tags},-rpath-link,{outer.parent}"]
    app = library(tmp_path / "app", link=link, program=True)
    env = {"LD_LIBRARY_PATH": str(tmp_path / library_path)} if library_path else {}
    trace = subprocess.run(
        [app], env=env | {"LD_TRACE_LOADED_OBJECTS": "1"}, capture_output=True, text=True, check=True
    )
    loaded = {Path(word).resolve() for word in trace.stdout.split() if word.startswith("/")}
    found = {Path(binary["path"]) for binary in inspect(app, "--gpu", "h100", env=env).report["binaries"]}
    assert found == loaded | {app}


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_wheels_and_folders(inspect, tmp_path, method, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100 if method == zipfile.ZIP_DEFLATED else 1 << 30)
    packages = tmp_path / "env/site-packages"
    old = library(packages / "old/_ops.so", fatbin(machine_code(70)))
    library(packages / "new/libnew.so.1.0", fatbin(machine_code(90)), soname="libnew.so.1")
    write_files(packages, {"old/__init__.py": "# .version\n"})
    (packages / "loop").symlink_to("..")
    with zipfile.ZipFile(packages / "old.whl", "w", method) as wheel:
        wheel.writestr("old/__init__.py", "")
        wheel.write(old, "old/_packed.so")
    answer = inspect(tmp_path / "env", "--gpu", "h100")
    assert answer.verdicts == {"_ops.so": "none", "_packed.so": "none", "libnew.so.1.0": "native"}
    assert "install a build of the package" in answer.text


def zip_of(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("lib.so", content)
    return buffer.getvalue()


def claiming_size(wheel, size):
    at = wheel.rindex(b"PK\1\2") + 24
    return wheel[:at] + struct.pack("<I", size) + wheel[at + 4 :]


GOOD = fatbin(machine_code(90), ptx(80))
DAMAGED = {
    "cut short": (GOOD[:-9], "cut short"),
    "lying total": (GOOD[:8] + b"\xff" * 8 + GOOD[16:], "cut short or damaged"),
    "lying entry": (GOOD[:24] + b"\xff" * 8 + GOOD[32:], "sizes that do not fit"),
    "bomb": (fatbin(entry(1, 80, b"x" * 64, flags=ZSTD, unpacked=1 << 40)), "over the limit"),
    "impossible ratio": (fatbin(entry(1, 80, b"x" * 64, flags=LZ4, unpacked=1 << 29)), "does not unpack"),
    "corrupt payload": (fatbin(entry(1, 80, b"x" * 64, flags=LZ4, unpacked=500)), "does not unpack"),
    "cut cubin": (cubin(90)[:200], "past its end"),
    "32 bits": (b"\x7fELF\1\1\1" + bytes(100), "32-bit"),
    "cut archive": (b"!<arch>\n" + b"x.o/".ljust(48) + b"999".ljust(10) + b"`\n", "past the archive's end"),
    "cut wheel": (zip_of(GOOD)[:-30], "cut short"),
    "wheel bomb": (claiming_size(zip_of(GOOD), 3 << 30), "over the limit"),
    "lying wheel": (claiming_size(zip_of(GOOD + bytes(1 << 22)), 100), "damaged"),
    "script": (b"#!/usr/bin/env python3\n", "is not a program"),
    "empty": (b"", "is not a program"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_named_and_the_others_are_reported(inspect, image, damage):
    content, message = DAMAGED[damage]
    answer = inspect(image(content, "bad"), image(GOOD), "--gpu", "h100")
    assert (answer.status, answer.verdicts) == (2, {"kernels.fatbin": "native"})
    assert message in answer.text.split("cuwhy: cannot inspect")[1]


@pytest.mark.parametrize(
    "options", ["--gpu voodoo", "--gpu h100 --driver new", "--sysroot /no/such", "--gpu h100 /no/such"]
)
def test_a_wrong_option_is_named(inspect, image, options):
    answer = inspect(image(GOOD), *options.split())
    assert answer.status == 2
    assert options.split()[-1] in answer.text


def test_ptx_text_is_judged_only_if_its_target_can_be_read(inspect, image):
    text = b".version 8.0\r\n.target sm_90\r\n.entry kernel() { ret; }"
    assert inspect(image(text, "K.PTX"), "--gpu", "a100").verdict == "none"
    answer = inspect(image(b"stray " + text, "k.ptx"), "--gpu", "a100")
    assert (answer.status, answer.verdicts) == (2, {})
    assert "`cuwhy check`" in answer.text


def test_names_stay_text(inspect, image):
    answer = inspect(image(fatbin(machine_code(70)), "\x1b[2J.fatbin"), "--gpu", "h100")
    assert "\x1b" not in answer.text
    assert "\\x1b[2J" in answer.text
