"""Turns a BPF object file into a shared object of SBF version 0.

It keeps what `entrypoint` reaches, and fixes every address. Only syscalls are left to the loader.
"""

import struct
import sys

import elf

LOAD_ADDRESS, POINTER, CALL = 1, 2, 10
CALLX, LDDW = 0x8D, 0x18
PROGRAM_START, HEAP_START, STATICS_ROOM = 1 << 32, 3 << 32, 512
TEXT = 0x120  # After the file's header and three program headers.
SHARED_OBJECT, BPF, GLOBAL = 3, 247, 0x10
PT_LOAD, PT_DYNAMIC, READ, READ_EXECUTE = 1, 2, 4, 5
DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT, DT_REL, DT_RELSZ, DT_RELENT = 5, 6, 10, 11, 17, 18, 19
DYNSYM_INDEX, DYNSTR_INDEX = 3, 4


class Image:
    def __init__(self) -> None:
        self.data = bytearray(TEXT)
        self.sections = [elf.Section._make([0] * len(elf.Section._fields))]
        self.titles = bytearray(1)

    def add(self, part: bytes, align: int = 8) -> int:
        self.data += bytes(-len(self.data) % max(align, 1)) + part
        return len(self.data) - len(part)

    def section(
        self, title: bytes, kind: int, flags: int, start: int, link: int = 0, entry_size: int = 0
    ) -> int:
        """Names all that lies after `start`."""
        place = (start if flags else 0, start, len(self.data) - start)
        self.sections.append(
            elf.Section(len(self.titles), kind, flags, *place, link, 0, 8, entry_size)
        )
        self.titles += title + b"\0"
        return start

    def table(self, title: bytes, kind: int, data: bytes, link: int = 0, entry: int = 0) -> int:
        return self.section(title, kind, elf.ALLOCATED, self.add(data), link, entry)

    def finish(self, entry: int, segments: list[tuple[int, int, int, int]]) -> bytes:
        self.section(b".shstrtab", elf.STRTAB, 0, self.add(bytes(self.titles) + b".shstrtab\0"))
        table = self.add(b"".join(elf.SECTION.pack(*it) for it in self.sections))
        count = len(self.sections)
        header = struct.pack("<7s9xHHI", b"\x7fELF\x02\x01\x01", SHARED_OBJECT, BPF, 1)
        header += struct.pack("<QQQIH", entry, 64, table, 0, 64)
        header += struct.pack("<5H", 56, len(segments), elf.SECTION.size, count, count - 1)
        for kind, flags, start, end in segments:
            header += struct.pack("<II6Q", kind, flags, *[start] * 3, *[end - start] * 2, 8)
        self.data[: len(header)] = header
        return bytes(self.data)


def place_statics(source: elf.Object, sections: list[int]) -> dict[int, int]:
    """The VM has no writable data, but hash maps write a static.

    Those that start as zeros go to the bottom of the heap, which Solana's allocator fills from the
    top. A write to any other stops the program.
    """
    starts, free = {}, HEAP_START + 16
    for n in sections:
        is_zero = not any(source.content(n)) and n not in source.relocations
        if source.sections[n].flags & elf.WRITABLE and is_zero:
            starts[n] = free - PROGRAM_START
            free += (source.sections[n].size + 15) & ~15
    if free > HEAP_START + STATICS_ROOM:
        sys.exit("the program has too many writable statics")
    return starts


def lay_out(source: elf.Object, sections: list[int], image: Image) -> dict[int, int]:
    """Where each section starts, counted from the start of the program."""
    starts = place_statics(source, sections)
    for n in sections:
        if source.sections[n].flags & elf.EXECUTABLE:
            starts[n] = image.add(source.content(n))
    for at in range(TEXT, len(image.data), 8):
        if image.data[at] == CALLX:  # SBF names the register in the immediate.
            struct.pack_into("<BHI", image.data, at + 1, 0, 0, image.data[at + 1] & 15)
    image.section(b".text", elf.PROGBITS, elf.ALLOCATED | elf.EXECUTABLE, TEXT)
    constants = len(image.data)
    for n in sections:
        if n not in starts:
            starts[n] = image.add(source.content(n), source.sections[n].align)
    image.add(bytes(8))
    image.section(b".rodata", elf.PROGBITS, elf.ALLOCATED, constants)
    return starts


def syscall(relocation: elf.Relocation) -> str:
    name = relocation.symbol.name
    if name in ("abort", "__bpf_trap", "sys_panic"):
        return "abort"
    if relocation.kind != CALL or not name.startswith("sol_"):
        sys.exit(f"the program needs `{name}`, which the VM lacks")
    return name


def relocate(source: elf.Object, starts: dict[int, int], data: bytearray) -> dict[int, str]:
    """Gives the syscalls, by where they are called."""
    syscalls = {}
    for n, start in sorted(starts.items()):
        for it in source.relocations.get(n, []):
            at = start + it.offset
            if not it.symbol.section:
                syscalls[at] = syscall(it)
                struct.pack_into("<BHi", data, at + 1, 0x10, 0, -1)
                continue
            target = starts[it.symbol.section] + it.symbol.value
            (addend,) = struct.unpack_from("<i", data, at + 4)
            if it.kind == CALL:
                struct.pack_into("<i", data, at + 4, (target - at) // 8 + addend)
            elif it.kind == LOAD_ADDRESS and data[at] == LDDW:
                high, low = divmod(PROGRAM_START + target + addend, 1 << 32)
                struct.pack_into("<I", data, at + 4, low)
                struct.pack_into("<I", data, at + 12, high)
            elif it.kind == POINTER:
                (addend,) = struct.unpack_from("<q", data, at)
                struct.pack_into("<Q", data, at, PROGRAM_START + target + addend)
            else:
                sys.exit(f"unknown relocation {it.kind} against `{it.symbol.name}`")
    return syscalls


def add_imports(image: Image, syscalls: dict[int, str]) -> tuple[int, int]:
    """Gives where the loader's tables start, and where the last of them, `.dynamic`, does."""
    names = sorted(set(syscalls.values()))
    symbols, strings = bytes(elf.SYMBOL.size), b"\0"
    for name in names:
        symbols += elf.SYMBOL.pack(len(strings), GLOBAL, 0, 0, 0, 0)
        strings += name.encode() + b"\0"
    calls = b"".join(
        elf.RELOCATION.pack(at, CALL, names.index(name) + 1) for at, name in syscalls.items()
    )
    dynsym = image.table(b".dynsym", elf.DYNSYM, symbols, DYNSTR_INDEX, elf.SYMBOL.size)
    dynstr = image.table(b".dynstr", elf.STRTAB, strings)
    rel = image.table(b".rel.dyn", elf.REL, calls, DYNSYM_INDEX, elf.RELOCATION.size)
    tags = {DT_SYMTAB: dynsym, DT_SYMENT: elf.SYMBOL.size, DT_STRTAB: dynstr}
    tags[DT_STRSZ] = len(strings)
    if calls:
        tags |= {DT_REL: rel, DT_RELSZ: len(calls), DT_RELENT: elf.RELOCATION.size}
    entries = b"".join(struct.pack("<QQ", *it) for it in [*tags.items(), (0, 0)])
    return dynsym, image.table(b".dynamic", elf.DYNAMIC, entries, DYNSTR_INDEX, 16)


def shared_object(object_file: bytes) -> bytes:
    source, image = elf.Object(object_file), Image()
    entry = next(it for it in source.symbols if it.name == "entrypoint")
    starts = lay_out(source, source.reached_from(entry.section), image)
    code_end = len(image.data)
    tables, dynamic = add_imports(image, relocate(source, starts, image.data))
    segments = [
        (PT_LOAD, READ_EXECUTE, TEXT, code_end),
        (PT_LOAD, READ, tables, len(image.data)),
        (PT_DYNAMIC, READ, dynamic, len(image.data)),
    ]
    return image.finish(starts[entry.section] + entry.value, segments)
