"""Seeded fuzzing of the parsers. Each may refuse its input, but only with one of our own errors.

AFTERWORD_FUZZ_EXAMPLES is read before the tests' environment is cleared, and `scripts/faults` raises it.
"""

import contextlib
import json
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from afterword import AfterwordError, clock, config
from afterword.capture.plan import Plan
from afterword.config import HOSTS
from afterword.home import Home
from afterword.hooks import dispatch
from afterword.hooks.events import adapter
from afterword.hosts.claude_code.adapter import _KINDS, HOST, TOOL_PREFIX
from afterword.server.toolbox import Toolbox
from afterword.server.tools import HANDLERS
from afterword.sessions import transcripts
from afterword.text.redaction import redact

fuzz = settings(max_examples=int(os.environ.get("AFTERWORD_FUZZ_EXAMPLES", 150)))
awkward = [
    "",
    " ",
    "\0",
    "\ud800",
    '"',
    "*",
    "NOT",
    "../..",
    "~nobody/x",
    "x" * 5000,
    "{{",
    "<private>",
    "1e999",
    "0001-01-01",
]
awkward += ["9999-12-31", "session", "priorities", "backlog", "done", "user", "last week", "a/b", "\r\n", "-s"]
text = st.sampled_from(awkward) | st.text(max_size=20)
leaf = st.none() | st.booleans() | st.integers() | st.floats() | text


def values(names):
    keys = st.sampled_from(names) | text
    return st.recursive(
        leaf, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4), max_leaves=10
    )


def part_of(model):
    """Mostly the right shape with awkward words, so that many plans get past validation."""
    words = {name: text for name, field in model.model_fields.items() if field.is_required()}
    others = {
        name: text | values(["items", "title", "rank", "entity"]) for name in model.model_fields if name not in words
    }
    return st.tuples(
        st.fixed_dictionaries(words), st.lists(st.sampled_from(sorted(others.items()) or [("x", text)]), max_size=2)
    ).flatmap(lambda drawn: st.fixed_dictionaries(dict(drawn[1])).map(lambda more: drawn[0] | more))


def field_of(name):
    inner = getattr(Plan.model_fields[name].annotation, "__args__", (None,))[0]
    fitting = st.lists(part_of(inner), max_size=2) if hasattr(inner, "model_fields") else text
    return st.tuples(st.just(name), fitting | values(["session", "priorities", "backlog", "items", "title", "rank"]))


@fuzz
@given(plan=st.lists(st.sampled_from(sorted(Plan.model_fields)).flatmap(field_of), max_size=2).map(dict))
def test_plans(memory, plan):
    with contextlib.suppress(AfterwordError):
        assert memory.save(plan).text
    assert isinstance(memory.briefing(), str)
    assert memory.workspace.home.problem() == ""


@fuzz
@given(query=st.lists(text, max_size=5).map(" ".join), when=st.none() | text)
def test_queries(memory, query, when):
    memory.remember("The blue-green deploy won't touch src/a.py or C++.")
    assert len(memory.recall(query)) <= 1
    assert len(memory.relevant(query)) <= 1
    for attempt in (
        lambda: memory.recall("deploy", as_of=when),
        lambda: memory.history(query),
        lambda: memory.undo(query),
    ):
        with contextlib.suppress(AfterwordError):
            attempt()


ARGUMENTS = [
    "category",
    "name",
    "body",
    "key",
    "kind",
    "query",
    "limit",
    "tiers",
    "approve",
    "settings",
    "_session",
    "memory",
]


@fuzz
@given(
    name=st.sampled_from(sorted(HANDLERS)),
    arguments=st.dictionaries(st.sampled_from(ARGUMENTS), text | values(ARGUMENTS), max_size=3),
)
def test_tool_calls(machine, name, arguments):
    with contextlib.closing(Toolbox(Home(machine.home), machine.project)) as toolbox:
        reply = toolbox.call(name, arguments)
    assert reply.text.encode()
    assert not reply.is_error or reply.result["code"] != "ERROR", reply.text


FIELDS = ["prompt", "source", "tool_input", "file_path", "command", "skill", "args", "error", "delta", "index", "final"]
FIELDS += ["command_args", "background_tasks", "status", "agent_id", "last_assistant_message", "transcript_path", "cwd"]
TOOLS = ["Read", "Bash", "Edit", "Skill", TOOL_PREFIX + "memory_review", TOOL_PREFIX + "memory_configure"]


@fuzz
@given(
    event=st.sampled_from(sorted(set(_KINDS) - {"SessionEnd"})),
    tool=st.sampled_from(TOOLS),
    command=st.sampled_from(["save", "capture", "rules", "last", "setup"]),
    fields=st.dictionaries(st.sampled_from(FIELDS), text | values(FIELDS), max_size=4),
)
def test_hook_payloads(session, memory, event, tool, command, fields):
    payload = session.payload(event, tool_name=tool, command_name=f"afterword:{command}") | fields
    if parsed := HOST.parse(payload, session.env):
        with contextlib.suppress(AfterwordError):
            assert json.dumps(HOST.render(payload, dispatch.handle(memory.workspace.db, HOST, parsed)))


ROW_FIELDS = [
    "type",
    "message",
    "content",
    "text",
    "timestamp",
    "origin",
    "kind",
    "attachment",
    "prompt",
    "payload",
    "input",
]
row = st.dictionaries(st.sampled_from(ROW_FIELDS), values(ROW_FIELDS), max_size=3)
kinds = st.sampled_from(["user", "assistant", "attachment", "event_msg", "response_item", "session_meta", "message"])


@fuzz
@given(
    lines=st.lists(
        st.tuples(row, kinds).map(lambda p: json.dumps(p[0] | {"type": p[1]}).encode()) | st.binary(), max_size=5
    )
)
def test_transcripts(tmp_path, lines):
    file = tmp_path / "transcript.jsonl"
    file.write_bytes(b"\n".join(lines))
    for host in HOSTS:
        assert json.dumps(transcripts.digest(adapter(host).turns(transcripts.read(file))))


@fuzz
@given(
    words=st.lists(
        text | st.sampled_from(["[capture]\n", "threshold = ", "[projects]\n", "[[save]]\n", "="]), max_size=6
    )
)
def test_settings_dates_and_redaction(tmp_path, words):
    content = "".join(words)
    (tmp_path / "config.toml").write_bytes(content.encode("utf-8", "surrogatepass"))
    for attempt in (lambda: config.load(tmp_path / "config.toml"), lambda: clock.iso(clock.parse(content))):
        with contextlib.suppress(AfterwordError):
            attempt()
    assert "<private>" not in redact(content)
