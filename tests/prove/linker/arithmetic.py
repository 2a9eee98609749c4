"""Routines for the arithmetic that the VM or the code generator lacks, and calls of them."""

import re
from collections.abc import Iterator
from itertools import product

from calls import NAME

PRODUCT_128 = """
define i128 @soft.mul.i128(i128 %a, i128 %b) {
  %al = trunc i128 %a to i64  %as = lshr i128 %a, 64  %ah = trunc i128 %as to i64
  %bl = trunc i128 %b to i64  %bs = lshr i128 %b, 64  %bh = trunc i128 %bs to i64
  %a0 = and i64 %al, 4294967295  %a1 = lshr i64 %al, 32
  %b0 = and i64 %bl, 4294967295  %b1 = lshr i64 %bl, 32
  %p00 = mul i64 %a0, %b0  %p01 = mul i64 %a0, %b1
  %p10 = mul i64 %a1, %b0  %p11 = mul i64 %a1, %b1
  %x = mul i64 %al, %bh  %y = mul i64 %ah, %bl  %xy = add i64 %x, %y  %top = add i64 %xy, %p11
  %w00 = zext i64 %p00 to i128  %w01 = zext i64 %p01 to i128
  %w10 = zext i64 %p10 to i128  %wt = zext i64 %top to i128
  %mid = add i128 %w01, %w10  %ms = shl i128 %mid, 32  %ts = shl i128 %wt, 64
  %low = add i128 %w00, %ms  %r = add i128 %low, %ts
  ret i128 %r
}"""


def signed_division(t: str, operation: str) -> str:
    other_sign = "%sb" if operation == "div" else "false"
    return f"""
define {t} @soft.s{operation}.{t}({t} %a, {t} %b) {{
  %sa = icmp slt {t} %a, 0  %na = sub {t} 0, %a  %ua = select i1 %sa, {t} %na, {t} %a
  %sb = icmp slt {t} %b, 0  %nb = sub {t} 0, %b  %ub = select i1 %sb, {t} %nb, {t} %b
  %u = u{operation} {t} %ua, %ub  %n = sub {t} 0, %u  %s = xor i1 %sa, {other_sign}
  %r = select i1 %s, {t} %n, {t} %u
  ret {t} %r
}}"""


def checked_product(bits: int, sign: str) -> str:
    """It overflowed if a division does not give the factor back, or if it is -1 times the least."""
    t = f"i{bits}"
    return f"""
define {{ {t}, i1 }} @soft.{sign}mul.with.overflow.{t}({t} %a, {t} %b) {{
  %p = mul {t} %a, %b  %some = icmp ne {t} %a, 0  %by = select i1 %some, {t} %a, {t} 1
  %back = {sign}div {t} %p, %by  %differs = icmp ne {t} %back, %b  %lost = and i1 %some, %differs
  %minus = icmp eq {t} %a, -1  %least = icmp eq {t} %b, {-(2 ** (bits - 1))}
  %edge = and i1 %minus, %least  %over = or i1 %lost, %edge
  %half = insertvalue {{ {t}, i1 }} poison, {t} %p, 0
  %r = insertvalue {{ {t}, i1 }} %half, i1 %over, 1
  ret {{ {t}, i1 }} %r
}}"""


def product_256() -> Iterator[str]:
    """`core` prints a u128 with one."""
    yield "define i256 @soft.mul.i256(i256 %a, i256 %b) { %sum0 = add i256 0, 0"
    for x, n in product("ab", range(4)):
        yield f"%{x}s{n} = lshr i256 %{x}, {64 * n} %{x}t{n} = trunc i256 %{x}s{n} to i64"
        yield f"%{x}{n} = zext i64 %{x}t{n} to i128"
    limbs = [it for it in product(range(4), repeat=2) if sum(it) < 4]
    for n, (i, j) in enumerate(limbs):
        yield f"%p{n} = mul i128 %a{i}, %b{j} %w{n} = zext i128 %p{n} to i256"
        yield f"%s{n} = shl i256 %w{n}, {64 * (i + j)} %sum{n + 1} = add i256 %sum{n}, %s{n}"
    yield f"ret i256 %sum{len(limbs)} }}"


def built_in(head: str, callee: str, before: str, *passed: str) -> str:
    """Wraps a routine of compiler-builtins, which takes and gives an i128 by address."""
    result = head.split()[0]
    gives, passed = ("void", ("ptr %pr", *passed)) if result == "i128" else (result, passed)
    call = f"call {gives} @{callee}({', '.join(passed)})"
    body = f"{call} %r = load i128, ptr %pr" if gives == "void" else f"%r = {call}"
    return f"""
declare {gives} @{callee}({", ".join(it.split()[0] for it in passed)})
define {head} {{
  %pa = alloca i128  %pb = alloca i128  %pr = alloca i128
  {before} {body}
  ret {result} %r
}}"""


def routines() -> Iterator[str]:
    yield PRODUCT_128
    yield from product_256()
    for bits in (8, 16, 32, 64, 128):
        yield from (signed_division(f"i{bits}", it) for it in ("div", "rem"))
        yield from (checked_product(bits, sign) for sign in "us")
    binary, store = "i128 @soft.{}.i128(i128 %a, i128 %b)", "store i128 %a, ptr %pa"
    for name, callee in (("udiv", "__udivti3"), ("urem", "__umodti3")):
        before = f"{store} store i128 %b, ptr %pb"
        yield built_in(binary.format(name), callee, before, "ptr %pa", "ptr %pb")
    for name, callee in (("shl", "__ashlti3"), ("lshr", "__lshrti3"), ("ashr", "__ashrti3")):
        before = f"{store} %n = trunc i128 %b to i32"
        yield built_in(binary.format(name), callee, before, "ptr %pa", "i32 %n")
    for sign, callee in (("u", "__floatuntidf"), ("s", "__floattidf")):
        yield built_in(f"double @soft.{sign}itofp(i128 %a)", callee, store, "ptr %pa")
    for sign, callee in (("u", "__fixunsdfti"), ("s", "__fixdfti")):
        yield built_in(f"i128 @soft.fpto{sign}i.sat.i128.f64(double %a)", callee, "", "double %a")


def call_routines(text: str) -> str:
    value = rf"(?:{NAME}|-?\d+)"
    flags = r"(?:nuw |nsw |exact |nneg )*"
    for operations, types, right in (
        ("sdiv|srem", "i8|i16|i32|i64|i128", value),
        ("udiv|urem", "i128", value),
        ("mul", "i128|i256", value),
        ("shl|lshr|ashr", "i128", NAME),
    ):
        pattern = rf" = ({operations}) {flags}({types}) ({value}), ({right})"
        text = re.sub(pattern, r" = call \2 @soft.\1.\2(\2 \3, \2 \4)", text)
    to_float = rf" = ([us]itofp) {flags}(i128 {value}) to double"
    text = re.sub(to_float, r" = call double @soft.\1(\2)", text)
    intrinsic = r"@llvm\.([us]mul\.with\.overflow\.i\d+|fpto[us]i\.sat\.i128\.f64)\("
    text = re.sub(rf"\ndeclare .*{intrinsic}.*", "", text)
    return re.sub(intrinsic, r"@soft.\1(", text)
