"""Packs a finished build as a wheel and a .deb."""

import argparse
import base64
import csv
import email
import hashlib
import io
import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

PYTHON = Path("lib/python3/dist-packages")
PROCESSORS = {62: ("x86_64", "amd64"), 183: ("aarch64", "arm64")}  # by ELF's number, as Python and Debian name them


class Tree:
    """A build, installed under root/usr."""

    def __init__(self, build: Path, root: Path) -> None:
        self.root, self.prefix = root, root / "usr"
        install = ["cmake", "--install", str(build), "--strip", "--prefix", str(self.prefix)]
        subprocess.run(install, stdout=subprocess.DEVNULL, check=True, umask=0o022)
        self.files = sorted(path for path in self.prefix.rglob("*") if path.is_file())
        (self.info,) = (self.prefix / PYTHON).glob("*.dist-info")
        metadata = email.message_from_string((self.info / "METADATA").read_text())
        self.version, self.summary = metadata["Version"], metadata["Summary"]
        binaries = [content for path in self.files if (content := path.read_bytes()).startswith(b"\x7fELF")]
        self.processor, self.debian_processor = PROCESSORS[binaries[0][18]]
        self.glibc = max(int(minor) for binary in binaries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary))


def place_in_wheel(tree: Tree, path: Path) -> str:
    relative = path.relative_to(tree.prefix)
    if relative.is_relative_to(PYTHON):
        return str(relative.relative_to(PYTHON))
    folder = f"scripts/{path.name}" if relative.parent == Path("bin") else f"data/{relative}"
    return f"cuwhy-{tree.version}.data/{folder}"


def pack_wheel(tree: Tree, output: Path) -> Path:
    tag = f"py3-none-manylinux_2_{tree.glibc}_{tree.processor}"
    wheel = output / f"cuwhy-{tree.version}-{tag}.whl"
    record = io.StringIO()
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(name: str, content: bytes, mode: int = 0o100644) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = mode << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            csv.writer(record).writerow([name, f"sha256={digest}", len(content)])

        for path in tree.files:
            add(place_in_wheel(tree, path), path.read_bytes(), path.stat().st_mode)
        add(
            f"{tree.info.name}/WHEEL",
            f"Wheel-Version: 1.0\nGenerator: cuwhy\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
        )
        add(f"{tree.info.name}/RECORD", f"{record.getvalue()}{tree.info.name}/RECORD,,\r\n".encode())
    return wheel


def pack_deb(tree: Tree, output: Path) -> Path:
    control = tree.root / "DEBIAN" / "control"
    control.parent.mkdir()
    for folder in (tree.root, control.parent):
        folder.chmod(0o755)
    control.write_text(f"""\
Package: cuwhy
Version: {tree.version}
Architecture: {tree.debian_processor}
Maintainer: The cuwhy project
Installed-Size: {sum(path.stat().st_size for path in tree.files) // 1024}
Depends: libc6 (>= 2.{tree.glibc})
Section: devel
Priority: optional
Description: {tree.summary}
 It checks unchanged programs, on a GPU or with none, and needs no CUDA toolkit.
""")
    deb = output / f"cuwhy_{tree.version}_{tree.debian_processor}.deb"
    # The dpkg of Debian 11 cannot read zstd, which Ubuntu's writes by default.
    command = ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", str(tree.root), str(deb)]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return deb


PACKERS = {"wheel": pack_wheel, "deb": pack_deb}


def pack(build: Path, output: Path, kinds: list[str]) -> list[Path]:
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as root:
        tree = Tree(build, Path(root))
        return [PACKERS[kind](tree, output) for kind in kinds]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", choices=PACKERS)
    given = parser.parse_args()
    print(*pack(given.build, given.output, [given.only] if given.only else list(PACKERS)), sep="\n")
