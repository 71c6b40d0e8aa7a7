"""Prints the end of docs/cpu-device.md from the tables and sources that the CPU device is built from."""

import re
import textwrap
from pathlib import Path

from entry_points import read_sources, unversioned

HERE = Path(__file__).resolve().parent


def paragraph(names: set[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 120) + "\n"


def functions(folder: Path) -> set[str]:
    sources = read_sources(folder)
    names = {*sources.defined, *sources.forwarded, *sources.handwritten}
    return {unversioned(name) for name in names if name.startswith("cu") and "MultiDevice" not in name}


def main() -> None:
    table = (HERE / "instructions" / "instructions.def").read_text()
    rows = re.findall(r'^INSTRUCTION\((\w+?)_?, \w+, "(.*)"\)', table, re.M)
    print("## Instructions\n", paragraph({name for name, _ in rows}), sep="\n")
    print("| Instruction | Except |\n|---|---|", *(f"| `{name}` | {note} |" for name, note in rows if note), sep="\n")
    print("\n## Driver functions\n", paragraph(functions(HERE / "driver")), sep="\n")
    print("## Runtime functions\n", paragraph(functions(HERE.parent / "cudart")), sep="\n", end="")


if __name__ == "__main__":
    main()
