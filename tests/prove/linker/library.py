"""Joins a program's dependencies once, for all the programs that have the same ones."""

import fcntl
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import arithmetic
from llvm import Linkage, Llvm, Module

HERE = Path(__file__).parent
BITCODE, ARCHIVE, MEMBER_HEADER = b"BC\xc0\xde", b"!<arch>\n", 60
# The code generator adds calls of these, after dead code is removed.
IMPLICIT = re.compile(
    r"mem(cpy|move|set|cmp)|bcmp|__(?!\w*(ti|tf|hf))[a-z]+[sd][if][23]?"
    r"|(floor|ceil|round|trunc|sqrt|pow|exp|log|fmod|fmin|fmax)f?"
)
# Those of `std` write to statics, which the VM forbids.
HANDLERS = {
    "rust_begin_unwind": "(ptr %info) { call void @custom_panic(ptr %info)",
    "__rust_alloc_error_handler": "(i64 %size, i64 %align) {",
}


def members(rlib: Path) -> Iterator[bytes]:
    data, at = rlib.read_bytes(), len(ARCHIVE)
    while at < len(data):
        size = int(data[at + 48 : at + 58])
        at += MEMBER_HEADER
        if data.startswith(BITCODE, at):
            yield data[at : at + size]
        at += size + size % 2


def join(llvm: Llvm, rlibs: list[Path]) -> Module:
    module = llvm.join([llvm.parse(it) for rlib in rlibs for it in members(rlib)])
    system = (HERE / "system.ll").read_text()
    own = [f'target datalayout = "{llvm.data_layout(module)}"', system, *arithmetic.routines()]
    for name, value in llvm.defined(module, "Function"):
        handler = next((start for end, start in HANDLERS.items() if name.endswith(end)), None)
        if handler:
            own.append(f"define void @{name}{handler} call void @abort() unreachable }}")
        if handler or f"@{name}(" in system:
            llvm.set_linkage(value, Linkage.WEAK)
    module = llvm.join([module, llvm.parse("\n".join(own).encode())])
    llvm.strip_debug_info(module)
    for name, value in llvm.defined(module, "Function", "Global"):
        if IMPLICIT.fullmatch(name) or name.startswith("soft."):
            llvm.set_linkage(value, Linkage.EXTERNAL)
        elif not llvm.is_local(value):
            llvm.set_linkage(value, Linkage.ON_DEMAND)
    return module


def load(llvm: Llvm, rlibs: list[Path], cache: Path) -> Module:
    """Joining the result to a program copies only what the program reaches."""
    inputs = sorted([*rlibs, *HERE.glob("*.py"), HERE / "system.ll"])
    key = sha256(repr([(it, it.stat().st_mtime_ns) for it in inputs]).encode()).hexdigest()
    cache.mkdir(exist_ok=True)
    path = cache / f"{key}.bc"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = path.with_suffix(".new")
            partial.write_bytes(llvm.bitcode(join(llvm, rlibs)))
            partial.rename(path)
    return llvm.parse_lazily(path.read_bytes())
