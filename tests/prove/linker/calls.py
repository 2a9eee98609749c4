"""BPF has five registers for arguments and one for the result. The rest goes through memory."""

import re
from collections.abc import Iterator

NAME = r'[@%](?:"[^"]*"|[-\w.$]+)'
SIGNATURE = re.compile(rf"(?:define |  (?:({NAME}) = )?(?:\w*tail )?call )(.*?)({NAME})\(")
PUNCTUATION = re.compile(r'"[^"]*"|[(\[{<,>}\])]')
TYPE = re.compile(r"\[.*?\]|\{.*?\}|\S+")
VALUE = re.compile(rf"(?:getelementptr |inttoptr |ptrtoint ).*|{NAME}$|\S+$")
WIDE_RESULT = re.compile(r"(i128|i256|\{.*\}) $")
REGISTERS = 5
WORDS = {"i128": 2, "i256": 4}
RESULT_WORDS = 4  # Two scalars at most, or an i256.


def find(pattern: re.Pattern[str], text: str) -> str:
    match = pattern.search(text)
    assert match, text
    return match[0]


def split_list(line: str, start: int) -> tuple[list[str], int]:
    """The items of the list that opens just before `start`, and where it closes."""
    items, depth = [], 0
    for token in PUNCTUATION.finditer(line, start):
        mark = token[0]
        if depth == 0 and mark in ",)":
            items.append(line[start : token.start()].strip())
            start = token.end()
            if mark == ")":
                return [it for it in items if it], token.start()
        depth += (mark in "([{<") - (mark in ")]}>")
    raise ValueError(f"the list does not close: {line}")


class Function:
    """Rewrites one definition. The caller's frame holds `%result.out` and `%spill.out`."""

    def __init__(self) -> None:
        self.prologue: list[str] = []
        self.body: list[str] = []
        self.room: dict[str, int] = {}
        self.slots = 0

    def rewrite(self, lines: list[str]) -> Iterator[str]:
        header, first_label, *rest = lines
        match = SIGNATURE.match(header)
        assert match, header
        yield self.signature(match, is_call=False)
        yield first_label
        is_wide = WIDE_RESULT.search(match[2])
        for line in rest:
            if (call := SIGNATURE.match(line)) and not call[3].startswith("@llvm."):
                line = re.sub(r", !\w+ !\d+", "", self.signature(call, is_call=True))
            elif is_wide and line.startswith("  ret "):
                line = f"store {line.removeprefix('  ret ')}, ptr %result.in, align 8 ret void"
            self.body.append(line)
        yield from (f"%{it}.out = alloca [{words} x i64]" for it, words in self.room.items())
        yield from self.prologue
        yield from self.body

    def signature(self, match: re.Match[str], is_call: bool) -> str:
        result, head, callee = match.groups()
        items, end = split_list(match.string, match.end())
        start, after = match[0].replace("tail call", "call"), ""
        if wide := WIDE_RESULT.search(head):
            words = "".join(re.findall(r"\b(?:internal|fastcc) ", head))
            start = f"{'  call' if is_call else 'define'} {words}void {callee}("
            items.insert(0, "ptr %result.out" if is_call else "ptr %result.in")
            if is_call:
                self.room["result"] = RESULT_WORDS
            if result:
                after = f"\n{result} = load {wide[1]}, ptr %result.out, align 8"
        listed = ", ".join(self.spill(items, is_call)).replace(" returned ", " ")
        return start + listed + match.string[end:] + after

    def spill(self, items: list[str], is_call: bool) -> list[str]:
        """The items that stay in registers, then the address of the others."""
        types = [find(TYPE, it) for it in items]
        sizes = [WORDS.get(it, 1) for it in types]
        if sum(sizes) <= REGISTERS:
            return items
        area = "ptr %spill.out" if is_call else "ptr %spill.in"
        kept = max(at for at in range(len(items)) if sum(sizes[:at]) < REGISTERS)
        for at in range(kept, len(items)):
            self.slots += 1
            slot, value = f"%spill.{self.slots}", find(VALUE, items[at])
            place = f"{slot} = getelementptr i64, {area}, i64 {sum(sizes[kept:at])}"
            if is_call:
                self.body.append(f"{place} store {types[at]} {value}, ptr {slot}, align 8")
            else:
                self.prologue.append(f"{place} {value} = load {types[at]}, ptr {slot}, align 8")
        if is_call:
            self.room["spill"] = max(self.room.get("spill", 0), sum(sizes[kept:]))
        return [*items[:kept], area]


def fit_registers(text: str) -> str:
    text = re.sub(r" sret\(\[\d+ x i8\]\)", "", text)  # A plain pointer does the same.
    lines = iter(text.splitlines())
    out: list[str] = []
    for line in lines:
        if line.startswith("define "):
            out += Function().rewrite([line, *iter(lines.__next__, "}"), "}"])
        elif line.startswith("attributes "):
            # A function that touched no memory may now do so.
            out.append(re.sub(r"memory\(.*?\)|speculatable", "", line))
        else:
            out.append(line)
    return "\n".join(out)
