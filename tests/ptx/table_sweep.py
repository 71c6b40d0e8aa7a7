"""Has ptxas and cuwhy judge thousands of single instructions: examples of each table row, and near misses of them.

table_sweep.py BUILD [--seed N] [--count N] [--mutants N] [--dialects 9.0/sm_100a ...]
"""

import argparse
import collections
import pathlib
import random
import re
import subprocess
import tempfile

import judges

DIALECTS = ["9.0/sm_100a", "9.0/sm_120a", "9.0/sm_90a", "9.0/sm_103a"]
TYPES = ["pred", "b8", "b16", "b32", "b64", "u16", "u32", "u64", "s32", "s64", "f16", "f32", "f64"]
ALIKE = [
    ["b8", "u8", "s8", "e4m3", "e5m2"],
    ["b16", "u16", "s16", "f16", "bf16", "e4m3x2", "e5m2x2"],
    ["b32", "u32", "s32", "f32", "tf32", "f16x2", "bf16x2", "u16x2", "s16x2"],
    ["b64", "u64", "s64", "f64", "f32x2"],
]
OPERANDS = [f"%{name}_0" for name in TYPES] + [
    "0",
    "1",
    "7",
    "32",
    "300",
    "-1",
    "1.5",
    "0f3F800000",
    "[%b64_0]",
    "%tid.x",
    "table",
    "[table]",
    "_",
]


def prelude(dialect):
    version, target = dialect.split("/")
    wide = ["b128"] if float(version) >= 8.3 and judges.capability(target) >= 70 else []
    registers = " ".join(f".reg .{name} %{name}_<300>;" for name in TYPES + wide)
    targets = " TARGETS: .branchtargets LABEL;" if float(version) >= 6 and judges.capability(target) >= 30 else ""
    return (
        f".version {version}\n.target {target}\n.global .b32 table[4]; .func function {{ ret; }}\n"
        f".entry k {{ {registers} LABEL:{targets}\n"
    )


def mutate(line, words, rng):
    mnemonic, _, rest = line.rstrip(";").partition(" ")
    opcode, *modifiers = mnemonic.split(".")
    operands = re.findall(r"\[.*?\]|\{.*?\}|[^ ,]+", rest)
    parts = modifiers if rng.random() < 0.6 else operands
    pool = OPERANDS if parts is operands else words[opcode if words[opcode] and rng.random() < 0.8 else ""]
    at, action = rng.randrange(len(parts) + 1), rng.random()
    if at == len(parts) or action < (0.3 if parts is modifiers else 0.05):
        parts.insert(at, rng.choice(pool))
    elif action < (0.5 if parts is modifiers else 0.15):
        del parts[at]
    elif action < 0.55 and parts is modifiers:
        parts.insert(rng.randrange(len(parts)), parts.pop(at))
    else:
        parts[at] = rng.choice(pool)
    return ".".join([opcode, *modifiers]) + " " + ", ".join(operands) + ";"


def retyped(line):
    """The line with each of its types changed to each other of the same width, and with untyped registers."""
    mnemonic, space, rest = line.partition(" ")
    words, rest = mnemonic.split("."), re.sub(r"%[usf](\d+)_", r"%b\1_", rest)
    for at, word in enumerate(words):
        for other in next((group for group in ALIKE if word in group), []):
            yield ".".join([*words[:at], other, *words[at + 1 :]]) + space + rest


def ptxas_errors(head, lines, path):
    """Maps each line that ptxas rejects to its complaint. A fatal error ends its run, so it starts again after one."""
    errors, first = {}, head.count("\n") + 1
    while lines:
        path.write_text(head + "\n".join(lines) + "\n}\n")
        verdict = judges.ptxas(path, real=False)
        errors |= {
            lines[number - first]: text for number, text in verdict.errors.items() if 0 <= number - first < len(lines)
        }
        if verdict.crashed:
            if len(lines) == 1:
                return errors | {lines[0]: "crash"}
            return (
                errors
                | ptxas_errors(head, lines[: len(lines) // 2], path)
                | ptxas_errors(head, lines[len(lines) // 2 :], path)
            )
        lines = lines[verdict.fatal_line - first + 1 :] if verdict.fatal_line >= first else []
    return errors


def disagreements(cuwhy, dialect, lines, path):
    """Yields (line, what ptxas says, what cuwhy says) where only one of them objects."""
    head = prelude(dialect)
    for start in range(0, len(lines), 400):
        batch = lines[start : start + 400]
        theirs = ptxas_errors(head, batch, path)
        path.write_text(head + "\n".join(batch) + "\n}\n")
        ours = judges.cuwhy(cuwhy, path).errors
        for number, line in enumerate(batch, head.count("\n") + 1):
            if (line in theirs) == (number in ours):
                continue
            # Some mistakes are found only when ptxas goes on to make machine code.
            path.write_text(head + line + "\n}\n")
            if line in theirs or judges.ptxas(path).accepted:
                yield line, theirs.get(line), ours.get(number)


def instructions(build, seed, count, mutants):
    command = [build / "tests/unit/ptx/ptx_examples", str(seed), str(count)]
    examples = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    words = collections.defaultdict(list)
    for line in examples:
        opcode, *modifiers = line.rstrip(";").split(" ")[0].split(".")
        words[opcode] += modifiers
        words[""] += modifiers
    words = collections.defaultdict(list, {opcode: sorted(set(found)) for opcode, found in words.items()})
    rng = random.Random(seed)
    near = [mutate(line, words, rng) for line in examples for _ in range(mutants)]
    near += [other for line in examples for other in retyped(line) if mutants]
    return sorted(set(examples + near))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=3, help="examples of each row")
    parser.add_argument("--mutants", type=int, default=5, help="near misses of each example")
    parser.add_argument("--dialects", nargs="+", default=DIALECTS)
    options = parser.parse_args()
    lines = instructions(options.build, options.seed, options.count, options.mutants)
    with tempfile.TemporaryDirectory() as folder:
        for dialect in options.dialects:
            found = list(disagreements(options.build / "cuwhy", dialect, lines, pathlib.Path(folder, "sweep.ptx")))
            for line, theirs, ours in found:
                print(f"{'missed' if theirs else 'false'}\t{dialect}\t{line}\t{theirs or ours}")
            missed = sum(theirs is not None for _, theirs, _ in found)
            print(f"{dialect}: {len(lines)} instructions, {len(found) - missed} false errors, {missed} missed")


if __name__ == "__main__":
    main()
