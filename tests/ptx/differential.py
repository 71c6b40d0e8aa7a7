"""Spoils valid PTX files at random, and compares what ptxas and `cuwhy check` say of them.

differential.py CUWHY FILE... [--seed N] [--count N] [--multiple N] [--keep FOLDER]
"""

import argparse
import collections
import pathlib
import random
import re
import tempfile

import judges

TOKEN = re.compile(r'"[^"]*"|\.[A-Za-z_][\w:]*|[%$\w]+|\S')
TYPES = [
    ".pred",
    ".b8",
    ".b16",
    ".b32",
    ".b64",
    ".u8",
    ".u16",
    ".u32",
    ".u64",
    ".s16",
    ".s32",
    ".s64",
    ".f16",
    ".f32",
    ".f64",
    ".u24",
]
MODIFIERS = [
    ".rn",
    ".rzi",
    ".ftz",
    ".sat",
    ".lo",
    ".wide",
    ".global",
    ".shared",
    ".local",
    ".const",
    ".param",
    ".v2",
    ".v4",
    ".volatile",
    ".sync",
    ".uni",
    ".lt",
]
NUMBERS = ["0", "1", "3", "-1", "33", "1000000", "1.5", "0f3F800000", "0x"]


class Mutator:
    def __init__(self, text, rng):
        self.lines, self.rng = text.split("\n"), rng
        code = [i for i, line in enumerate(self.lines) if line.split("//")[0].strip()]
        # Debug data and `.loc` would otherwise take most of the picks.
        self.places = [i for i in code if not re.match(r"\s*\.(b\d+|loc)\s", self.lines[i]) or rng.random() < 0.05]
        tokens = sorted({token for i in self.places for token in TOKEN.findall(self.lines[i].split("//")[0])})
        self.names = [token for token in tokens if re.match(r"[%$A-Za-z_]", token)]
        self.dotted = [token for token in tokens if token.startswith(".")]

    def replacement(self, token):
        rng = self.rng
        if token in TYPES:
            return rng.choice(TYPES)
        if token.startswith("."):
            return rng.choice(rng.choice([MODIFIERS, self.dotted]))
        if token[0].isdigit():
            return rng.choice(rng.choice([NUMBERS, NUMBERS, self.names]))
        if re.match(r"[%$\w]", token):
            return rng.choice(rng.choice([self.names, self.names, self.names, NUMBERS, [token + "99", "%nothing"]]))
        return rng.choice(",;[]{}()+-@!:")

    def misspelt(self, token):
        at = self.rng.randrange(len(token))
        return token[:at] + self.rng.choice(["", "x", token[at] * 2, token[at].upper()]) + token[at + 1 :]

    def spoilt(self, line):
        rng, code = self.rng, line.split("//")[0].rstrip()
        found = rng.choice(list(TOKEN.finditer(code)))
        token = found[0]
        edits = [
            (8, lambda: self.replacement(token)),
            (3, lambda: ""),
            (2, lambda: self.misspelt(token)),
            (2, lambda: token + rng.choice(MODIFIERS + TYPES)),
            (1, lambda: f"{token} {token}"),
            (1, lambda: f"{token}, {rng.choice(self.names)}"),
        ]
        roll = rng.random()
        if roll < 0.05:
            return ""
        if roll < 0.08:
            return f"{code} {code}"
        if roll < 0.13:
            return re.sub(r",[^,]*;", ";", code)
        if roll < 0.18:
            return re.sub(r"([^\s,]+), ([^\s,;]+)", r"\2, \1", code, count=1)
        edit = rng.choices([edit for _, edit in edits], [weight for weight, _ in edits])[0]
        return code[: found.start()] + edit() + code[found.end() :]

    def mutation(self):
        """A line's index and its new text."""
        if self.rng.random() < 0.04:
            word, values = self.rng.choice(
                [
                    (".version", "1.4 3.2 5.0 6.0 6.5 7.0 7.8 8.0 8.6 9.0"),
                    (".target", "sm_20 sm_52 sm_70 sm_75 sm_80 sm_90 sm_120"),
                ]
            )
            return next(i for i in self.places if word in self.lines[i]), f"{word} {self.rng.choice(values.split())}"
        at = self.rng.choice(self.places)
        return at, self.spoilt(self.lines[at])

    def is_tied(self, at, blamed, theirs):
        """Whether a line is in the same statement as the changed one or ptxas's, or has the changed brace's partner."""
        code = [line.split("//")[0] for line in self.lines]
        for other in [at] + [number - 1 for number in theirs[:1]]:
            if not re.search(r"[;{}:]|\.loc\b|\.b\d+ \d", "".join(code[min(blamed, other) : max(blamed, other)])):
                return True
        between = "".join(code[blamed : at + 1])
        return "{" in code[blamed] and "}" in code[at] and between.count("{") == between.count("}") > 0

    def text_with(self, changes):
        return "\n".join(changes.get(i, line) for i, line in enumerate(self.lines))


class Trial:
    def __init__(self, cuwhy, files, seed, keep=None):
        self.cuwhy, self.rng, self.keep = cuwhy, random.Random(seed), keep
        self.mutators = [Mutator(file.read_text(), self.rng) for file in files]
        self.folder = tempfile.TemporaryDirectory()
        self.path = pathlib.Path(self.folder.name, "mutant.ptx")
        self.counts = collections.Counter()
        self.faults = collections.defaultdict(dict)  # by mutator: changes that ptxas blames on their own line alone

    def note(self, outcome, passed, details):
        self.counts[outcome, passed] += 1
        if passed:
            return
        number = self.counts[outcome, passed]
        print(f"not {outcome} ({number}): {details}")
        if self.keep:
            (self.keep / f"{outcome}-{number}.ptx").write_bytes(self.path.read_bytes())

    def single(self):
        mutator = self.rng.choice(self.mutators)
        at, line = mutator.mutation()
        self.path.write_text(mutator.text_with({at: line}))
        # What validation rejects, a full compilation rejects too.
        theirs, ours = judges.ptxas(self.path, real=False), judges.cuwhy(self.cuwhy, self.path)
        if theirs.accepted or ours.accepted:
            theirs = judges.ptxas(self.path)
        said = [list(verdict.errors.items())[:1] for verdict in (theirs, ours)]
        details = f"{at + 1}: {mutator.lines[at].strip()!r} -> {line.strip()!r}; {said}"
        if theirs.accepted:
            return self.note("accepted", ours.accepted, details)
        self.note("rejected", not ours.accepted, details)
        if ours.accepted:
            return None
        lines = [number for number in theirs.errors if number]
        # A version that is missing or too old shows at the target, for which ptxas gives a wrong line.
        right = {at + 1, *lines[:1], min(lines, default=at + 1)} | (
            {at + 2} if ".version" in mutator.lines[at] else set()
        )
        self.counts["placed on the changed line or ptxas's", min(ours.errors) in right] += 1
        self.note("placed", min(ours.errors) in right or mutator.is_tied(at, min(ours.errors) - 1, lines), details)
        if lines == [at + 1] and re.match(r"\s*[@a-z].*;", mutator.lines[at]):
            self.faults[mutator][at] = line
        return None

    def multiple(self):
        mutator = self.rng.choice([m for m in self.mutators if len(self.faults[m]) >= 5])
        changes = dict(self.rng.sample(sorted(self.faults[mutator].items()), 5))
        self.path.write_text(mutator.text_with(changes))
        ours, theirs = judges.cuwhy(self.cuwhy, self.path), judges.ptxas(self.path, real=False)
        self.note("complete", all(at + 1 in ours.errors for at in changes), f"{changes} {list(ours.errors)}")
        self.counts["complete by ptxas", all(at + 1 in theirs.errors for at in changes)] += 1
        self.counts["free of cascades", all(line - 1 in changes for line in ours.errors)] += 1

    def run(self, count, multiple):
        """Maps each outcome to how many passed, and of how many."""
        for _ in range(count):
            self.single()
        for _ in range(multiple):
            self.multiple()
        return {
            name: (self.counts[name, True], self.counts[name, True] + self.counts[name, False])
            for name, _ in self.counts
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuwhy", type=pathlib.Path)
    parser.add_argument("files", type=pathlib.Path, nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2000, help="files with one change")
    parser.add_argument("--multiple", type=int, default=300, help="files with five faults")
    parser.add_argument("--keep", type=pathlib.Path, help="where to put the files that were misjudged")
    options = parser.parse_args()
    trial = Trial(options.cuwhy, options.files, options.seed, options.keep)
    for name, (passed, total) in sorted(trial.run(options.count, options.multiple).items()):
        print(f"{name}: {passed} of {total} ({passed / total:.2%})")


if __name__ == "__main__":
    main()
