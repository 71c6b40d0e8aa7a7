"""The instrumented PTX assembles, and its grouped and hoisted tests find exactly what a test of each access would."""

import pathlib
import random
import re
import shutil
import subprocess

import pytest
from test_scenarios import BUILDS, names_in

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "e2e" / "programs"


def assemble_cached_twins(nvcc_path, cache, architecture):
    """A cache entry is a line of facts and then the PTX that was run."""
    ptxas = pathlib.Path(shutil.which(nvcc_path)).with_name("ptxas")
    entries = list((cache / "cuwhy").iterdir())
    for entry in entries:
        ptx = entry.with_suffix(".ptx")
        ptx.write_bytes(entry.read_bytes().split(b"\n", 1)[1])
        subprocess.run([ptxas, f"-arch={architecture}", "-O1", ptx, "-o", entry.with_suffix(".cubin")], check=True)
    return len(entries)


def test_benchmark_kernels_run_unchanged_and_assemble(run, nvcc, pytestconfig, tmp_path):
    program = nvcc(ROOT / "bench" / "gpu" / "kernels.cu", "-lineinfo")
    checked, unchecked = (run(program, "--small", "--once", options=["--check", name]) for name in ("all", "calls"))
    assert (checked.status, checked.findings, checked.summary["unchecked_launches"]) == (0, [], 0), checked.stderr
    results = [dict(line.split()[::2] for line in outcome.stdout.splitlines()) for outcome in (checked, unchecked)]
    assert results[0] == results[1]
    assert {finding["kernel"] for finding in run(program, "--small", "--once", "--faulty").findings} == set(results[0])
    twins = assemble_cached_twins(pytestconfig.getoption("--nvcc"), tmp_path / "cache", "sm_90")
    assert 2 * len(results[0]) >= twins > len(results[0]) >= 10


@pytest.mark.parametrize(("flags", "architecture"), [(["-lineinfo"], "sm_75"), (["-G"], "sm_120")])
def test_every_kind_of_access_assembles(run, nvcc, pytestconfig, tmp_path, flags, architecture):
    scenarios = 0
    for source in (PROGRAMS / "accesses.cu", PROGRAMS / "function_pointers.cu"):
        program = nvcc(source, "-std=c++20", "-g", *flags)
        for scenario in re.findall(r"^SCENARIO\((\w+)\)", source.read_text(), re.MULTILINE):
            run(program, scenario).assert_clean()
            scenarios += 1
    assert assemble_cached_twins(pytestconfig.getoption("--nvcc"), tmp_path / "cache", architecture) >= scenarios - 3


@pytest.mark.parametrize("name", ["races.cu", "unset.cu", "meetings.cu"])
def test_tracking_and_meetings_assemble(run, nvcc, pytestconfig, tmp_path, name):
    program = nvcc(PROGRAMS / name, *BUILDS[name]["plain"])
    for scenario in names_in(name):
        run(program, scenario).assert_clean()
    assert assemble_cached_twins(pytestconfig.getoption("--nvcc"), tmp_path / "cache", "sm_90") > len(names_in(name))


def random_read(rng, counter):
    index = rng.choice(
        [
            f"{counter} + t",
            f"{counter} * step + t",
            f"t * n + {counter}",
            f"{counter} * {rng.randint(2, 5)} + {rng.randint(-1, 3)}",
            f"n - {counter} + {rng.randint(-2, 1)}",
            f"({counter} + t) % (n + 1)",
            f"(long long){counter} * step + {rng.randint(0, 2)}",
            f"memory.read(b, {counter}) + t",
            f"t + {rng.randint(-1, 40)}",
        ]
    )
    array = rng.choice(["a", "a", "b", "tile", "(t & 1 ? a : b)"])
    statement = f"sum = sum * 3 + memory.read({array}, {index});"
    return f"if (({counter} ^ t) % 3 == 1) {statement}" if rng.random() < 0.15 else statement


def random_body(rng):
    loops = [
        "for (int k = 0; k < n; k++)",
        "for (int k = 0; k <= n; k += 3)",
        "for (int k = n; k > 0; k--)",
        "for (int k = n - 1; k >= t % 4; k -= 2)",
        "for (int k = t % 5; k < n; k += step)",
        "for (size_t k = 0; k != n; k++)",
        "for (int k = 0; k < 6; k++)",
    ]
    inner = " ".join(random_read(rng, "(int)k") for _ in range(rng.randint(1, 3)))
    return f"{random_read(rng, '1')} {rng.choice(loops)} {{ {inner} }}"


@pytest.mark.parametrize("seed", [1, 2])
def test_generated_kernels_agree_with_a_plain_check(run, nvcc, tmp_path, seed):
    rng = random.Random(seed)
    names = [f"kernel{number}" for number in range(60)]
    bodies = {name: random_body(rng) for name in names}
    text = [
        f'#include "{PROGRAMS / "oracle.cuh"}"',
        *(f"BODY({name}, {body})" for name, body in bodies.items()),
        "int main() {",
    ]
    for name in names:
        n, step = rng.randint(1, 30), rng.randint(1, 4)
        near_misses = [n, n + 63, n * step + 63, 64 * n, 5000, 5000]
        sizes = [max(1, rng.choice(near_misses) + rng.randint(-1, 1)) for _ in "ab"]
        text.append(f'agrees("{name}", {name}, body_{name}<OnHost>, {sizes[0]}, {sizes[1]}, {n}, {step});')
    source = tmp_path / "generated.cu"
    source.write_text("\n".join([*text, "}"]))

    outcome = run(nvcc(source, "-std=c++20", "-w"))
    expected = {tuple(line.split()) for line in outcome.stdout.splitlines()}
    arrays = {"parameter 1": "a", "parameter 2": "b", "`tile`": "tile"}
    found = {(each["kernel"], arrays[each["message"].split(" of ")[-1]]) for each in outcome.findings}
    # One access that reaches two arrays is one finding.
    assert found <= expected
    assert all("? a : b" in bodies[name] and {(name, "a"), (name, "b")} & found for name, _ in expected - found)
    assert 10 < len({name for name, _ in expected}) < len(names) - 5
