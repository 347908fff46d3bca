"""Prints what a program, a script or a template can rely on in one copy of Afterword.

Run it once for each release, on that release's own files, and never change what it wrote:

    "$(scripts/test --python)" tests/formats/surface.py RELEASE_FOLDER > tests/formats/surface-VERSION.json

Each name maps to its parameters, or to null if it takes none. A parameter is `[name, kind, is_optional]`.
"""

import ast
import inspect
import io
import json
import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import anyio
import click
import yaml
from mcp import Client, StdioServerParameters

KINDS = {
    inspect.Parameter.POSITIONAL_ONLY: "positional",
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "either",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
    inspect.Parameter.VAR_POSITIONAL: "*",
    inspect.Parameter.VAR_KEYWORD: "**",
}
PROTOCOLS = {"__call__", "__contains__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__", "__str__"}


def parameters(function):
    return [
        [each.name, KINDS[each.kind], each.default is not each.empty or KINDS[each.kind].startswith("*")]
        for each in inspect.signature(function).parameters.values()
    ]


def members(path, cls):
    """Public methods, properties and fields, with those that are only ever assigned to `self`."""
    for base in (base for base in cls.__mro__ if base.__module__.startswith("afterword")):
        assigned = [
            node.attr
            for node in ast.walk(ast.parse(inspect.getsource(base)))
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
        ]
        for name in {*vars(base), *inspect.get_annotations(base), *assigned}:
            if not name.startswith("_") or name in PROTOCOLS:
                member = getattr(cls, name, None)
                is_method = inspect.isfunction(member) or inspect.ismethod(member)
                yield f"{path}.{name}", parameters(member) if is_method else None


def attributes(path, value):
    """What can be read from a value, or from the first item of a list."""
    if isinstance(value, list):
        yield from attributes(f"{path}[]", value[0])
    elif isinstance(value, dict):
        yield from ((f"{path}[{key}]", None) for key in value)
    else:
        yield from members(path, type(value))


def exports():
    for module in map(import_module, ("afterword", "afterword.vectors")):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(value) and issubclass(value, Exception):
                yield from ((f"{path} is caught as {base.__name__}", None) for base in value.__mro__[:-2])
            else:
                yield path, parameters(value) if callable(value) else None
            if inspect.isclass(value):
                yield from members(path, value)


def results(memory):
    """The values that methods return, whose types are not exported."""
    report = memory.save({"facts": [{"text": "The port is 3000."}]})
    memory.export(exported := io.StringIO())
    Path("export.jsonl").write_text(exported.getvalue(), encoding="utf-8")
    for path, value in {
        "Report.entries": report.entries,
        "Report.to_dict()": report.to_dict(),
        "Record.to_dict()": memory.get(report.entries[0].id).to_dict(),
        "Hit.to_dict()": memory.recall("port")[0].to_dict(),
        "Memory.log()": memory.log(),
        "Memory.undo()": memory.undo(),
        "Memory.sleep()": memory.sleep(dry_run=True),
        "Memory.import_from()": memory.import_from("jsonl", "export.jsonl", dry_run=True),
    }.items():
        yield from attributes(f"afterword.{path}", value)


def agent_sdk():
    from afterword import agent_options

    options = agent_options(".")
    yield from attributes("afterword.agent_options()", options)
    yield from ((f"Agent SDK tools mcp__{server}__*", None) for server in options["mcp_servers"])


def commands(path, command):
    taken = []
    for each in command.params:
        if isinstance(each, click.Argument):
            taken.append([each.name, "*" if each.nargs == -1 else "positional", not each.required])
        else:
            kind = "flag" if each.is_flag else "keyword"
            taken += [[spelling, kind, not each.required] for spelling in each.opts + each.secondary_opts]
        label = each.opts[-1] if isinstance(each, click.Option) else "argument"
        yield from ((f"{path}: {label} {choice}", None) for choice in getattr(each.type, "choices", ()))
        if each.multiple:
            yield f"{path}: {label} repeats", None
    yield path, taken
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{path} {name}", inner)


def fields(path, schema, definitions):
    """The objects and the choices in a JSON schema."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "properties" in schema:
        yield path, [[name, "keyword", name not in schema.get("required", ())] for name in schema["properties"]]
    for name, inner in schema.get("properties", {}).items():
        yield from fields(f"{path}.{name}", inner, definitions)
    for inner in filter(None, [schema.get("items"), *schema.get("anyOf", ())]):
        yield from fields(path, inner, definitions)
    yield from ((f"{path} = {choice}", None) for choice in schema.get("enum", ()))


async def served(root):
    arguments = ["-I", str(root / "hooks" / "run.py"), "cli", "mcp"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        tools, prompts = await client.list_tools(), await client.list_prompts()
        resources = await client.list_resources()
    found = [(f"MCP prompt {prompt.name}", None) for prompt in prompts.prompts]
    found += [(f"MCP resource {resource.uri}", None) for resource in resources.resources]
    for tool in tools.tools:
        found += fields(f"MCP tool {tool.name}", {"properties": {}} | tool.input_schema, {})
    return found


def plan():
    from afterword.capture.plan import Plan

    schema = Plan.model_json_schema()
    return fields("plan", schema, schema["$defs"])


def settings():
    from afterword import config

    for section, keys in config.SECTIONS.items():
        for key, setting in keys.items():
            yield f"setting {section}.{key}: {type(setting.default).__name__}", None
            yield from ((f"setting {section}.{key} = {choice}", None) for choice in setting.choices)


def routes():
    from afterword.viewer import app

    for route in app._routes(None):
        path = re.sub(r"\{.*?\}", "{}", route.path)
        yield from ((f"viewer {method} {path}", None) for method in route.methods - {"HEAD"})


def slash_commands_and_skills(root):
    for file in root.glob("commands/*.md"):
        header = yaml.safe_load(file.read_text(encoding="utf-8").split("---\n")[1])
        yield f"slash command /afterword:{file.stem}", None
        if "name" in header:
            yield f"slash command /{header['name']}", None
    yield from ((f"skill {file.parent.name}", None) for file in root.glob("skills/*/SKILL.md"))


def template_values(memory):
    from afterword import rendering
    from afterword.recall.sources import Sources

    memory.approve(memory.propose_rule("Use pnpm.").id)
    memory.remember_entity("project", "billing", {})
    conflict = {"fact": memory.remember("The host is alpha.").id, "claim": "It is beta.", "question": "Which?"}
    memory.save({"summary": "Began.", "priorities": [{"title": "Ship"}], "conflicts": [conflict]})
    sources = Sources(memory.workspace)
    yield from attributes("template memory", sources)
    for name in ("rules", "handoff", "priorities", "conflicts", "entities", "facts"):
        yield from attributes(f"template memory.{name}", getattr(sources, name))
    for name, function in rendering.environment(memory.workspace.home.path).filters.items():
        if function.__module__.startswith("afterword"):
            yield f"template filter {name}", parameters(function)[1:]  # the first is piped in


def describe(root):
    import afterword
    from afterword.cli import main

    assert Path(afterword.__file__).is_relative_to(root), afterword.__file__
    with afterword.Memory.open(".") as memory:
        return dict(
            [
                *exports(),
                *results(memory),
                *agent_sdk(),
                *commands("command afterword", main),
                *anyio.run(served, root),
                *plan(),
                *settings(),
                *routes(),
                *slash_commands_and_skills(root),
                *template_values(memory),
            ]
        )


def main(folder):
    root = Path(folder).resolve()
    sys.path.insert(0, str(root / "runtime"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.clear()
        os.environ.update(PATH=os.defpath, HOME=scratch, AFTERWORD_RECALL_MODEL="none")
        os.chdir(tempfile.mkdtemp(dir=scratch))
        surface = describe(root)
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(surface[name])}" for name in sorted(surface)) + "\n}")


if __name__ == "__main__":
    main(*sys.argv[1:])
