"""Every spelling of an instruction that might exist. Recording keeps those that ptxas accepts.

A form is PTX in which {a,b} stands for each choice, `$type` for a new input register and `=type` for a new result.
T is the instruction's last type, D the one before it. Braces of PTX are written < and >.
"""

import itertools
import re

INTEGERS = "{u16,s16,u32,s32,u64,s64}"
WORDS = "{u32,s32,u64,s64}"
BITS = "{b16,b32,b64}"
HALVES = "{f16,f16x2,bf16,bf16x2}"
FLOATS = "{f32,f64,f16,f16x2,bf16,bf16x2}"
SCALARS = "{u8,s8,u16,s16,u32,s32,u64,s64,f16,bf16,f32,f64}"
ROUND = "{,.rn,.rz,.rm,.rp}"
COMPARE = "{eq,ne,lt,le,gt,ge,lo,ls,hi,hs,equ,neu,ltu,leu,gtu,geu,num,nan}"
ATOMIC = "{add,min,max,inc,dec,and,or,xor,exch}"
CARRY_IN = "{add,sub}.cc.u32 scratch, $u32, $u32; "
CARRY_OUT = "; addc.u32 =u32, 0, 0"
SHARED_ROWS = "st.shared.v4.b32 [row], <$b32,$b32,$b32,$b32>; bar.warp.sync -1; "

PATTERNS = [
    f"{{add,sub,min,max,div,rem,mul.lo,mul.hi}}.{INTEGERS} =T, $T, $T",
    "{add,min,max,min.relu,max.relu}.{u16x2,s16x2} =T, $T, $T",
    "{add.sat,sub.sat,min.relu,max.relu}.s32 =T, $T, $T",
    "{mul24.lo,mul24.hi}.{u32,s32} =T, $T, $T",
    f"{{mad.lo,mad.hi,mad.hi.sat,mad24.lo,mad24.hi,mad24.hi.sat,sad}}.{INTEGERS} =T, $T, $T, $T",
    "mul.wide.{u16,s16} =u32, $T, $T",
    "mul.wide.{u32,s32} =u64, $T, $T",
    "mad.wide.{u16,s16} =u32, $T, $T, $u32",
    "mad.wide.{u32,s32} =u64, $T, $T, $u64",
    "{abs,neg}.{s16,s32,s64} =T, $T",
    CARRY_IN + f"{{add,sub,addc,subc}}.cc.{WORDS} =T, $T, $T" + CARRY_OUT,
    CARRY_IN + f"{{mad,madc}}.{{lo,hi}}.cc.{WORDS} =T, $T, $T, $T" + CARRY_OUT,
    "{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32} =u32, $b32, $b32, $u32",
    "{and,or,xor}.{pred,b16,b32,b64} =T, $T, $T",
    "{not,cnot,brev}.{pred,b16,b32,b64} =T, $T",
    "{popc,clz,bfind,bfind.shiftamt}.{b32,b64,u32,s32,u64,s64} =u32, $T",
    "{shl,shr}.{b16,b32,b64,u16,s16,u32,s32,u64,s64} =T, $T, {$count,0,5,31,70}",
    "shf.{l,r}.{wrap,clamp}.b32 =T, $T, $T, $count",
    "lop3.b32 =T, $T, $T, $T, {0x1a,0x80,0x96,0xe8}",
    "lop3.{and,or}.b32 =T|=pred, $T, $T, $T, 0x80, $pred",
    f"bfe.{WORDS} =T, $T, $count, $count",
    "bfi.{b32,b64} =T, $T, $T, $count, $count",
    "fns.b32 =T, $T, $lane, {$lane,-1,-3}",
    "szext.{wrap,clamp}.{u32,s32} =T, $T, $count",
    "bmsk.{wrap,clamp}.b32 =T, $count, $count",
    "prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16} =T, $T, $T, $T",
    "mov.b32 =T, <$b16,$b16>",
    "mov.b64 =T, {<$b32;$b32>,<$b16;$b16;$b16;$b16>}",
    "mov.b64 {<=b32;=b32>,<=b16;=b16;=b16;=b16>}, $T",
    f"{{add,sub,mul,div}}{ROUND}{{,.ftz}}{{,.sat}}.{FLOATS} =T, $T, $T",
    f"{{fma,mad}}{ROUND}{{,.ftz}}{{,.sat,.relu}}.{FLOATS} =T, $T, $T, $T",
    f"{{rcp,sqrt,abs,neg}}{ROUND}{{,.ftz}}.{FLOATS} =T, $T",
    f"{{min,max}}{{,.ftz}}{{,.NaN}}{{,.xorsign.abs}}.{FLOATS} =T, $T, $T",
    f"{{rcp,sqrt,rsqrt,lg2,ex2,tanh}}.approx{{,.ftz}}.{FLOATS} =T, $T",
    "{sin,cos}.approx{,.ftz}.f32 =T, $angle",
    "div.{approx,full}{,.ftz}.f32 =T, $T, $T",
    "copysign.{f32,f64} =T, $T, $T",
    "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64} =pred, $T",
    f"setp.{COMPARE}{{,.ftz}}.{{b32,u16,s16,u32,s32,u64,s64,f32,f64,f16,bf16}} =pred, $T, $T",
    "setp.{lt,neu}{.and,.or,.xor}{,.ftz}.{s32,f32,f16x2,bf16x2} =pred|=pred, $T, $T, {,!}$pred",
    f"set.{{le,gtu}}{{,.ftz}}.{{u16,u32,s32,f32,f16,bf16,f16x2,bf16x2}}.{{s32,u64,f32,f64,{HALVES[1:]} =D, $T, $T",
    "set.lt.{and,xor}.{u32,f32}.f32 =D, $T, $T, $pred",
    "selp.{b16,b32,f64} =T, $T, $T, $pred",
    "slct{,.ftz}.{b32,b64}.{s32,f32} =D, $D, $D, $T",
    f"cvt{{,.rn,.rz,.rm,.rp,.rni,.rzi,.rmi,.rpi}}{{,.ftz}}{{,.sat}}.{SCALARS}.{SCALARS} =D, $T",
    "cvt{.rn,.rz,.rna}{.relu,.satfinite,.relu.satfinite}.{f16,bf16,tf32}.f32 =D, $T",
    "cvt{.rn,.rz,.rna}.tf32.f32 =D, $T",
    "cvt{.rn,.rz}{,.relu}{,.satfinite}.{f16x2,bf16x2,e4m3x2,e5m2x2}.f32 =D, $T, $T",
    "cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2 =D, $T",
    "cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2} =D, $T",
    "cvt.pack.sat.{u16,s16}.s32 =u32, $s32, $s32",
    "cvt.pack.sat.{u2,s2,u4,s4,u8,s8}.s32.b32 =u32, $s32, $s32, $b32",
    "v{add,sub,avrg,absdiff,min,max}{2,4}.{u32.u32.u32,s32.s32.s32,u32.s32.u32}{,.sat,.add} =u32, $b32, $b32, $b32",
    "vset{2,4}.{u32.u32,s32.s32}.{eq,ne,lt,le,gt,ge}{,.add} =u32, $b32, $b32, $b32",
    "vadd4.u32.u32.u32 =u32.b20, $b32.b0426, $b32.b7711, $b32",
    "st.{global,shared}.{b8,b16,b32,b64} [cell], $T; ld.SPACE.{u8,s8,u16,s16} ={b16,b32,b64}, [cell]",
    f"st.{{global,shared}}.BITS [cell], $T; atom.SPACE.{ATOMIC}.{{b32,b64,u32,s32,u64,s64,f32,f64}}"
    " =T, [cell], $T; END",
    f"st.{{global,shared}}.BITS [cell], $T; atom.SPACE.add.noftz.{HALVES} =T, [cell], $T; END",
    f"st.{{global,shared}}.BITS [cell], $T; atom.SPACE.cas.{BITS} =T, [cell], $T, $T; END",
    "shfl.sync.{up,down,bfly,idx}.b32 =T|=pred, $T, $count, {31,0,0x181f,0x1800,0x100f}, -1",
    "vote.sync.{all,any,uni}.pred =T, {,!}$T, {-1,quad}",
    "vote.sync.ballot.b32 =T, {,!}$pred, -1",
    "match.any.sync.{b32,b64} =b32, $T, {-1,quad}",
    "match.all.sync.{b32,b64} =b32|=pred, $T, {-1,quad}",
    "redux.sync.{add,min,max,and,or,xor}.{u32,s32,b32} =T, $T, {-1,quad}",
    "bar.red.popc.u32 =T, 1, $pred",
    "bar.red.{and,or}.pred =T, 1, {,!}$T",
    "mov.u32 =T, %{laneid,lanemask_eq,lanemask_lt,lanemask_le,lanemask_gt,lanemask_ge,ntid.x,ctaid.x,nctaid.y}",
    "movmatrix.sync.aligned.m8n8.trans.b16 =b32, $b32",
    SHARED_ROWS + "ldmatrix.sync.aligned.m8n8.x1{,.trans}.shared.b16 <=b32>, [row]",
    SHARED_ROWS + "ldmatrix.sync.aligned.m8n8.x4{,.trans}.shared.b16 <=b32,=b32,=b32,=b32>, [row]",
    SHARED_ROWS + "stmatrix.sync.aligned.m8n8.x2{,.trans}.shared.b16 [row], <$b32,$b32>; bar.warp.sync -1; "
    "ld.shared.v4.b32 <=b32,=b32,=b32,=b32>, [row]",
]

BITS_OF = {"f64": 64, "f32": 32, "s32": 32, "tf32": 32, "f16": 16, "bf16": 16, "s4": 4, "u4": 4}


def products() -> list[str]:
    """Floats hold small whole numbers here, since the manual leaves the rounding of a product open."""
    forms = []
    kinds = ["f32.f16", "f16.f16", "f32.bf16", "f32.tf32", "f64.f64", "f32.e4m3", "f32.e5m2"]
    kinds += [f"s32.{kind}" for kind in ("s8", "u8", "s4", "u4")]
    for kind, m, k, saturate in itertools.product(kinds, (8, 16), (4, 8, 16, 32, 64), ("", ".satfinite")):
        total, factor = kind.split(".")

        def fragment(mark: str, element: str, cells: int) -> str:
            bits = BITS_OF.get(element, 8)
            register = element if mark == "=" else f"small_{element}" if element[0] not in "su" else "b32"
            return "<" + ",".join([mark + register] * (cells * bits // 32 // max(bits, 32))) + ">"

        operands = [fragment("=", total, m * 8), fragment("$", factor, m * k), fragment("$", factor, 8 * k)]
        operands = [operands[0].replace("=f16", "=b32"), *operands[1:], fragment("$", total, m * 8)]
        if "<>" not in operands:
            forms.append(
                f"mma.sync.aligned.m{m}n8k{k}.row.col{saturate}.{kind}.{factor}.{total} " + ", ".join(operands)
            )
    return forms


SIZES = {"pred": 32, "count": 32, "lane": 32, "angle": 32, "tf32": 32, "e4m3x2": 16, "e5m2x2": 16, "small_f64": 64}


def size_of(kind: str) -> int:
    if kind in SIZES or kind.startswith("small_") or kind.endswith("16x2"):
        return SIZES.get(kind, 32)
    return int(re.sub(r"\D", "", kind))


def expand(pattern: str) -> list[str]:
    parts = re.split(r"\{(.*?)\}", pattern)
    choices = [part.split(",") if index % 2 else [part] for index, part in enumerate(parts)]
    return [name_types("".join(choice)) for choice in itertools.product(*choices)]


def name_types(form: str) -> str:
    form = re.sub(r"<[^>]*>", lambda vector: vector[0].replace(";", ","), form)
    form = form.replace("END", "ld.SPACE.BITS =T, [cell]").replace("SPACE", "shared" if "shared" in form else "global")
    main = next((s for s in form.split("; ") if re.search(r"[$=][TD]\b", s) and "BITS" not in s), "x.b32.b32")
    words = ["", *main.split()[0].split(".")]
    types = [word for word in words if re.fullmatch(r"pred|([bsuf]|bf|tf)\d+(x2)?|e\dm\dx2", word)]
    form = re.sub(r"([$=])T\b", lambda mark: mark[1] + types[-1], form) if types else form
    form = re.sub(r"([$=])D\b", lambda mark: mark[1] + types[-2], form)
    return form.replace("BITS", f"b{size_of(types[-1])}") if types else form


def candidates() -> list[str]:
    forms = [form for pattern in PATTERNS for form in expand(pattern)] + products()
    # ptxas takes these too, but the manual gives them no meaning.
    return [form for form in forms if not re.match(r"fma\.r[zmp]\S*bf16", form)]
