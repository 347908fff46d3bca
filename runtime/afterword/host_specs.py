"""What is known of each agent host, as data that any package may read.

A hook imports this before it hands its event over, so it imports nothing, not even `typing` or `dataclasses`.
"""


class HostSpec:
    """One host's facts. The defaults suit a program that we know nothing about."""

    def __init__(
        self,
        name: str,
        title: str,
        *,
        skill_folder: str = ".claude/skills",
        instruction_files: tuple[str, ...] = ("AGENTS.md",),
        follows_includes: bool = False,
        shell_variables: tuple[str, ...] = (),
        session_variable: str = "",
        context_cap: int = 10_000,
        hook_can_end_turn: bool = False,
        has_slash_commands: bool = False,
        has_bridge: bool = False,
        shows_notices: bool = True,
        keeps_notices: bool = False,
    ) -> None:
        self.name = name
        self.title = title  # for a person
        self.skill_folder = skill_folder  # where it looks for a project's skills
        self.instruction_files = instruction_files  # those at a project's root that it loads by itself
        self.follows_includes = follows_includes  # it also loads a file that one of those names with `@path`
        self.shell_variables = shell_variables  # any of these marks a shell as its agent's
        self.session_variable = session_variable  # holds the session's id in that shell
        self.context_cap = context_cap  # the most that a hook may add to the context, in UTF-16 units
        self.hook_can_end_turn = hook_can_end_turn  # after a tool call
        self.has_slash_commands = has_slash_commands  # we show `/afterword:NAME`, and otherwise `afterword NAME`
        self.has_bridge = has_bridge  # it loads a plugin of ours that talks to `afterword bridge`
        self.shows_notices = shows_notices  # a hook can say something to the person
        self.keeps_notices = keeps_notices  # that appears at once and stays on the screen, unlike a toast


_ALL = (
    HostSpec(
        "claude-code",
        "Claude Code",
        skill_folder=".claude/skills",
        instruction_files=("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"),
        follows_includes=True,
        shell_variables=("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_CHILD_SESSION"),
        session_variable="CLAUDE_CODE_SESSION_ID",
        hook_can_end_turn=True,
        keeps_notices=True,
        has_slash_commands=True,
    ),
    HostSpec(
        "codex",
        "Codex",
        skill_folder=".agents/skills",
        shell_variables=("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI"),
        session_variable="CODEX_THREAD_ID",
        keeps_notices=True,
    ),
    HostSpec(
        "cursor",
        "Cursor",
        skill_folder=".cursor/skills",
        instruction_files=("AGENTS.md", ".cursorrules"),
        shell_variables=("CURSOR_AGENT",),
        shows_notices=False,
    ),
    HostSpec(
        "oh-my-pi",
        "Oh-My-Pi",
        skill_folder=".omp/skills",
        shell_variables=("OMPCODE",),
        keeps_notices=True,
        has_slash_commands=True,
        has_bridge=True,
    ),
    HostSpec(
        "hermes",
        "Hermes",
        skill_folder=".agents/skills",
        shell_variables=("HERMES_SESSION_ID",),
        session_variable="HERMES_SESSION_ID",
        has_bridge=True,
    ),
    HostSpec(
        "gemini",
        "Gemini CLI",
        skill_folder=".gemini/skills",
        instruction_files=("GEMINI.md",),
        follows_includes=True,
        shell_variables=("GEMINI_CLI",),
        keeps_notices=True,
        has_slash_commands=True,
    ),
    HostSpec(
        "opencode",
        "OpenCode",
        skill_folder=".opencode/skills",
        instruction_files=("AGENTS.md", "CLAUDE.md"),
        shell_variables=("OPENCODE",),
        session_variable="OPENCODE_SESSION_ID",
        has_slash_commands=True,
        has_bridge=True,
    ),
    HostSpec(
        "copilot",
        "Copilot CLI",
        skill_folder=".github/skills",
        instruction_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
        shell_variables=("COPILOT_CLI",),
        session_variable="COPILOT_AGENT_SESSION_ID",
        has_slash_commands=True,
    ),
)

SPECS = {spec.name: spec for spec in _ALL}
HOSTS = tuple(SPECS)
SKILL_FOLDERS = tuple(dict.fromkeys(spec.skill_folder for spec in _ALL))
SESSION_VARIABLES = tuple(spec.session_variable for spec in _ALL if spec.session_variable)
CLAUDE_CODE_EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
# AI_AGENT is a convention that belongs to no one host.
AGENT_SHELL_VARIABLES = (*(name for spec in _ALL for name in spec.shell_variables), "AI_AGENT")


def spec_of(host: str) -> HostSpec:
    """Return a host's spec, or the defaults for any other name, such as the Agent SDK's or an empty one."""
    return SPECS.get(host) or HostSpec(host, host)
