"""The environment of whoever is asking. While a server answers a hook, that is the hook's, and never the server's own.

A hook imports this before it hands its event over, so it imports next to nothing.
"""

import os
from contextvars import ContextVar

from afterword.host_specs import AGENT_SHELL_VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# The beginnings of the names that answering a hook may read, which leaves out the host's keys.
_HANDED_OVER = (
    "AFTERWORD_",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_MANAGED_SETTINGS_PATH",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_MEM_DATA_DIR",
    "CLAUDE_PROJECT_DIR",
    "CODEX_HOME",
    "COPILOT_HOME",
    "HERMES_HOME",
    "HOME",
    "MEMORY_FILE_PATH",
    "SERENA_HOME",
    "SIBYL_MEMORY_DB",
    "TZ",
)

of_hook: "ContextVar[Mapping[str, str] | None]" = ContextVar("of_hook", default=None)  # set while one is answered


class HandedOver(dict[str, str]):
    """What a server has of a hook's environment. A variable that was left behind is an error, and not an unset one."""

    def __init__(self, variables: "Mapping[str, str]", is_agents: bool) -> None:
        super().__init__(variables)
        self.is_agents = is_agents

    def get(self, name: str, default: "Any" = None, /) -> "Any":
        if not name.startswith(_HANDED_OVER):
            raise LookupError(f"A hook does not hand {name} over to a server.")
        return super().get(name, default)


def to_hand_over(environment: "Mapping[str, str]") -> tuple[dict[str, str], bool]:
    """Return the arguments of `HandedOver`: the variables that a server may read, and whether an agent is asking."""
    variables = {name: value for name, value in environment.items() if name.startswith(_HANDED_OVER)}
    return variables, is_agents(environment)


def is_agents(environment: "Mapping[str, str]") -> bool:
    """Say whether an agent's shell started the process that has this environment."""
    if isinstance(environment, HandedOver):
        return environment.is_agents
    return any(environment.get(name) for name in AGENT_SHELL_VARIABLES)


def variable(name: str) -> str:
    """Return a variable of the hook that is being answered, or else of this process."""
    variables = of_hook.get()
    if variables is None:
        variables = os.environ
    return variables.get(name, "")
