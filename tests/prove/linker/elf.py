"""The records of an ELF file, and a reader of object files."""

import struct
from typing import NamedTuple

SECTION, SYMBOL, RELOCATION = (struct.Struct(it) for it in ("<IIQQQQIIQQ", "<IBBHQQ", "<QII"))
PROGBITS, SYMTAB, STRTAB, DYNAMIC, NOBITS, REL, DYNSYM = 1, 2, 3, 6, 8, 9, 11
WRITABLE, ALLOCATED, EXECUTABLE = 1, 2, 4


class Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int


class Symbol(NamedTuple):
    name: str
    section: int  # 0 if it is undefined.
    value: int


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: Symbol


class Object:
    def __init__(self, data: bytes) -> None:
        self._data = data
        table, count = struct.unpack_from("<40xQ12xH", data)
        headers = data[table : table + count * SECTION.size]
        self.sections = [Section(*it) for it in SECTION.iter_unpack(headers)]
        symtab = next(n for n, it in enumerate(self.sections) if it.kind == SYMTAB)
        names = self.content(self.sections[symtab].link)
        self.symbols = [
            Symbol(names[name : names.index(0, name)].decode(), section, value)
            for name, _, _, section, value, _ in SYMBOL.iter_unpack(self.content(symtab))
        ]
        self.relocations = {
            it.info: [
                Relocation(offset, kind, self.symbols[symbol])
                for offset, kind, symbol in RELOCATION.iter_unpack(self.content(n))
            ]
            for n, it in enumerate(self.sections)
            if it.kind == REL
        }

    def content(self, section: int) -> bytes:
        it = self.sections[section]
        return bytes(it.size) if it.kind == NOBITS else self._data[it.offset : it.offset + it.size]

    def reached_from(self, section: int) -> list[int]:
        reached, pending = set(), [section]
        while pending:
            if (n := pending.pop()) and n not in reached:
                reached.add(n)
                pending += [it.symbol.section for it in self.relocations.get(n, [])]
        return sorted(reached)
