#!/usr/bin/env python3
"""Compare `cuwhy inspect` with cuobjdump on each library: the images that they count, their time and their memory."""

import argparse
import collections
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

Counts = collections.Counter[str]


@dataclass
class Cost:
    seconds: float
    mebibytes: float


def measure(command: list[str], output: Path, runs: int) -> Cost:
    """Median CPU time and peak memory, after one run that fills the page cache."""
    seconds, memory = [], []
    for _ in range(runs + 1):
        with output.open("w") as file:
            child = subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
            _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds.append(usage.ru_utime + usage.ru_stime)
        memory.append(usage.ru_maxrss / 1024)
    return Cost(statistics.median(seconds[1:]), statistics.median(memory[1:]))


def their_counts(listing: str) -> Counts:
    return collections.Counter(f"{kind} {arch}" for arch, kind in re.findall(r"sm_(\d+a?)f?\.(cubin|ptx)", listing))


def our_counts(part: dict[str, dict[str, int]]) -> Counts:
    """Named as cuobjdump names them, which drops the suffix f."""
    counts: Counts = collections.Counter()
    for key, kind in (("cubins", "cubin"), ("ptx", "ptx")):
        for arch, number in part.get(key, {}).items():
            counts[f"{kind} {arch.split('_')[1].rstrip('f')}"] += number
    return counts


def compare(library: Path, args: argparse.Namespace, work: Path) -> bool:
    listing, report = work / "listing", work / "report.json"
    theirs = measure([args.cuobjdump, "--list-elf", "--list-ptx", str(library)], listing, args.runs)
    ours = measure(
        [args.cuwhy, "inspect", str(library), "--gpu", "h100", "--json", str(report)], work / "text", args.runs
    )
    binary = json.loads(report.read_text())["binaries"][0]
    unlisted = our_counts(binary.get("in_data_sections", {})) + our_counts(binary.get("in_linked_units", {}))
    listed = their_counts(listing.read_text())
    agree = our_counts(binary) - unlisted == listed
    if listed or unlisted or not agree:
        print(
            f"| {library.name} | {listed.total():,} | {'agree' if agree else 'DIFFER'} | {unlisted.total():,} "
            f"| {theirs.seconds:.3f} s, {theirs.mebibytes:,.0f} MiB "
            f"| {ours.seconds:.3f} s, {ours.mebibytes:,.0f} MiB |",
            flush=True,
        )
    return agree


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuwhy")
    parser.add_argument("cuobjdump")
    parser.add_argument("libraries", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print("| Library | Images that cuobjdump lists | Counts | More that cuwhy finds | cuobjdump | cuwhy |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as work:
        agreed = [compare(library, args, Path(work)) for library in sorted({path.resolve() for path in args.libraries})]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
