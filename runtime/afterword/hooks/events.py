"""The few events that every host's hooks come down to, our answers, and what an adapter provides."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from afterword.host_specs import spec_of
from afterword.limits import Row
from afterword.sessions.guard import Role, Verdict
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.transcripts import Turn, Usage

Kind = Literal[
    "start",  # name: startup, resume, clear, compact or fork
    "prompt",  # text
    "command",  # name: one of ours; text: its arguments
    "before_tool",
    "after_tool",
    "tool_failed",  # text: the error
    "display",  # text: a whole message that is about to be shown
    "reply",  # text: a reply, from a host whose transcript cannot tell it
    "stop",  # text: the last reply
    "stop_failed",  # name: rate_limit, or anything else
    "subagent_start",  # text: its task, if the host says
    "before_compact",
    "end",
    "relay",  # name: what a mod tells; relayed: the rest
]

# What a `command` event may name: our commands, and the skills that do the work of one.
COMMANDS = (
    "save",
    "preview",
    "capture",
    "setup",
    "pause",
    "resume",
    "last",
    "rules",
    "widen",
    "learn",
    "preferences",
    "allow",
)
SKILLS = {"save-session": "save", "preview-save": "preview", "capture-work": "capture"}
REMINDER_MARK = "Afterword: not finished yet."  # it begins a reminder, which some hosts send back as a prompt


class Tool(NamedTuple):
    role: Role = "other"
    name: str = ""  # for ours, the bare name
    arguments: Mapping[str, Any] = {}
    files: tuple[str, ...] = ()
    command: str = ""
    call: str = ""  # its id, if the host also gives that to the server
    task: str = ""  # the name of the argument that holds a new subagent's task

    @property
    def is_ours(self) -> bool:
        return self.role.startswith("ours_")


class Event(NamedTuple):
    kind: Kind
    session: str
    folder: str
    project_folder: str = ""  # where the person started the session or has moved it to, if the host says
    is_away: bool = False  # the agent has gone where the host no longer shows that, so the session stays where it was
    transcript: str = ""
    host_pid: int = 0
    headless: bool = False
    name: str = ""
    text: str = ""
    tool: Tool = Tool()
    subagent: str = ""
    typed: bool = False  # this prompt or command came in where a person types theirs
    automatic: bool = False  # a schedule or a hook sent this prompt there, so it is not the person's words
    scheduled: tuple[str, ...] = ()  # prompts that the host says it will send by itself
    planning: bool = False
    has_tools: bool = True  # at a stop: as far as the host tells, the model has our tools
    can_ask: bool = True  # an `ask` would reach a person
    continued: bool = False  # a hook has already continued this turn
    follow_ups: int = 0  # at a stop: how many prompts the host counts as sent by hooks
    busy: bool = False  # background tasks are running
    forks: bool = False  # at a stop: a mod is ready to run a capture in a fork
    relayed: Mapping[str, Any] = {}

    @property
    def is_typed_command(self) -> bool:
        return self.kind == "command" and self.typed


class Answer(NamedTuple):
    context: str = ""  # for the model, unseen by the person
    notice: str = ""  # for the person, unseen by the model
    reply: str = ""  # answers a command, with no model call
    offer: str = ""  # continue the turn, to capture the span with this token
    reminder: str = ""  # continue the turn with this text, because a rule wants more done before it ends
    ending: str = ""  # end the turn after this tool call, and show this. A `notice` beside it would not be shown
    verdict: Verdict = "pass"
    reason: str = ""
    arguments: Mapping[str, Any] | None = None  # replace the tool's
    hide: bool = False
    relayed: Mapping[str, Any] | None = None  # for a mod


def lines(*parts: str) -> str:
    """Join the parts of a notice, leaving out the empty ones."""
    return "\n".join(filter(None, parts))


def paragraphs(*parts: str) -> str:
    """Join the parts of a context, leaving out the empty ones."""
    return "\n\n".join(filter(None, parts))


class Host:
    """An adapter. The defaults suit a host whose transcripts we cannot read."""

    name: str
    counts_in_shell = False  # `hook.sh` tallies its tool calls, so `after_tool` must not
    captures_after_exit = False
    asks_about_acts = False  # an `ask` about one of its own tools reaches the person, and waits for them
    has_typed_commands = True
    reports_clears = True  # if not, a new session in the same process is taken for one
    # Its subagents' tasks show only in the parent's call, and what follows their own calls would go to the parent.
    tells_subagents_before_calls = False
    checks_typing = False  # a command's `can_ask` says whether a person was seen to type it

    @property
    def context_cap(self) -> int:
        return spec_of(self.name).context_cap

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        raise NotImplementedError

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        raise NotImplementedError

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        """Answer an event. An adapter may look at the session first, and supply one that its host does not report."""
        raise NotImplementedError

    def named(self, name: str) -> "Host":
        """Return another host's adapter. A start traces the sessions that any host has left behind."""
        raise NotImplementedError

    def turns(self, rows: Iterable[Row]) -> Iterator["Turn"]:
        return iter(())

    def usage(self, session: Session, span: Span) -> "Usage | None":
        """Return what a capture turn cost, by the host's own count, if it has one."""
        return None

    def call_that_started(self, event: Event) -> str:
        """Return the id of the parent's call that started the event's subagent, if that is known."""
        return ""

    def continued_by_another(self, session: Session, span: Span) -> bool:
        """Say whether another plugin's Stop hook continued the turn in which the span was offered."""
        return False

    def ancestors(self, session: Session) -> tuple[list[str], float | None]:
        """Return the sessions that a fork came from, nearest first, and when its conversation began."""
        return [], None

    def capture_after_exit(self, workspace: Workspace, session: Session, span: Span) -> None:
        """Have a model save the span, with no session running."""
        raise NotImplementedError
