import re
import subprocess

import pytest


@pytest.fixture
def explain(cuwhy):
    def run(words):
        done = subprocess.run([cuwhy, "explain", *words.split()], capture_output=True, text=True, check=False)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return run


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "data-race two threads"),
        ("jit-stall", "Example: cudnnCreate"),
        ("209", "CUDA_ERROR_NO_BINARY_FOR_GPU"),
        ("cudaErrorIllegalAddress", "(runtime status 700)"),
        ("cuda_error_invalid_ptx", "`cuwhy check`"),
        ("an illegal memory access was encountered", "cudaErrorIllegalAddress"),
        ("EXECUTION_FAILED", "NVJPEG_STATUS_EXECUTION_FAILED"),
        ("5003", "CUDNN_STATUS_EXECUTION_FAILED_CUDART"),
        ("nvjpegEncodeImage 6", "server build (sbsa) on a Jetson"),
        ("cudaMallocHost out of memory", "cannot pin"),
        ("cuMemAlloc_v2 2", "negative int"),
        ("cudaMemcpy 700", "only the messenger"),
        ("cudaGraphLaunch 1", "no reason for it that is particular to cudaGraphLaunch"),
        ("cudaMemcpy3D", "counts the width in elements"),
    ],
)
def test_it_explains(explain, words, expected):
    status, text = explain(words)
    assert status == 0
    assert expected in text


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("bounds", "did you mean out-of-bounds,"),
        ("12345", "`12345` is not"),
        ("cublasSgemm 700", "not a cuBLAS status"),
        ("printf 1", "`printf` is not a function of"),
    ],
)
def test_it_says_what_it_does_not_know(explain, words, expected):
    status, text = explain(words)
    assert status == 2
    assert expected in text


# Their examples are about a file's bytes or about options, not pieces of PTX.
NOT_SNIPPETS = {"byte-order-mark", "text-encoding", "nul-in-text", "not-ptx", "blank-first-line", "unknown-driver"}
REGISTERS = ".reg .b32 %r<3>; .reg .b64 %rd<3>; .reg .f32 %f<3>; .reg .pred %p<2>;"


def module_around(lines):
    head = {".version": ".version 8.0", ".target": ".target sm_80", ".address_size": ".address_size 64"}
    head |= {line.split()[0]: line for line in lines if line.split()[0] in head}
    functions = [line for line in lines if line.startswith((".func", ".entry"))]
    body = [line for line in lines if line not in functions and line not in head.values()]
    return "\n".join([*head.values(), *functions, ".entry around() {", REGISTERS, *body, "ret; }", ""])


def test_each_example_in_ptx_gives_its_own_kind(cuwhy, tmp_path):
    def output(*words):
        done = subprocess.run([cuwhy, *words], capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    kinds = re.findall(r"(?m)^(\S+) ", output("explain"))
    of_ptx = set(kinds[kinds.index("ptx-syntax") : kinds.index("driver-too-old")]) - NOT_SNIPPETS
    assert len(of_ptx) > 30
    missed = []
    for kind in sorted(of_ptx):
        example = output("explain", kind).split("Example:\n")[1].split("\n\n")[0]
        (tmp_path / "example.ptx").write_text(module_around([line.strip() for line in example.splitlines()]))
        options = example.partition("checked with ")[2].split()
        if f"[{kind}]" not in output("check", tmp_path / "example.ptx", *options):
            missed.append(kind)
    assert missed == []
