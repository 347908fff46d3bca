"""Text for a model or a person, from the plugin's `templates/` and `skills/`."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword import clock
from afterword.home import Home
from afterword.host_specs import spec_of
from afterword.text import encoding

if TYPE_CHECKING:
    from jinja2 import Environment

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the plugin's files inside the package. In a checkout they are two folders up.
PLUGIN_ROOT = _PACKAGE / "plugin" if (_PACKAGE / "plugin").is_dir() else _PACKAGE.parent.parent


def render(home: Home, template: str, /, **values: Any) -> str:
    """Render a template. One in the home's `templates/` goes before ours of the same name."""
    return environment(home.path).get_template(template).render(values).strip()


def fault_in_templates(home: Home) -> str:
    """Describe the first mistake of syntax in the person's own templates, if there is one."""
    import jinja2

    for file in sorted((home.path / "templates").rglob("[!.]*.md")):
        try:
            environment(home.path).parse(encoding.read_text(file))
        except jinja2.TemplateSyntaxError as error:
            return f"{file}, line {error.lineno}: {error.message}"
    return ""


def skill_body(name: str) -> str:
    from afterword.text import frontmatter  # which most hooks do without

    return frontmatter.body(encoding.read_text(PLUGIN_ROOT / "skills" / name / "SKILL.md"))


def line(text: object, limit: int = 400) -> str:
    """Make stored text one inert line, which cannot start a heading, close a wrapper or move a terminal's cursor."""
    flat = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", str(text)[: limit * 4]).split())
    flat = re.sub("█{3,}", "[erased]", flat)
    flat = re.sub(r"(?i)<(?=\s*(?:/|afterword|system))", "&lt;", flat)
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def estimate_tokens(text: str) -> int:
    """Count a token for every four bytes of UTF-8. Hosts do not expose their tokenizers."""
    return (encoding.byte_length(text) + 3) // 4


def utf16_length(text: str) -> int:
    """Measure a text in the unit in which hosts cap injected text."""
    return len(text.encode("utf-16-le", "replace")) // 2


def whole_lines(text: str, room: int, measure: Callable[[str], int]) -> str:
    """Keep as many lines from the top as fit. A heading with nothing left under it goes too."""
    lines, kept = text.split("\n"), []
    for next_line in lines:
        room -= measure(next_line + "\n")
        if room < 0:
            break
        kept.append(next_line)
    while len(kept) < len(lines) and kept and (kept[-1].startswith("#") or kept[-1].endswith(":") or not kept[-1]):
        kept.pop()
    return "\n".join(kept)


@cache
def environment(home: Path) -> "Environment":
    import jinja2

    compiled = home / "compiled"

    class Cache(jinja2.FileSystemBytecodeCache):
        def dump_bytecode(self, bucket: Any) -> None:
            try:
                compiled.mkdir(mode=0o700, exist_ok=True)
                super().dump_bytecode(bucket)
            except OSError:  # a full or read-only home costs the cache, not the text
                return

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([home / "templates", PLUGIN_ROOT / "templates"], encoding="utf-8-sig"),
        bytecode_cache=Cache(str(compiled)),
        autoescape=jinja2.select_autoescape(["html"], default_for_string=False),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(line=line, day=clock.day, minute=clock.minute)
    templates.globals.update(spec_of=spec_of)
    return templates
