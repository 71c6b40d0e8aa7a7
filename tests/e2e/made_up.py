"""Binaries that no toolkit here can build: for old GPUs, for Arm, or with megabytes of PTX."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass

LZ4, ZSTD, EXACT, FAMILY = 0x2000, 0x8000, 0x100000, 0x200000
AARCH64 = 183


def cubin(sm, toolkit=114, kernel=b"kernel", flags=0):
    """A cubin of the old ABI, with a symbol table and nothing else."""
    names = b"\0" + kernel + b"\0"
    symbols = bytes(24) + (struct.pack("<IBBHQQ", 1, 0x12, 0x10, 1, 0, 0) if kernel else b"")
    sections = bytes(64)
    sections += struct.pack("<IIQQQQIIQQ", 0, 3, 0, 0, 256, len(names), 0, 0, 1, 0)
    sections += struct.pack("<IIQQQQIIQQ", 0, 2, 0, 0, 256 + len(names), len(symbols), 1, 0, 8, 24)
    flags |= sm << 16 | 0x500 | sm
    header = b"\x7fELF\2\1\1\x33\7" + bytes(7)
    header += struct.pack("<HHIQQQIHHHHHH", 2, 190, toolkit, 0, 0, 64, flags, 64, 0, 0, 64, 3, 1)
    return header + sections + names + symbols


def entry(kind, sm, payload, version=(1, 7), flags=0, unpacked=0):
    padded = payload + bytes(-len(payload) % 8)
    packed = len(payload) if unpacked else 0
    head = struct.pack("<HHIQIIHHI", kind, 0x101, 64, len(padded), packed, 0, version[1], version[0], sm)
    return head + struct.pack("<IIQQQ", 0, 0, flags | 0x11, 0, unpacked) + padded


def machine_code(sm, flags=0, **details):
    return entry(2, sm, cubin(sm, **details), flags=flags)


def ptx(sm, size=100, version=(7, 4)):
    """`size` bytes of PTX, as an LZ4 block of one long match."""
    head, tail = b".entry kernel ", b" " * 12
    extra = size - len(head) - len(tail) - 19
    block = b"\xef" + head + b"\1\0" + b"\xff" * (extra // 255) + bytes([extra % 255]) + b"\xc0" + tail
    return entry(1, sm, block, version, LZ4, size)


def fatbin(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def library(path, *modules, soname=None, source="", link=(), section=".nv_fatbin", arm=False, program=False):
    """A shared library or program that holds these fat binaries, and a link to it by its soname."""
    path.parent.mkdir(parents=True, exist_ok=True)
    code = path.with_name(path.name + ".code")
    code.write_bytes(b"".join(modules))
    source += f'\nasm(".pushsection {section}, \\"a\\"\\n.incbin \\"{code}\\"\\n.popsection");\n'
    kind = (
        ["-xc", "-"] if program else ["-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{soname or path.name}", "-xc", "-"]
    )
    source += "int main() {}" if program else ""
    subprocess.run(
        ["cc", *kind, "-xnone", "-Wl,--no-as-needed", *link, "-o", path], input=source, text=True, check=True
    )
    code.unlink()
    if soname and soname != path.name:
        path.with_name(soname).symlink_to(path.name)
    if arm:
        for_arm(path)
    return path


def for_arm(path):
    with open(path, "r+b") as file:
        file.seek(18)
        file.write(struct.pack("<H", AARCH64))


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)


@dataclass
class Answer:
    status: int
    text: str
    report: dict

    @property
    def kinds(self):
        return [finding["kind"] for finding in self.report["findings"]]

    @property
    def verdict(self):
        return self.report["summary"]["verdict"]

    @property
    def verdicts(self):
        return {os.path.basename(binary["path"]): binary["verdict"] for binary in self.report["binaries"]}


def ask(command, folder, env=None, **options):
    """Run a command of cuwhy without this machine's CUDA settings."""
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("CUDA_", "NVIDIA_", "LD_"))}
    done = subprocess.run(
        [*command, "--json", report],
        env=clean | {"HOME": str(folder)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **options,
    )
    return Answer(done.returncode, done.stdout, json.loads(report.read_text()) if report.exists() else {})
