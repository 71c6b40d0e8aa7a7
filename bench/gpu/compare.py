#!/usr/bin/env python3
"""Times kernels.cu bare, under `cuwhy run` and under compute-sanitizer, and prints a Markdown table."""

import argparse
import json
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit

HERE = pathlib.Path(__file__).resolve().parent
Timings = dict[str, tuple[float, str]]


def measure(*command: str) -> Timings:
    """Milliseconds and checksum for each kernel; of two lines for one, the later."""
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rows = (line.split() for line in output.splitlines() if not line.startswith("====="))
    return {name: (float(time), checksum) for name, time, checksum in rows}


def fastest(runs: list[Timings]) -> Timings:
    return {name: min(run[name] for run in runs) for name in runs[0]}


def measure_calls(*command: str) -> Timings:
    """The cost of single calls, and of a whole process that makes one launch, once caches are warm."""
    timings = measure(*command)
    starts = timeit.repeat(lambda: measure(*command, "--start-only"), number=1, repeat=3)
    return timings | {"whole_process": (1000 * min(starts), "")}


def kernels_caught(checked: list[str], program: list[str], report: pathlib.Path) -> set[str]:
    """Runs the twin in which every result array is too short."""
    subprocess.run([*checked, "--json", str(report), *program, "--faulty", "--once"], capture_output=True, check=False)
    return {finding["kernel"] for finding in json.loads(report.read_text())["findings"]}


def factor(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuwhy", default=str(HERE.parents[1] / "build" / "cuwhy"))
    parser.add_argument("--rounds", type=int, default=2, help="bare and checked runs alternate; the fastest counts")
    args = parser.parse_args()
    if not shutil.which("compute-sanitizer"):
        parser.error("compute-sanitizer is not on the PATH")

    with tempfile.TemporaryDirectory() as work:
        program, calls = [f"{work}/kernels"], f"{work}/calls"
        for built in (program[0], calls):
            source = HERE / f"{pathlib.Path(built).name}.cu"
            subprocess.run(["nvcc", "-O3", "-lineinfo", "-arch=native", source, "-o", built], check=True)
        fast, every = (
            [args.cuwhy, "run", "--device", "gpu", "--check", checks, "--require-checked"] for checks in ("fast", "all")
        )
        rounds = [[measure(*prefix, *program) for prefix in ([], fast, every)] for _ in range(args.rounds)]
        bare, ours, ours_all = (fastest(list(runs)) for runs in zip(*rounds, strict=True))
        ours_first = measure(*every, *program, "--first")
        peer = measure("compute-sanitizer", *program, "--once")
        host = [measure_calls(*prefix, calls) for prefix in ([], fast, every, ["compute-sanitizer"])]
        caught = kernels_caught(fast, program, pathlib.Path(work, "report.json"))

    columns = (ours, ours_all, ours_first, peer)
    print("| Kernel | Bare, ms | `fast` | `all` | `all`, first launch | compute-sanitizer |\n|---|--:|--:|--:|--:|--:|")
    for name, (time, _) in bare.items():
        print(f"| `{name}` | {time:.3f} |", " | ".join(factor(other[name][0] / time) for other in columns), "|")
    means = [statistics.geometric_mean(other[name][0] / bare[name][0] for name in bare) for other in columns]
    print("| **Geometric mean** | |", " | ".join(f"**{factor(mean)}**" for mean in means), "|")
    print("\n| On the host, µs | Bare | `fast` | `all` | compute-sanitizer |\n|---|--:|--:|--:|--:|")
    for name in host[0]:
        print(f"| `{name}` |", " | ".join(f"{1000 * column[name][0]:,.1f}" for column in host), "|")
    wrong = [
        f"{name}: another result when checked"
        for name in bare
        if any(other[name][1] != bare[name][1] for other in (ours, ours_all, ours_first))
    ]
    wrong += [f"{name}: its planted fault was missed" for name in bare if name not in caught]
    print("\n".join(wrong) or "Results are unchanged, and every planted fault was found.", file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
