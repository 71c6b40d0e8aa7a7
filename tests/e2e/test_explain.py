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
