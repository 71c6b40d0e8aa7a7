"""Runs instruction forms on edge and random operands, through whichever driver is named.

On a real GPU, `python3 gpu_answers.py FOLDER` records the answers that the tests replay.
"""

import base64
import ctypes
import functools
import hashlib
import itertools
import json
import lzma
import math
import random
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from instruction_forms import candidates, size_of

THREADS = 1024
REGISTER = re.compile(r"([$=])(\w+)")
HEADER = ".version 8.3\n.target sm_90\n.address_size 64\n"
FLOAT_LAYOUTS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52), "e4m3": (4, 3), "e5m2": (5, 2)}


def float_bits(kind, negative, exponent, fraction):
    exponent_bits, fraction_bits = FLOAT_LAYOUTS[kind]
    biased = min(max(exponent + 2 ** (exponent_bits - 1) - 1, 0), 2**exponent_bits - 1)
    return (negative << exponent_bits | biased) << fraction_bits | fraction % 2**fraction_bits


def edges(kind):
    if kind in FLOAT_LAYOUTS:
        half = 2 ** (FLOAT_LAYOUTS[kind][1] - 1)
        top = 2 ** (FLOAT_LAYOUTS[kind][0] - 1)
        shapes = [(-top, 0), (-top, 1), (-top, -1), (2 - top, 0), (-1, 0), (-1, -1), (0, 0), (0, half), (31, 0)]
        shapes += [(top - 1, -1), (top, 0), (top, half + 5)]
        return [float_bits(kind, negative, *shape) for shape in shapes for negative in (0, 1)]
    top = 2 ** (size_of(kind) - 1)
    values = [0, 1, 2, 3, 7, 127, 128, 255, 256, 32767, 32768, 65535, 2**23, 2**24 + 1, 2**31, top - 1, top, top + 1]
    return [value % (2 * top) for value in [*values, -1, -2, -128, -129, -32769, -(2**31) - 1]]


def random_value(kind, draw):
    if kind in ("pred", "lane", "count"):
        return draw({"pred": 1, "lane": 5, "count": 6 + draw(1)}[kind])
    if kind == "angle":
        return float_bits("f32", draw(1), -draw(3), draw(23))
    if kind.startswith("small_"):
        element = kind[6:].replace("tf32", "f32")
        exponent_bits, fraction_bits = FLOAT_LAYOUTS[element]
        parts = range(0, size_of(kind), 1 + exponent_bits + fraction_bits)
        return sum(float_bits(element, draw(1), 1 + draw(1), draw(1) << fraction_bits - 1) << shift for shift in parts)
    if kind in FLOAT_LAYOUTS and draw(2):
        return float_bits(kind, draw(1), draw(3 + 2 * draw(1) + draw(1)) - 3 - 24 * (draw(2) == 0), draw(52) << draw(4))
    bits = 1 + sum(FLOAT_LAYOUTS[kind]) if kind in FLOAT_LAYOUTS else size_of(kind)
    return draw(bits) >> (draw(6) % bits if kind[0] in "su" and draw(1) else 0)


@functools.cache
def column(kind, position):
    """The values of one operand in each thread. The first two operands meet in every pair of their edge values."""
    if kind in ("f16x2", "bf16x2", "u16x2", "s16x2"):
        low = column(kind[:-2], position)
        return [a | b << 16 for a, b in zip(low, reversed(low), strict=True)]
    draw = random.Random(f"{kind} {position}").getrandbits
    values = [random_value(kind, draw) for _ in range(THREADS)]
    if re.fullmatch(r"([bsuf]|bf)\d+", kind):
        known = edges(kind)
        for index, pair in enumerate(itertools.product(known, repeat=2)):
            values[index] = pair[position] if position < 2 else known[draw(8) % len(known)]
    return values


@functools.cache
def packed_column(kind, position):
    return struct.pack(f"{THREADS}Q", *column(kind, position))


def kinds_of(form, mark):
    return [kind for found, kind in REGISTER.findall(form) if found == mark]


def kernel(name, form):
    """One line of PTX. Operand n of thread t is the 64-bit word n * THREADS + t, of the inputs or of the results."""
    before, after, counts = [], [], {"$": 0, "=": 0}

    def declare(match):
        mark, kind = match.groups()
        register, place = f"{'in' if mark == '$' else 'out'}{counts[mark]}", counts[mark] * THREADS * 8
        counts[mark] += 1
        bits = f"b{size_of(kind)}"
        before.append(f".reg .{'pred' if kind == 'pred' else bits if bits != 'b8' else 'b16'} {register};")
        if kind == "pred" and mark == "$":
            before.append(f"ld.b32 scratch, [inputs+{place}]; setp.ne.b32 {register}, scratch, 0;")
        elif kind == "pred":
            after.append(f"selp.b32 scratch, 1, 0, {register}; st.b32 [results+{place}], scratch;")
        elif mark == "$":
            before.append(f"ld.{bits} {register}, [inputs+{place}];")
        else:
            after.append(f"st.{bits.replace('b8', 'b16')} [results+{place}], {register};")
        return register

    body = REGISTER.sub(declare, form).replace("<", "{").replace(">", "}")
    body = body.replace("[cell]", "[row]" if "shared" in form else f"[results+{15 * THREADS * 8}]")
    return (
        f".visible .entry {name}(.param .u64 p, .param .u64 q) {{ .reg .b64 inputs, results;"
        " .reg .b32 t, scratch, row, quad;"
        " .shared .align 16 .b8 rows[1024]; mov.u32 t, %tid.x; mov.u32 row, rows; mad.lo.u32 row, t, 16, row;"
        " and.b32 quad, t, 28; shl.b32 quad, 15, quad; mov.u32 scratch, %ctaid.x; mad.lo.u32 t, scratch, 64, t;"
        " ld.param.u64 inputs, [p]; ld.param.u64 results, [q]; mad.wide.u32 inputs, t, 8, inputs;"
        f" mad.wide.u32 results, t, 8, results; {' '.join(before)} {body}; {' '.join(after)} ret; }}\n"
    )


def module(forms):
    return HEADER + "".join(kernel(f"form{index}", form) for index, form in enumerate(forms))


class Device:
    def __init__(self, library):
        self.driver = ctypes.CDLL(str(library))
        context, self.inputs, self.results = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        for buffer in (self.inputs, self.results):
            self.call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(32 * THREADS * 8))

    def call(self, name, *arguments):
        status = getattr(self.driver, name)(*arguments)
        assert status == 0, f"{name} gave {status}"

    def run(self, forms, image=None):
        loaded = ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(loaded), image or module(forms).encode())
        answers = {form: self.run_form(loaded, f"form{index}", form) for index, form in enumerate(forms)}
        self.call("cuModuleUnload", loaded)
        return answers

    def run_form(self, loaded, name, form):
        function = ctypes.c_void_p()
        self.call("cuModuleGetFunction", ctypes.byref(function), loaded, name.encode())
        inputs = b"".join(packed_column(kind, position) for position, kind in enumerate(kinds_of(form, "$")))
        results = ctypes.create_string_buffer(len(kinds_of(form, "=")) * THREADS * 8)
        self.call("cuMemcpyHtoD_v2", self.inputs, inputs, ctypes.c_size_t(len(inputs)))
        self.call("cuMemsetD8_v2", self.results, 0, ctypes.c_size_t(len(results)))
        arguments = (ctypes.c_void_p * 2)(ctypes.addressof(self.inputs), ctypes.addressof(self.results))
        self.call("cuLaunchKernel", function, THREADS // 64, 1, 1, 64, 1, 1, 0, None, arguments, None)
        self.call("cuMemcpyDtoH_v2", results, self.results, ctypes.c_size_t(len(results)))
        return results.raw


def is_approximate(form):
    return ".approx" in form or ".full" in form


def summary(form, answer):
    """What is kept of an answer: all of an approximate one, and a digest of any other."""
    return base64.b64encode(answer).decode() if is_approximate(form) else hashlib.sha256(answer).hexdigest()[:10]


def numbers(kind, answer):
    words = struct.unpack(f"{len(answer) // 8}Q", answer)
    if kind.endswith("x2"):
        kind, words = kind[:-2], [word >> shift & 0xFFFF for word in words for shift in (0, 16)]
    code, shift = {"f16": ("e", 0), "bf16": ("f", 16), "f32": ("f", 0), "f64": ("d", 0)}[kind]
    return [struct.unpack_from(code, struct.pack("Q", word << shift))[0] for word in words]


def outside_bound(form, answer, recorded):
    """The pairs of values that differ by more than the manual lets the GPU's differ from the exact one."""
    kind = kinds_of(form, "=")[0]
    relative, absolute = {"f16": (2**-9, 2**-24), "bf1": (2**-7, 2**-126), "f64": (2**-19, 0)}.get(
        kind[:3], (2**-21, 2**-148)
    )
    if form.startswith(("sin", "cos", "lg2")):
        absolute = 2**-20.5
    if form.startswith("tanh"):
        relative, absolute = (2**-11, 0) if kind == "f32" else (relative, 2**-8 if "bf" in kind else 2**-10)
    pairs = zip(numbers(kind, answer), numbers(kind, base64.b64decode(recorded)), strict=True)
    close = functools.partial(math.isclose, rel_tol=relative, abs_tol=absolute)
    return [(a, b) for a, b in pairs if not (close(a, b) or (math.isnan(a) and math.isnan(b)))]


def assemble(forms):
    """The forms that ptxas accepts, and their machine code."""
    with tempfile.TemporaryDirectory() as folder:
        while forms:
            Path(folder, "forms.ptx").write_text(module(forms))
            command = ["ptxas", "-arch=sm_90", "forms.ptx", "-o", "forms.cubin"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if done.returncode == 0:
                return forms, Path(folder, "forms.cubin").read_bytes()
            refused = {int(line) - HEADER.count("\n") - 1 for line in re.findall(r"line (\d+); [ef]", done.stderr)}
            assert refused, done.stderr
            forms = [form for index, form in enumerate(forms) if index not in refused]
    return [], b""


def record(folder):
    device, forms, answers = Device("libcuda.so.1"), candidates(), {}
    with ThreadPoolExecutor() as pool:
        for accepted, image in pool.map(assemble, [forms[at : at + 200] for at in range(0, len(forms), 200)]):
            answers |= device.run(accepted, image) if accepted else {}
    kept = {form: summary(form, answer) for form, answer in answers.items()}
    Path(folder, "instructions.json.xz").write_bytes(lzma.compress(json.dumps(kept, indent=0).encode()))
    return answers


if __name__ == "__main__":
    record(sys.argv[1])
