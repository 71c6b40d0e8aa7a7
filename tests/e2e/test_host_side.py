"""What findings about copies, textures and the host's own accesses say. test_scenarios.py has where they stand."""

import pytest
from test_scenarios import BUILDS, LINES, PROGRAMS, marks_of, names_in

WORDS = [
    ("copies.cu", "direction", ["wrong direction", "cudaMemcpyHostToDevice"]),
    ("copies.cu", "ampersand", ["without `&`"]),
    ("copies.cu", "malloc_small", ["writes 30 bytes past", "10-byte host array, allocated at", "factor of 4"]),
    ("copies.cu", "vector_moved", ["has been freed", "and freed at"]),
    ("copies.cu", "static_small", ["64-byte static variable `static_table`"]),
    ("copies.cu", "local_small", ["64-byte local variable `local`"]),
    ("copies.cu", "pitch_in_elements", ["source pitch of 10", "pass 40"]),
    ("copies.cu", "one_pitch", ["give the destination a pitch of 40"]),
    ("copies.cu", "extent_in_bytes", ["counts elements: pass 8"]),
    ("copies.cu", "symbol_small", ["16 bytes past the end of a symbol"]),
    ("copies.cu", "symbol_as_argument", ["`total`", "cudaGetSymbolAddress"]),
    ("textures.cu", "odd_pitch", ["100 bytes", "multiple of 32"]),
    ("textures.cu", "other_format", ["`image` as floats, but it gives integers"]),
    ("textures.cu", "too_wide", ["width of 1,048,576, over the limit of 131,072"]),
    ("calls.cu", "cooperative_too_large", ["100,000 blocks, over the"]),
    ("calls.cu", "part_of_a_cluster", ["grid.x is 3, not a multiple of the cluster's 2"]),
]


@pytest.mark.parametrize(("program", "scenario", "words"), WORDS)
def test_finding_gives_the_numbers_and_the_fix(run, nvcc, program, scenario, words):
    outcome = run(nvcc(PROGRAMS / program, *BUILDS[program]["plain"]), scenario, "faulty")
    assert [word for word in words if word not in outcome.stderr] == [], outcome.stderr


@pytest.mark.parametrize("scenario", names_in("host_accesses.cu"))
def test_segmentation_fault_on_device_memory_is_a_finding(run, nvcc, scenario):
    program = nvcc(PROGRAMS / "host_accesses.cu", *LINES)
    run(program, scenario).assert_clean()
    if marks := marks_of("host_accesses.cu", scenario):
        faulty = run(program, scenario, "faulty")
        assert (faulty.places(), faulty.status) == (marks, 139), faulty.stderr


def test_texture_reference_is_bound_with_the_format_that_the_kernel_reads(run, nvcc):
    program = nvcc(PROGRAMS / "texture_reference.cu", *LINES, "-lcuda")
    for scenario, words in [("unbound", "`table`, which is not bound"), ("other_format", "`table` as floats")]:
        run(program, scenario).assert_clean()
        faulty = run(program, scenario, "faulty")
        assert faulty.places() == marks_of("texture_reference.cu", scenario), faulty.stderr
        assert words in faulty.stderr
