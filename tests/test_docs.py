"""The docs agree with the code. What they show is what users may rely on, so all of it must run or parse."""

import ast
import re
import runpy
import shlex
import sys
from importlib import import_module

import click
import pytest

from afterword import Memory, config
from afterword.cli.menu import MODULES, main
from afterword.server import tools
from rig.machine import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
# The list of changes names what has gone, and the commands' page is generated from the commands.
USER_PAGES = [page for page in PAGES if page.name not in ("CHANGES.md", "architecture.md", "commands.md")]
FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


def blocks(*languages):
    found = [match for page in USER_PAGES for match in FENCED.findall(page.read_text(encoding="utf-8"))]
    return [code for language, code in found if language in languages]


def shown(pattern):
    """Return each code span and each line of a shell block that fits a pattern, once."""
    pieces = [line.strip() for block in blocks("sh", "console", "") for line in block.splitlines()]
    for page in USER_PAGES:
        prose = FENCED.sub("", page.read_text(encoding="utf-8"))
        pieces += [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]
    found = sorted({piece for piece in pieces if re.fullmatch(pattern, piece)})
    assert found, pattern
    return found


def parse(line):
    """Parse a command line as the real command does, without running it. A word in capitals stands for any value."""
    before_any_pipe = re.split(r" [|>&]", line)[0]
    words = [word.strip("[]") for word in shlex.split(before_any_pipe, comments=True)[1:]]
    for module in MODULES.values():
        import_module(f"afterword.cli.{module}")
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    context = click.Context(command, help_option_names=["-h", "--help"])
    values, left_over, _ = command.make_parser(context).parse_args(words)
    assert left_over == []
    for parameter in command.params:
        given = values.get(parameter.name)
        for value in given if isinstance(given, list) else [given]:
            if isinstance(parameter.type, click.Choice) and isinstance(value, str) and not value.isupper():
                parameter.type.convert(value, parameter, context)


@pytest.mark.parametrize("line", shown(r"afterword .*"))
def test_each_command_parses(line):
    parse(line)


@pytest.mark.parametrize("line", ["afterword recal x", "afterword list --every", "afterword list --scope world"])
def test_a_command_that_is_wrong_does_not_parse(line):
    with pytest.raises((KeyError, click.UsageError)):
        parse(line)


def test_each_chat_command_exists():
    names = {re.match(r"/afterword:([\w-]+)", line)[1] for line in shown(r"/afterword:[\w-]+.*")}
    assert names - {path.stem for folder in ("commands", "skills") for path in (ROOT / folder).iterdir()} == set()


@pytest.mark.parametrize("call", shown(r"memory_\w+(\(.*\))?"))
def test_each_tool_is_served_with_its_arguments(call):
    name, _, arguments = call.removesuffix(")").partition("(")
    (tool,) = [tool for tool in tools.tools() if tool.name == name]
    named = {argument for argument in arguments.split(", ") if argument.isidentifier()}
    assert named - tool.schema["properties"].keys() == set()
    assert name in tools.HANDLERS


def test_each_setting_exists():
    name = rf"(?:{'|'.join(config.SECTIONS)})\.(?!py\b|md\b|toml\b|json\b)\w+"
    for piece in shown(rf"(afterword config )?{name}( .*)?"):
        config.find(re.search(name, piece)[0])


def test_each_example_of_settings_loads(tmp_path):
    examples = [block for block in blocks("toml") if re.search(rf"\[({'|'.join(config.SECTIONS)})\]", block)]
    assert examples
    for example in examples:
        (tmp_path / "config.toml").write_text(example)
        assert config.load(tmp_path / "config.toml").chosen


@pytest.mark.parametrize("example", blocks("python"), ids=lambda example: example.splitlines()[0])
def test_each_python_example_runs(machine, example):
    if "claude_agent_sdk" in example or "afterword.vectors" in example:  # these need a model, and have their own tests
        imports = [node for node in ast.parse(example).body if isinstance(node, ast.Import | ast.ImportFrom)]
        example = "\n".join(map(ast.unparse, imports))
    done = machine.run(sys.executable, "-c", example, PYTHONPATH=str(ROOT / "runtime"))
    assert done.returncode == 0, done.stderr


def test_the_generated_pages_have_not_drifted():
    for file, text in runpy.run_path(ROOT / "docs/reference.py")["pages"]().items():
        assert file.read_text(encoding="utf-8") == text, "Run docs/reference.py"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text(encoding="utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_api_page_names_every_method():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    methods = {name for name in dir(Memory) if not name.startswith("_")} - {"open", "close"}
    assert [name for name in methods if f"`{name}`" not in text] == []


def test_the_architecture_page_names_only_files_that_exist():
    files = [file.as_posix() for file in ROOT.rglob("*.py") if ".git" not in file.parts]
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
