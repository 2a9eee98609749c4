#!/usr/bin/env python3
"""The linker that rustc calls: joins the bitcode, lowers what BPF lacks, and writes an SBF program.

It rests on the text format of one release of LLVM, so `build` pins rustc.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import arithmetic
import calls
import library
import sbf
from llvm import Linkage, Llvm, Module


def prune(llvm: Llvm, module: Module, also_keep: Callable[[str], bool]) -> None:
    for name, value in llvm.defined(module, "Function", "Global"):
        is_kept = name == "entrypoint" or library.IMPLICIT.fullmatch(name) or also_keep(name)
        llvm.set_linkage(value, Linkage.EXTERNAL if is_kept else Linkage.INTERNAL)
    llvm.run(module, "globaldce")


def lower(llvm: Llvm, module: Module) -> Module:
    llvm.strip_debug_info(module)
    prune(llvm, module, lambda name: name.startswith("soft."))
    # Numbered values would have to stay in sequence.
    llvm.run(module, "function(lower-atomic,instnamer)")
    text = calls.fit_registers(arithmetic.call_routines(llvm.text(module)))
    module = llvm.parse(text.encode())
    llvm.run(module, "verify")
    prune(llvm, module, lambda _: False)
    return module


def link(objects: list[Path], rlibs: list[Path], cache: Path) -> bytes:
    llvm = Llvm(Path(os.environ["RUST_SYSROOT"]))
    # rustc's list of used symbols is an object of another kind.
    program = llvm.join([llvm.parse(it.read_bytes()) for it in objects if it.name != "symbols.o"])
    module = lower(llvm, llvm.join([program, library.load(llvm, rlibs, cache)]))
    # With a section each, what the code generator did not call can be left out.
    for n, (_, value) in enumerate(llvm.defined(module, "Function")):
        llvm.set_section(value, f".text.{n}")
    for n, (_, value) in enumerate(llvm.defined(module, "Global")):
        llvm.set_section(value, f".data.{n}")
    return sbf.shared_object(llvm.object_file(module))


def main(arguments: list[str]) -> None:
    if arguments[0].startswith("@"):
        arguments = Path(arguments[0][1:]).read_text().splitlines()
    paths = [Path(it) for it in arguments]
    output, exports = (paths[arguments.index(it) + 1] for it in ("-o", "--export-symbols"))
    objects, rlibs = ([it for it in paths if it.suffix == suffix] for suffix in (".o", ".rlib"))
    # Some dependencies are also a cdylib, which nothing loads.
    is_program = "entrypoint" in exports.read_text().split()
    output.write_bytes(link(objects, rlibs, output.parent / "joined") if is_program else b"")


if __name__ == "__main__":
    main(sys.argv[1:])
