"""Runs ptxas or `cuwhy check` on a file, and gives their verdicts in one shape."""

import dataclasses
import json
import os
import re
import shutil
import subprocess

PTXAS = shutil.which("ptxas") or "/usr/local/cuda/bin/ptxas"
REAL_TARGETS = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121}


@dataclasses.dataclass
class Verdict:
    accepted: bool
    errors: dict  # the first message of each line; line 0 for those that name none
    fatal_line: int = 0
    crashed: bool = False
    warnings: tuple = ()


def capability(target):
    return int(re.search(r"\d+", target)[0])


def architecture(text):
    """The module's own target if ptxas still compiles for it, else the nearest later one."""
    found = re.search(r"^\s*\.target\s+(?:sm|compute)_(\d+)([af]?)\b", text, re.MULTILINE)
    if not found:
        return "75"
    number = int(found[1])
    return found[1] + found[2] if number in REAL_TARGETS else str(min(n for n in REAL_TARGETS if n >= min(number, 121)))


def ptxas(path, real=True):
    """`real` makes machine code, as one unit of a program; otherwise ptxas only validates, which is much quicker."""
    arch = architecture(path.read_text(errors="replace"))
    options = [f"-arch=sm_{arch}", "-o", os.devnull] if real else [f"-arch=compute_{arch}"]
    run = subprocess.run([PTXAS, *options, path], capture_output=True, text=True, errors="replace")
    if "Unresolved extern" in run.stderr or "--compile-only" in run.stderr:
        run = subprocess.run([PTXAS, "-c", *options, path], capture_output=True, text=True, errors="replace")
    verdict = Verdict(run.returncode == 0, {}, crashed=run.returncode < 0)
    for line, severity, message in re.findall(
        r"^ptxas (?:.*?, line (\d+); )?(error|fatal) *: (.*)", run.stderr, re.MULTILINE
    ):
        verdict.errors.setdefault(int(line or 0), message)
        if severity == "fatal" and line:
            verdict.fatal_line = int(line)
    return verdict


def cuwhy(program, path):
    run = subprocess.run([program, "check", path, "--json", "/dev/stdout"], capture_output=True)
    assert run.returncode in (0, 1), run.stderr
    findings = json.loads(run.stdout)["findings"]
    errors = {}
    for finding in findings:
        if finding["severity"] == "error":
            errors.setdefault(finding["line"], finding["message"])
    return Verdict(run.returncode == 0, errors, warnings=tuple(f for f in findings if f["severity"] == "warning"))
