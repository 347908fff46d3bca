"""One shared fact or rule, and the Markdown that it is written as. Pure."""

import json
import re
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from afterword.checks import check_of
from afterword.errors import InvalidInput, require
from afterword.store.records import FACT_KINDS, REACHES, Record
from afterword.text import frontmatter
from afterword.text.redaction import redact, redact_value
from afterword.write import review

_OPENING = re.compile(r"---[ \t]*\n\s*[\w-]+[ \t]*:")
_CONFLICT = re.compile(r"(?m)^(?:<{7}|>{7})(?: |$)")
_LISTS = ("files", "cues", "paths")
_ONLY_FOR = {"rule": ("paths", "check"), "fact": ("kind", "key", "reach", "package", "files", "cues")}
_LONGEST_RULE, _LONGEST_LABEL, _MOST_ITEMS = 2000, 1024, 200


class Entry(NamedTuple):
    text: str
    type: str = "fact"
    kind: str = ""
    key: str = ""
    why: str = ""
    reach: str = ""
    package: str = ""
    files: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    check: tuple[tuple[str, str], ...] = ()  # its fields
    author: str = ""

    @classmethod
    def of(cls, record: Record) -> "Entry":
        """Make a record's entry. Paths outside the checkout are this machine's own, and are left out."""
        entry = cls(record.text.strip(), record.type, why=record.why.strip(), author=record.origin.get("author", ""))
        if record.type == "rule":
            check = check_of(record)
            return entry._replace(paths=tuple(record.paths), check=tuple(check.to_dict().items()) if check else ())
        return entry._replace(
            kind=record.kind,
            key=record.key or "",
            reach=record.stated_reach,
            package=record.package,
            files=tuple(filter(_is_inside, record.files)),
            cues=tuple(record.cues),
        )

    def is_said_by(self, record: Record) -> bool:
        stored = Entry.of(record)
        return self == stored._replace(author=self.author, reach=stored.reach if self.reach else "")


def render(entry: Entry) -> str:
    """Write an entry as Markdown. A text that would not be read back as it is from the body goes in the header."""
    import yaml

    fields = {name: list(value) if name in _LISTS else value for name, value in entry._asdict().items() if value}
    if entry.check:
        fields["check"] = dict(entry.check)
    rest = {name: value for name, value in fields.items() if name != "text"}
    plain = f"---\n{yaml.safe_dump(rest, allow_unicode=True, sort_keys=False, width=1 << 30)}---\n\n{entry.text}\n"
    with suppress(InvalidInput):
        if parse(plain) == entry:
            return plain
    quoted = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=1 << 30, default_style='"')
    return f"---\n{quoted}---\n".replace("\ufffd", "\\uFFFD")  # as it is, that is the sign of a wrong encoding


def parse(text: str) -> Entry:
    """Read a file's text as an entry, with its secrets removed. Raises `InvalidInput` with the cause."""
    require("\0" not in text and "\ufffd" not in text, "it is not UTF-8 text. Save it again as UTF-8")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).strip()
    require(not _CONFLICT.search(text), "it has merge-conflict markers")
    header, body = frontmatter.split(text)
    require(header is not None or not _OPENING.match(text), "its header has no closing `---` line")
    fields, body = _fields(header or ""), redact(body).strip()
    require(not (body and fields.get("text")), "it has a text both in its header and below it")
    for name in ("type", "kind", "reach"):
        fields[name] = fields.get(name, "").lower()
    if fields["kind"] == "rule" and fields["type"] in ("", "rule"):
        fields |= {"type": "rule", "kind": ""}
    elif fields["type"] in FACT_KINDS and not fields["kind"]:
        fields |= {"type": "fact", "kind": fields["type"]}
    fields |= {"text": fields.get("text") or body, "type": fields["type"] or "fact"}
    entry = Entry(**fields)
    _check(entry)
    return entry._replace(kind=entry.kind or "fact") if entry.type == "fact" else entry


def _fields(header: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for written, value in frontmatter.fields(header).items():
        name = written.lower()
        require(name in Entry._fields, f"{written[:40]!r} is not a field. The fields are {', '.join(Entry._fields)}")
        if name in _LISTS:
            items = frontmatter.split_commas(value) if isinstance(value, str) else value
            is_short = isinstance(items, list) and len(items) <= _MOST_ITEMS
            require(
                is_short and all(isinstance(item, str) and len(item) <= _LONGEST_LABEL for item in items),
                f"`{name}` must be a list of at most {_MOST_ITEMS} short texts",
            )
            fields[name] = tuple(item.strip() for item in redact_value(items) if item.strip())
        elif name == "check":
            fields[name] = _check_fields(value)
        else:
            require(isinstance(value, str), f"`{name}` must be text. Put it in quotes")
            fields[name] = redact(value).strip()
    # YAML's escapes can spell half a character, which nothing can store.
    require(not re.search("[\ud800-\udfff]", json.dumps(fields, ensure_ascii=False)), "its header is not UTF-8 text")
    return fields


def _check_fields(value: Any) -> tuple[tuple[str, str], ...]:
    require(isinstance(value, dict), "`check` must have its fields on the lines below it, indented")
    try:
        return tuple(review.sound_check(value).items())
    except InvalidInput as error:
        raise InvalidInput(f"its check is faulty. {str(error).removesuffix('.')}") from None


def _check(entry: Entry) -> None:
    require(entry.text, "it has no text")
    require(entry.type in _ONLY_FOR, "`type` must be fact or rule")
    other = "rule" if entry.type == "fact" else "fact"
    for name in _ONLY_FOR[other]:
        require(not getattr(entry, name), f"`{name}` is only for `type: {other}`")
    require(entry.kind in ("", *FACT_KINDS), f"`kind` must be one of {', '.join(FACT_KINDS)}")
    require(entry.reach in ("", *REACHES), f"`reach` must be one of {', '.join(REACHES)}")
    require(entry.type == "fact" or len(entry.text) <= _LONGEST_RULE, "a rule has at most 2,000 characters")
    for name in ("key", "package", "author"):
        require(len(getattr(entry, name)) <= _LONGEST_LABEL, f"`{name}` has at most 1,024 characters")
    require(all(map(_is_inside, (entry.package, *entry.files))), "`files` and `package` must be inside the repository")


def _is_inside(path: str) -> bool:
    parsed = PureWindowsPath(path)  # which knows both kinds of separator
    return not (parsed.anchor or ".." in parsed.parts or path.startswith("~") or "\0" in path)
