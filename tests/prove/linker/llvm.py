"""rustc's own LLVM, through its C interface, so the versions always agree."""

import ctypes as c
import sys
from collections.abc import Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal, NewType

Module = NewType("Module", c.c_void_p)
Value = NewType("Value", c.c_void_p)

WARNING = 1
OPTIMISE, STATIC, DEFAULT_CODE_MODEL, OBJECT_FILE = 2, 1, 0, 1


class Linkage(IntEnum):
    EXTERNAL = 0
    ON_DEMAND = 3
    WEAK = 5
    INTERNAL = 8
    PRIVATE = 9


class Llvm:
    def __init__(self, sysroot: Path) -> None:
        self._library = c.CDLL(str(next(sysroot.glob("lib/libLLVM.so.*"))))
        self._errors: list[str] = []
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
            self._pointer(f"InitializeBPF{part}")
        options = [b"link", b"-bpf-stack-size=4096", b"-bpf-disable-trap-unreachable"]
        array = (c.c_char_p * len(options))(*options)
        self._pointer("ParseCommandLineOptions", len(options), array, None)
        target = self._pointer("GetTargetFromName", b"bpfel")
        cpu = (b"bpfel", b"v2", b"+allows-misaligned-mem-access")
        self._machine = self._pointer(
            "CreateTargetMachine", target, *cpu, OPTIMISE, STATIC, DEFAULT_CODE_MODEL
        )
        self._context = self._pointer("ContextCreate")
        self._handler = c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)(self._on_diagnostic)
        self._pointer("ContextSetDiagnosticHandler", self._context, self._handler, None)

    def _call(self, gives: type, name: str, *arguments: object) -> Any:
        function = getattr(self._library, "LLVM" + name)
        function.restype = gives
        return function(*arguments)

    def _pointer(self, name: str, *arguments: object) -> c.c_void_p:
        return c.c_void_p(self._call(c.c_void_p, name, *arguments))

    def _number(self, name: str, *arguments: object) -> int:
        return int(self._call(c.c_int, name, *arguments))

    def _text(self, name: str, *arguments: object) -> str:
        return str(self._call(c.c_char_p, name, *arguments), "utf-8")

    def _buffer(self, data: bytes) -> c.c_void_p:
        size = c.c_size_t(len(data))
        return self._pointer("CreateMemoryBufferWithMemoryRangeCopy", data, size, b"input")

    def _bytes(self, buffer: c.c_void_p) -> bytes:
        size = self._call(c.c_size_t, "GetBufferSize", buffer)
        return c.string_at(self._pointer("GetBufferStart", buffer), size)

    def _on_diagnostic(self, info: int, _: int | None) -> None:
        if self._number("GetDiagInfoSeverity", c.c_void_p(info)) <= WARNING:
            text = self._text("GetDiagInfoDescription", c.c_void_p(info))
            # LLVM objects to calls of routines such as memcpy, but emits them correctly.
            if "A call to built-in function" not in text:
                self._errors.append(text.strip())

    def _check(self, status: int, message: bytes | None = None) -> None:
        if message:
            self._errors.append(message.decode())
        if status or self._errors:
            sys.exit("\n".join(dict.fromkeys(self._errors)))

    def parse(self, data: bytes) -> Module:
        """Takes bitcode or text."""
        module, message = c.c_void_p(), c.c_char_p()
        results = (c.byref(module), c.byref(message))
        status = self._number("ParseIRInContext", self._context, self._buffer(data), *results)
        self._check(status, message.value)
        return Module(module)

    def parse_lazily(self, bitcode: bytes) -> Module:
        """A function is read only when a join needs it."""
        module, buffer = c.c_void_p(), self._buffer(bitcode)
        self._check(
            self._number("GetBitcodeModuleInContext2", self._context, buffer, c.byref(module))
        )
        return Module(module)

    def join(self, modules: Sequence[Module]) -> Module:
        """By halves, since each step walks all that has been joined."""
        if len(modules) == 1:
            return modules[0]
        half = len(modules) // 2
        first, second = self.join(modules[:half]), self.join(modules[half:])
        self._check(self._number("LinkModules2", first, second))
        return first

    def run(self, module: Module, passes: str) -> None:
        options = self._pointer("CreatePassBuilderOptions")
        if error := self._pointer("RunPasses", module, passes.encode(), self._machine, options):
            sys.exit(self._text("GetErrorMessage", error))

    def defined(
        self, module: Module, *kinds: Literal["Function", "Global"]
    ) -> Iterator[tuple[str, Value]]:
        for kind in kinds:
            value = self._pointer(f"GetFirst{kind}", module)
            while value:
                if not self._number("IsDeclaration", value):
                    name = self._text("GetValueName", value)
                    if not name.startswith("llvm."):
                        yield name, Value(value)
                value = self._pointer(f"GetNext{kind}", value)

    def is_local(self, value: Value) -> bool:
        return self._number("GetLinkage", value) in (Linkage.INTERNAL, Linkage.PRIVATE)

    def set_linkage(self, value: Value, linkage: Linkage) -> None:
        self._pointer("SetLinkage", value, linkage)

    def set_section(self, value: Value, name: str) -> None:
        self._pointer("SetSection", value, name.encode())

    def strip_debug_info(self, module: Module) -> None:
        self._pointer("StripModuleDebugInfo", module)

    def data_layout(self, module: Module) -> str:
        return self._text("GetDataLayoutStr", module)

    def text(self, module: Module) -> str:
        return self._text("PrintModuleToString", module)

    def bitcode(self, module: Module) -> bytes:
        return self._bytes(self._pointer("WriteBitcodeToMemoryBuffer", module))

    def object_file(self, module: Module) -> bytes:
        buffer, message = c.c_void_p(), c.c_char_p()
        results = (c.byref(message), c.byref(buffer))
        status = self._number(
            "TargetMachineEmitToMemoryBuffer", self._machine, module, OBJECT_FILE, *results
        )
        self._check(status, message.value)
        return self._bytes(buffer)
