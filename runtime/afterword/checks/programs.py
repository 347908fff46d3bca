"""How the standard programs take their arguments: which run another command, and which read or write files."""

import posixpath
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple


class Syntax(NamedTuple):
    valued: str = ""  # the options that take the next word as their value
    leading: int = 0  # how many operands come before the command or the files
    instead: str = ""  # the options that stand for that leading operand
    inert: str = ""  # the options with which it runs nothing


_VARIABLE = re.compile(r"\w+=")
_WRAPPERS = {
    "builtin": Syntax(),
    "command": Syntax(inert="-v -V"),
    "doas": Syntax("-u -C"),
    "env": Syntax("-u -C --unset --chdir"),
    "exec": Syntax("-a"),
    "nice": Syntax("-n --adjustment"),
    "nohup": Syntax(),
    "setsid": Syntax(),
    "stdbuf": Syntax("-i -o -e"),
    "sudo": Syntax("-u -g -h -p -C -D -R -T -U --user --group --chdir", inert="-l -e"),
    "time": Syntax("-f -o"),
    "timeout": Syntax("-k -s --kill-after --signal", leading=1),
    "xargs": Syntax("-a -d -E -I -L -n -P -s"),
}
_WITH_SUBCOMMANDS = {
    "cargo": Syntax("-C -Z --color --config"),
    "docker": Syntax("-c -H -l --config --context --host --log-level"),
    "git": Syntax("-c -C --git-dir --namespace --work-tree"),
    "helm": Syntax("-n --kube-context --kubeconfig --namespace"),
    "kubectl": Syntax("-n -s --as --cluster --context --kubeconfig --namespace --server --user"),
    "npm": Syntax("-C -w --loglevel --prefix --registry --workspace"),
    "pip": Syntax("--cache-dir --log --proxy --python"),
    "pnpm": Syntax("-C -F --dir --filter"),
    "terraform": Syntax(),
    "uv": Syntax("--cache-dir --color --config-file --directory --project"),
    "yarn": Syntax("--cwd"),
}
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_SHELL = Syntax("-o -O --rcfile")
_SEARCH = "-e -f -m -A -B -C --regexp --file --include --exclude --exclude-dir"
_SEARCH += " --max-count --after-context --before-context --context"
_RIPGREP = "-d -E -g -j -M -r -t -T --color --encoding --glob --iglob --max-depth --replace --sort --type --type-not"
_READERS = {
    **dict.fromkeys(("cat", "tac", "nl", "less", "more", "bat", "strings", "od", "xxd", "base64"), Syntax()),
    **dict.fromkeys(("source", ".", "diff", "cut"), Syntax()),
    **dict.fromkeys(("head", "tail"), Syntax("-n -c")),
    **dict.fromkeys(("grep", "egrep", "fgrep"), Syntax(_SEARCH, 1, "-e -f --regexp --file")),
    "rg": Syntax(f"{_SEARCH} {_RIPGREP}", 1, "-e -f --regexp --file"),
    "sed": Syntax("-e -f --expression", 1, "-e -f --expression"),
    "awk": Syntax("-F -v -f", 1, "-f"),
}


def name(words: Sequence[str]) -> str:
    return posixpath.basename(words[0])


def wrapped(words: Sequence[str]) -> list[str]:
    """Return the command that a prefix such as `sudo` or `env` runs, if there is one."""
    syntax = _WRAPPERS.get(name(words))
    if syntax is None:
        return []
    options, operands = _split(words, syntax, options_come_first=True)
    if options.intersection(syntax.inert.split()):
        return []
    return without_variables(operands[syntax.leading :])


def from_subcommand(words: Sequence[str]) -> list[str]:
    """Return a command's arguments from its subcommand on, or all of them if it is not known to run one.

    It takes knowing the program: `stash` is no option's value in `git --no-pager stash push`.
    """
    if syntax := _WITH_SUBCOMMANDS.get(name(words)):
        options, operands = _split(words, syntax, options_come_first=True)
        if operands and not options & {"--help", "--version"}:
            return operands
    return list(words[1:])


def without_variables(words: Sequence[str]) -> list[str]:
    return list(dropwhile(_VARIABLE.match, words))


def script(words: Sequence[str], given_input: str) -> str:
    """Return the text that a shell or `eval` is given to run, if there is any."""
    if words[0] == "eval":
        return " ".join(words[1:])
    if name(words) not in _SHELLS:
        return ""
    options, operands = _split(words, _SHELL, options_come_first=True)
    if "-n" in options:
        return ""
    if "-c" in options:
        return operands[0] if operands else ""
    return given_input if "-s" in options or not operands else ""


def files(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files that a command is known to read, and those that it is known to write."""
    program = name(words)
    if program == "tee":
        return [], _split(words, Syntax())[1]
    syntax = _READERS.get(program)
    if syntax is None:
        return [], []
    options, operands = _split(words, syntax)
    operands = list(filter(None, operands))  # macOS's `sed -i ''`
    if not options.intersection(syntax.instead.split()):
        operands = operands[syntax.leading :]
    if program == "sed" and options & {"-i", "--in-place"}:
        return [], operands
    return operands, []


def _split(words: Sequence[str], syntax: Syntax, *, options_come_first: bool = False) -> tuple[set[str], list[str]]:
    """Return the names of a command's options, and its operands."""
    valued = syntax.valued.split()
    options, operands, rest = set[str](), list[str](), iter(words[1:])
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            options.add(word.partition("=")[0])
            if word in valued:
                next(rest, None)
        elif word.startswith("-"):
            for place, letter in enumerate(word[1:], start=2):
                options.add(f"-{letter}")
                if f"-{letter}" in valued:
                    if place == len(word):
                        next(rest, None)
                    break
        else:
            operands.append(word)
            if options_come_first:
                operands += rest
    return options, operands
