"""CPU time and peak memory of `cuwhy check` beside ptxas's validate-only mode: speed.py CUWHY FILE..."""

import os
import pathlib
import re
import statistics
import subprocess
import sys

RUNS = 15


def cpu_seconds(command: list[str]) -> float:
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def peak_bytes(command: list[str]) -> int:
    """A child of Python would start with Python's own peak, so GNU time does the measuring."""
    run = subprocess.run(["/usr/bin/time", "-f", "%M", *command], capture_output=True, text=True)
    return 1024 * int(run.stderr.split()[-1])


def main(cuwhy: str, files: list[str]) -> None:
    idle = peak_bytes([cuwhy, "check", os.devnull])
    print(f"With an empty file the process takes {idle / 1e6:.1f} MB.\n")
    print("| File | MB | ptxas ms | cuwhy ms | Times as fast | Peak MB | Beyond the empty run, over the file |")
    print("|---|---|---|---|---|---|---|")
    for file in files:
        text = pathlib.Path(file).read_text()
        target = re.findall(r"\.target\s+sm_(\w+)", text)[0]
        if target.isdigit():
            target = str(max(int(target), 75))
        theirs, ours = ["ptxas", f"-arch=compute_{target}", file], [cuwhy, "check", file]
        pairs = [(cpu_seconds(theirs), cpu_seconds(ours)) for _ in range(RUNS)]
        slow, fast = (statistics.median(times) for times in zip(*pairs, strict=True))
        peak = peak_bytes(ours)
        print(
            f"| {pathlib.Path(file).stem} | {len(text) / 1e6:.2f} | {slow * 1e3:.1f} | {fast * 1e3:.1f} "
            f"| {slow / fast:.1f} | {peak / 1e6:.1f} | {(peak - idle) / len(text):.1f} |"
        )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
