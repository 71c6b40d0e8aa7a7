"""Jobs of many processes, with cuwhy outside their launcher or inside it."""

import json
import shutil
import sys

import pytest
from built import LINES, PROGRAMS, call, line_of, paint_library

MPIRUN = ("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4")
needs_mpi = pytest.mark.skipif(
    not shutil.which("mpicxx") or "Open MPI" not in call("mpirun", "--version").stdout, reason="needs Open MPI"
)


@pytest.fixture
def ranks(nvcc):
    includes = call("mpicxx", "--showme:compile").stdout.split()
    return nvcc(PROGRAMS / "ranks.cu", *LINES, "-DOMPI_SKIP_MPICXX", "-lmpi", *(f for f in includes if f[1] == "I"))


def assert_odd_ranks_overflow(report, text):
    (finding,) = report["findings"]
    assert (finding["line"], finding["ranks"], finding["count"]) == (line_of("ranks.cu", "the access"), [1, 3], 1 + 3)
    assert (report["summary"]["ranks"], report["summary"]["launches"]) == ([0, 1, 2, 3], 4)
    assert "1 of 33 threads fails" in text
    assert "= on ranks 1, 3; the figures are those of rank 1" in text


@needs_mpi
def test_outside_mpirun(run, ranks):
    run(*MPIRUN, ranks).assert_clean()
    outcome = run(*MPIRUN, ranks, "faulty")
    assert_odd_ranks_overflow(outcome.report, outcome.stderr)
    assert (outcome.status, outcome.stdout) == (1, "ok\n")


@needs_mpi
def test_inside_mpirun_no_rank_is_lost(cuwhy, device, ranks, tmp_path):
    job = call(*MPIRUN, cuwhy, "run", "--device", device, "--json", "out.json", ranks, "faulty", cwd=tmp_path)
    assert (job.returncode, job.stdout.splitlines()[0]) == (1, "ok"), job.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"out.rank{rank}.json" for rank in range(4)]
    for _ in range(2):
        merged = call(cuwhy, "report", tmp_path, "--json", tmp_path / "all.json")
        report = json.loads((tmp_path / "all.json").read_text())
        assert_odd_ranks_overflow(report, merged.stderr)
        assert (merged.returncode, report["summary"]["program_status"]) == (1, 0)


POOL = """
import ctypes, multiprocessing, sys

def paint(threads):
    ctypes.CDLL(sys.argv[2]).paint(threads, b"")

if __name__ == "__main__":
    workers = [multiprocessing.get_context(sys.argv[1]).Process(target=paint, args=[n]) for n in (100, 102, 104)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(run, nvcc, tmp_path, method):
    (tmp_path / "pool.py").write_text(POOL)
    outcome = run(sys.executable, tmp_path / "pool.py", method, paint_library(nvcc))
    (finding,) = outcome.findings
    assert (finding["count"], finding["processes"], outcome.summary["launches"]) == (2 + 4, 2, 3)
    assert "= in 2 processes" in outcome.stderr


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"RANK": "2", "WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "0"}, "out.rank2.json"),
        ({"PMI_RANK": "2", "PMI_SIZE": "4"}, "out.rank2.json"),
        ({"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "4"}, "out.rank2.json"),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, "out.json"),
        ({"RANK": "0", "WORLD_SIZE": "1"}, "out.json"),
    ],
)
def test_only_a_rank_with_peers_gets_a_file_of_its_own(cuwhy, tmp_path, variables, name):
    call(cuwhy, "run", "--json", "out.json", "true", cwd=tmp_path, environment=variables)
    assert [path.name for path in tmp_path.iterdir()] == [name]
