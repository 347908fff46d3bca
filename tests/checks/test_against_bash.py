"""Random command lines, read by us and run by a real Bash, in which `mark` notes its arguments."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from afterword.checks import shell

BASH = shutil.which("bash")
MARK = '#!/bin/sh\nIFS="|"; printf "%s\\0" "$*" >> "$LOG"\n'
QUIET = "echo() { :; }; cat() { :; }; export -f echo cat\n"  # so that nothing fails on a closed pipe
WORDS = ["a", "--b=c", "'d e'", '"f; mark g"', "h\\ i", "'$(mark j)'", '"k\\"l"', "m'n'\"o\"", "é", "p#q", "''", "12"]
NAMES = ["mark", "mark", "'mark'", "\\mark", 'ma"rk"', "A=1 mark", "A='b c' B= mark", "command mark"]
TAILS = ["", "", "", " > /dev/null", " 2>&1", " < /dev/null r", " \\\n s"]
JOINS = ["; ", " && ", " | ", "\n", " # ; mark t\n", " &&\n"]
FRAMES = [
    "( {} )",
    "{{ {}; }}",
    'echo "$( {} )"',
    "B=$( {} )",
    "if true; then {}; fi",
    "for i in 1; do\n{}\ndone",
    "case a in a) {} ;; esac",
    "{{ cat <<'END'\nmark u\n$(mark v)\nEND\n{}; }}",
]


def random_line(chance, depth=2):
    line = random_command(chance, depth)
    for _ in range(chance.randrange(3)):
        line += chance.choice(JOINS) + random_command(chance, depth)
    return line


def random_command(chance, depth):
    roll = chance.random()
    if depth and roll < 0.3:
        return chance.choice(FRAMES).format(random_line(chance, depth - 1))
    if depth and roll < 0.45:
        return f"{chance.choice(['bash -c', 'eval', 'env A=1 bash -ec'])} {shlex.quote(random_line(chance, depth - 1))}"
    if roll > 0.9:
        return f"true {shlex.quote(random_line(chance, 0))}"
    return " ".join([chance.choice(NAMES), *chance.choices(WORDS, k=chance.randrange(3))]) + chance.choice(TAILS)


@pytest.mark.skipif(not BASH, reason="needs Bash")
@pytest.mark.parametrize("seed", range(3))
def test_we_find_just_the_commands_that_bash_runs(seed, tmp_path):
    chance, log = random.Random(seed), tmp_path / "log"
    (tmp_path / "mark").write_text(MARK)
    (tmp_path / "mark").chmod(0o700)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LOG": str(log)}
    for _ in range(60):
        line = random_line(chance)
        log.write_bytes(b"")
        subprocess.run(
            [BASH, "-c", QUIET + line], env=environment, cwd=tmp_path, input=b"", capture_output=True, check=True
        )
        found = [command.words for command in shell.commands(line, "/", "/")]
        ours = ["|".join(words[1:]) for words in found if words[:1] == ["mark"]]
        assert sorted(ours) == sorted(log.read_text(encoding="utf-8").split("\0")[:-1]), line
