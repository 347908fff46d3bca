"""Seeded fuzzing of the parsers. Each may refuse its input, but only with one of our own errors.

AFTERWORD_FUZZ_EXAMPLES is read before the tests' environment is cleared, and `scripts/faults` raises it.
"""

import contextlib
import json
import os

from hypothesis import example, given, settings
from hypothesis import strategies as st

from afterword import AfterwordError, InvalidInput, NotFound, Refused, clock, config, transcripts
from afterword.capture.plan import Plan
from afterword.home import Home
from afterword.hooks import dispatch, runner
from afterword.hosts import adapter
from afterword.hosts.claude_code import HOST, TOOL_PREFIX
from afterword.server.toolbox import Toolbox
from afterword.server.tools import HANDLERS
from afterword.store import exchange
from afterword.text.encoding import utf16_length
from afterword.text.redaction import redact
from afterword.transcripts import digests
from rig.hooks import HookSession
from rig.machine import ROOT
from rig.plans import rows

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
PRINTABLE = [one for one in awkward if one.isprintable() and one.strip()]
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
    if not memory.rules():
        memory.approve(memory.propose_rule("Use pnpm, not npm.").id)
    before = rows(memory)
    try:
        report = memory.save(plan)
    except (InvalidInput, NotFound, Refused):
        assert rows(memory) == before
    else:
        told = [entry.id for entry in report.entries if entry.id]
        assert [memory.get(id).id for id in told] == told
        assert rows(memory) == before or report.changeset == memory.log()[0].id
    assert "Use pnpm, not npm." in memory.briefing()
    assert memory.workspace.home.problem() == ""


@fuzz
@given(
    words=st.sampled_from(PRINTABLE) | st.text(st.characters(codec="ascii", categories=["L", "N", "P"]), max_size=20)
)
def test_a_sound_plan_is_saved_whatever_its_words(memory, words):
    said = f"The label {exchange.last_row(memory.workspace.db)} reads {words} today."
    report = memory.save({"summary": said, "facts": [{"text": said, "key": "label"}]})
    assert report.changeset == memory.log()[0].id
    assert memory.get("label").text == redact(said).strip()


@fuzz
@given(query=st.lists(text, max_size=5).map(" ".join), when=st.none() | text)
def test_queries(memory, query, when):
    """Whatever else a short query holds, the fact that it names comes first."""
    fact = memory.remember("The blue-green deploy won't touch src/a.py or C++.")
    other = memory.remember("Zeppelins overwinter underground.")
    assert [hit.id for hit in memory.recall(f"blue-green deploy {query[:250]}")][:1] == [fact.id]
    assert [hit.id for hit in memory.relevant(f"is src/a.py deployed {query[:250]}")] == [fact.id]
    assert other.id not in [hit.id for hit in memory.recall(query) + memory.relevant(query)]
    for attempt in (
        lambda: memory.recall("deploy", as_of=when),
        lambda: memory.history(query),
        lambda: memory.undo(query),
    ):
        with contextlib.suppress(AfterwordError):
            attempt()


def test_search_words_before_a_long_paste_still_count(memory):
    fact = memory.remember("The blue-green deploy won't touch src/a.py or C++.")
    assert [hit.id for hit in memory.recall("blue-green deploy\n" + "x" * 5000)] == [fact.id]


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
    "text",
    "id",
    "why",
    "scope",
    "files",
    "supersedes",
]
ANSWER_IN_PROSE = ("memory_save", "memory_review", "memory_remember", "memory_forget")


@fuzz
@given(
    name=st.sampled_from(sorted(HANDLERS)),
    arguments=st.dictionaries(st.sampled_from(ARGUMENTS), text | values(ARGUMENTS), max_size=3),
)
def test_tool_calls(machine, memory, name, arguments):
    before = rows(memory)
    with contextlib.closing(Toolbox(Home(machine.home), machine.project)) as toolbox:
        reply = toolbox.call(name, arguments)
    sent = reply.text.encode()
    if reply.is_error:
        assert json.loads(sent)["code"] in ("VALIDATION_ERROR", "NOT_FOUND", "REFUSED"), reply.text
        assert rows(memory) == before
    elif name not in ANSWER_IN_PROSE:
        assert json.loads(sent)["ok"] or json.loads(sent)["code"] == "NOT_FOUND"


@fuzz
@given(more=st.dictionaries(st.sampled_from(["why", "key", "kind", "scope", "files", "cues"]), text, max_size=2))
@example(more={})
def test_a_fact_is_remembered_and_forgotten_through_the_tools_or_refused_whole(machine, memory, more):
    before = rows(memory)
    said = f"The counter stands at {len(before[0])}."
    with contextlib.closing(Toolbox(Home(machine.home), machine.project)) as toolbox:
        reply = toolbox.call("memory_remember", {"text": said, **more})
        if reply.is_error:
            assert more and json.loads(reply.text)["code"] in ("VALIDATION_ERROR", "REFUSED"), reply.text
            assert rows(memory) == before
            return
        id = memory.workspace.db.value("SELECT id FROM records WHERE text = ?", [said])
        assert memory.get(id).is_current
        assert not toolbox.call("memory_forget", {"id": id}).is_error
    assert memory.get(id).status == "archived"


FIELDS = ["prompt", "source", "tool_input", "file_path", "command", "skill", "args", "error", "delta", "index", "final"]
FIELDS += ["command_args", "background_tasks", "status", "agent_id", "last_assistant_message", "transcript_path", "cwd"]
EVENTS = sorted(json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"].keys() - {"SessionEnd"})
OF_OTHER_EVENTS = [name for name in FIELDS if name not in ("source", "agent_id", "transcript_path", "cwd")]
TOOLS = ["Read", "Bash", "Edit", "Skill", TOOL_PREFIX + "memory_review", TOOL_PREFIX + "memory_configure"]


@fuzz
@given(
    event=st.sampled_from(EVENTS),
    tool=st.sampled_from(TOOLS),
    command=st.sampled_from(["save", "capture", "rules", "last", "setup"]),
    fields=st.dictionaries(st.sampled_from(FIELDS), text | values(FIELDS), max_size=4),
)
def test_hook_payloads(session, memory, event, tool, command, fields):
    """No payload makes a hook block the person's prompt, allow another's tool or overrun the host's cap."""
    payload = session.payload(event, tool_name=tool, command_name=f"afterword:{command}") | fields
    output = None
    if parsed := HOST.parse(payload, session.env):
        with contextlib.suppress(AfterwordError):
            output = HOST.render(payload, dispatch.handle(memory.workspace.db, HOST, parsed, session.env))
    output = json.loads(json.dumps(output or {}))
    specific = output.get("hookSpecificOutput", {})
    assert "decision" not in output or event == "UserPromptExpansion"
    assert "permissionDecision" not in specific or event == "PreToolUse"
    assert specific.get("permissionDecision") != "allow" or tool not in ("Bash", "Edit")
    assert utf16_length(specific.get("additionalContext", "")) <= 10_000


@fuzz
@given(fields=st.dictionaries(st.sampled_from(OF_OTHER_EVENTS), text | values(FIELDS), max_size=4))
def test_a_session_is_briefed_whatever_else_its_payload_holds(machine, memory, fields):
    if not memory.rules():
        memory.approve(memory.propose_rule("Use pnpm, not npm.").id)
    session = HookSession(machine)
    payload = session.payload("SessionStart", source="startup") | fields
    output = runner.respond(Home(machine.home), HOST, payload, session.env)
    assert "Use pnpm, not npm." in output["hookSpecificOutput"]["additionalContext"]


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
ANSWER = "It listens on 8123."
SAID = {"role": "assistant", "content": [{"type": "text", "text": ANSWER}]}
REPLIES = {
    "claude-code": {"type": "assistant", "message": SAID},
    "codex": {
        "type": "response_item",
        "payload": {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]},
    },
    "oh-my-pi": {"type": "message", "message": SAID},
}


@fuzz
@given(
    lines=st.lists(
        st.tuples(row, kinds).map(lambda p: json.dumps(p[0] | {"type": p[1]}).encode()) | st.binary(), max_size=5
    )
)
def test_transcripts(tmp_path, lines):
    """A sound row is read, whatever comes before it."""
    file = tmp_path / "transcript.jsonl"
    for host, reply in REPLIES.items():
        file.write_bytes(b"\n".join([*lines, json.dumps(reply).encode()]))
        assert digests.digest(adapter(host).turns(transcripts.read(file))).answers[-1:] == [ANSWER], host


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
