"""Writes the exported functions of the CPU driver, or of its runtime, from the toolkit's headers.

A function that a source defines as `void cuName(...) {` is exported around that definition. One that forwards.txt pairs
with another is passed on to it. Any other function of the header is exported as a refusal.
"""

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

PER_THREAD = re.compile(r"_pt(sz|ds)$")


@dataclass
class Sources:
    defined: dict[str, str]  # the parameters of each
    forwarded: dict[str, str]
    handwritten: set[str]


def read_sources(folder: Path) -> Sources:
    text = "\n".join(path.read_text() for path in sorted(folder.glob("*.cpp")))
    lines = (folder / "forwards.txt").read_text().splitlines()
    return Sources(
        defined=dict(re.findall(r"^void ((?:__)?cu(?:da)?[A-Z]\w+)\(([^)]*)\) \{", text, re.M)),
        forwarded={line.split()[0]: line.split()[1] for line in lines if line and not line.startswith("#")},
        handwritten=set(re.findall(r"^CUWHY_EXPORT [^(]*?(\w+)\(", text, re.M)),
    )


def declarations(compiler: str, include: Path, headers: list[str], *flags: str) -> dict[str, str]:
    source = "".join(f"#include <{header}>\n" for header in headers)
    command = [compiler, "-E", "-P", "-x", "c++", "-I", str(include), *flags, "-"]
    text = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout
    return dict(re.findall(r"\b(?:CUresult|cudaError_t)\s+(cu\w+)\s*\(([^;{}]*)\)\s*;", text))


def unversioned(name: str) -> str:
    return re.sub(r"(_v\d)?(_cuda\d+)?$", "", name)


def count_of(parameters: str) -> int:
    return 0 if parameters.strip() in ("", "void") else parameters.count(",") + 1


def export(name: str, result: str, model: str, count: int, body: str) -> str:
    """The function `name`, whose parameters are those of `model`. In `body`, {} stands for the arguments."""
    parameters = ", ".join(f"ParameterOf<decltype({model}), {index}> a{index}" for index in range(count))
    statement = body.replace("{}", ", ".join(f"a{index}" for index in range(count)))
    head = f"{result} exported_{name}({parameters})"
    # The checking layer writes a jump over some of the runtime's entry points.
    room = ", gnu::patchable_function_entry(16)" if result == "cudaError_t" else ""
    return f'[[gnu::visibility("default"){room}]] {head} __asm__("{name}");\n{head} {{ {statement} }}'


def exported_function(name: str, sources: Sources, declared: dict[str, str], runtime: bool) -> str:
    result = "cudaError_t" if runtime else "CUresult"
    plain = PER_THREAD.sub("", name)
    enter = f"return enter({str(name != plain).lower()}, [&] {{ %s; }});"
    if sources.forwarded.get(plain, "").startswith("cuda"):
        plain = sources.forwarded[plain]
    target = sources.forwarded.get(plain, plain)
    if target in sources.defined:
        return export(name, result, f"api::{target}", count_of(sources.defined[target]), enter % f"api::{target}({{}})")
    if target != plain:
        count = count_of(declared[plain])
        return export(name, result, f"::{plain}", count, enter % f"CU({target}{', {}' if count else ''})")
    return export(name, result, "", 0, f'return refuse("{plain}");')


def version_rows(include: Path, names: set[str]) -> list[str]:
    """A function's nth version in the headers of typedefs is the symbol that ends in _vn; its first has no suffix."""
    text = (include / "cudaTypedefs.h").read_text() + (include / "cudaProfilerTypedefs.h").read_text()
    found = re.findall(r"\*\s*PFN_(cu\w+?)_v(\d+)(_pt\w\w)?\)", text)
    versions = sorted({(name, int(version), suffix) for name, version, suffix in found})
    rows = []
    for name, version, suffix in versions:
        number = max(1, sum(n == name and v <= version and not s for n, v, s in versions))
        symbol = name + (f"_v{number}" if number > 1 else "") + suffix
        if symbol in names:
            pointer = f"reinterpret_cast<void (*)()>(exported_{symbol})"
            rows.append(f'  {{"{name}", {version}, {str(bool(suffix)).lower()}, {pointer}}},')
    return rows


def generate(folder: Path, compiler: str, include: Path, runtime: bool) -> str:
    sources = read_sources(folder)
    headers = ["cuda_runtime_api.h", "cuda_profiler_api.h"] if runtime else ["cuda.h", "cudaProfiler.h"]
    current = declarations(compiler, include, headers)
    names = {*current, *sources.defined, *sources.forwarded}
    names |= set(declarations(compiler, include, headers, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"))
    if runtime:
        names |= {f"{old}_ptsz" for old, new in sources.forwarded.items() if f"{new}_ptsz" in names}
        names.add("__cudaLaunchKernel_ptsz")
        names |= {f"{old}_ptsz" for old in sources.defined if "_cuda1" in old and f"{unversioned(old)}_ptsz" in names}
    else:
        names |= set(declarations(compiler, include, headers, "-D__CUDA_API_VERSION_INTERNAL"))
    names -= sources.handwritten

    lines = [
        '#include "cudart/runtime.h"' if runtime else '#include "cpu/driver/driver.h"',
        '#include "cpu/signature.h"',
    ]
    lines += [f"#undef {name}" for name in sorted(names)]
    lines.append(f"namespace cuwhy::{'cudart' if runtime else 'cpu'} {{\nnamespace api {{")
    lines += [f"void {name}({parameters});" for name, parameters in sources.defined.items()]
    lines.append("}")
    checked = [name for name in sources.defined if name in current and "Profiler" not in name]
    lines += [f"static_assert(same_parameters<decltype(::{name}), decltype(api::{name})>);" for name in checked]
    lines += [exported_function(name, sources, current, runtime) for name in sorted(names)]
    if not runtime:
        lines += ["std::vector<EntryPoint> entry_points() { return {", *version_rows(include, names), "}; }"]
    return "\n".join([*lines, "}", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("api", choices=["driver", "runtime"])
    parser.add_argument("sources", type=Path)
    parser.add_argument("compiler")
    parser.add_argument("include", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    text = generate(options.sources, options.compiler, options.include, options.api == "runtime")
    options.output.write_text(text)


if __name__ == "__main__":
    main()
