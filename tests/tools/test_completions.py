"""`ares completions`, in the real shells."""

from pathlib import Path

import pytest

from support import ARES, succeed, write

# Each prints what the shell offers for the line in $LINE, with the script in the working folder.
BASH = """
source ./_ares
read -ra COMP_WORDS <<<"$LINE"
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
function=$(complete -p ares | sed 's/.*-F \\([^ ]*\\).*/\\1/')
"$function" ares "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""
FISH = "source ./_ares; complete --do-complete $LINE"
# zsh completes only in its line editor, so this types into one, and has it save the line.
ZSH = """
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D'
zpty -w shell 'save() { print -r -- $BUFFER >line; exit }; zle -N save; bindkey "^G" save'
zpty -w shell 'print ready$((1 + 1))'
zpty -r shell seen '*ready2*'
zpty -w -n shell "$LINE"$'\\t\\a'
while zpty -r shell seen; do :; done
cat line
"""
SHELLS = {"bash": BASH, "fish": FISH, "zsh": ZSH}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("ares insp", "inspect"),
        ("ares diff --ba", "--base"),
        ("ares audit --format sa", "sarif"),
    ],
)
def test_the_shell_completes(tmp_path: Path, shell: str, line: str, word: str) -> None:
    write(tmp_path / "_ares", succeed(ARES, "completions", shell))
    offered = succeed(shell, "-c", SHELLS[shell], cwd=tmp_path, LINE=line)
    assert word in offered.replace("=", " ").split()
