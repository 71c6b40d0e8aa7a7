"""Puts #line directives into a kernel's source, so that its line table names the file in which the user wrote it.

The source may have been formatted or pieced together, so each line is looked for in the program's files. One that is
not found is taken to follow the line before it.
"""

from __future__ import annotations

import functools
import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from types import FrameType

from . import layer

NOWHERE = "<string>"
LINE_OPTIONS = {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}
INSTALLED = re.compile("/(site|dist)-packages/")
CONDITIONAL = re.compile(r"\s*#\s*(else|elif|endif)")

# Shorter text, such as `return;`, is too common to tell a place.
SHORTEST_EVIDENCE = 16
LINES_AHEAD = 40


def with_line_option(options: Iterable[str] | None) -> list[str]:
    options = list(options or ())
    return options if LINE_OPTIONS.intersection(options) else [*options, "-lineinfo"]


class File:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                self.text = file.read()
        except OSError:
            self.text = ""
        self.lines = self.text.split("\n")
        self.has_kernels = "__global__" in self.text or "__device__" in self.text

    def lines_with(self, text: str) -> Iterator[int]:
        return (index for index, line in enumerate(self.lines) if text in line) if text in self.text else iter(())

    def has(self, text: str, index: int) -> bool:
        return 0 <= index < len(self.lines) and text in self.lines[index]


read = functools.lru_cache(maxsize=None)(File)


def candidates() -> list[File]:
    """The user's files: those on the stack, other modules, and CUDA files beside them."""
    paths = []
    frame: FrameType | None = sys._getframe()
    while frame:
        paths.append(frame.f_code.co_filename)
        frame = frame.f_back
    # A lazy module would be loaded by getattr.
    modules = (
        object.__getattribute__(module, "__dict__")
        for module in list(sys.modules.values())
        if type(module) is type(sys)
    )
    paths += [module.get("__file__") or "" for module in modules]
    hidden = tuple(layer.hidden_folders)
    paths = [
        os.path.abspath(p) for p in paths if p.endswith(".py") and not INSTALLED.search(p) and not p.startswith(hidden)
    ]
    for folder in dict.fromkeys([*map(os.path.dirname, paths), os.getcwd()]):
        paths += cuda_files_in(folder)
    return [file for file in map(read, dict.fromkeys(paths)) if file.has_kernels]


@functools.lru_cache(maxsize=None)
def cuda_files_in(folder: str) -> list[str]:
    patterns = ("*.cu", "*.cuh", "kernels/*.cu", "cuda/*.cu", "src/*.cu", "csrc/*.cu")
    return [path for pattern in patterns for path in sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))]


def find_places(lines: list[str], files: list[File]) -> list[tuple[File, int]] | None:
    """For each line, its file and what to add to its index. None if too little of the text is the user's."""
    texts = [line.strip() for line in lines]

    def evidence(start: int, place: tuple[File, int]) -> int:
        file, shift = place
        ahead = enumerate(texts[start : start + LINES_AHEAD], start)
        return sum(len(text) for index, text in ahead if file.has(text, index + shift))

    places: list[tuple[File, int]] = []
    place = None
    found = 0
    for index, text in enumerate(texts):
        if len(text) > 2 and not (place and place[0].has(text, index + place[1])):
            choices = [(file, at - index) for file in files for at in file.lines_with(text)]
            best = max(choices, key=functools.partial(evidence, index), default=None)
            # A line that was formatted may by chance equal one of another kernel.
            if best and evidence(index, best) >= max(SHORTEST_EVIDENCE, evidence(index, place) if place else 0):
                place = best
        if place:
            found += len(text) * place[0].has(text, index + place[1])
            places += [place] * (index + 1 - len(places))
    return places if places and found * 4 >= sum(map(len, texts)) else None


def directive(line: int, path: str) -> str:
    quoted = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'#line {line} "{quoted}"'


def placed(source: str) -> str:
    """The same code, with the directives."""
    if re.search(r"(?m)^\s*#\s*line\b", source):
        return source
    lines = source.lstrip("\ufeff").split("\n")
    places = find_places(lines, candidates())
    if not places:
        return "\n".join([directive(1, NOWHERE), *lines])
    result = []
    said = None
    is_continued = in_comment = False
    for index, (line, (file, shift)) in enumerate(zip(lines, places)):
        if said != (file, shift) and not is_continued and not in_comment and index + shift >= 0:
            result.append(directive(index + shift + 1, file.path))
            said = (file, shift)
        result.append(line)
        is_continued = line.rstrip().endswith("\\")
        if "/*" in line or "*/" in line:
            in_comment = line.rfind("/*") > line.rfind("*/") and (in_comment or "//" not in line.partition("/*")[0])
        if CONDITIONAL.match(line):
            said = None  # the last directive may have been in a branch that is skipped
    return "\n".join(result)
