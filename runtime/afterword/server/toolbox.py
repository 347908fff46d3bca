"""Running tool calls for many sessions and folders on one connection to the store."""

import inspect
import json
import os
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing, suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ConfigDict, ValidationError, validate_call

from afterword import rendering, switch
from afterword.api import Memory
from afterword.capture.plan import Plan
from afterword.errors import AfterwordError, InvalidInput, NotFound, Refused, StoreError
from afterword.home import Home
from afterword.limits import unquoted
from afterword.refresh import refresh
from afterword.repo.checkout import Checkout
from afterword.server.tools import HANDLERS, Result
from afterword.sessions import consent, state, writing
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.sleep import scheduler
from afterword.store.database import Database
from afterword.switch import Switch
from afterword.text.redaction import redact
from afterword.workspace import Workspace
from afterword.write import coercion, inputs, review

# The fields that a tool takes besides its function's named arguments.
_PARTS: dict[str, list[type[inputs.Part]]] = {
    "memory_save": [Plan],
    "memory_remember": [inputs.Fact, inputs.Preference],
}


class Reply(NamedTuple):
    """`question` is set when the call was refused only because the person has not been asked it."""

    result: Result
    is_error: bool = False
    question: str = ""

    @property
    def text(self) -> str:
        return self.result if isinstance(self.result, str) else json.dumps(self.result, ensure_ascii=False)


class Toolbox:
    """It opens the store at the first call, so that a server starts even when the store cannot."""

    def __init__(self, home: Home, folder: str | os.PathLike[str], host: str = "", *, spawned: bool = False) -> None:
        """A server that is `spawned` has its host for a parent. Any other runs inside the program that it serves."""
        self.home, self.folder, self.host = home, Path(folder), host
        self.is_disabled = switch.host_is_disabled() if spawned else switch.is_disabled(os.environ)
        self.folders = {str(self.folder)}  # every folder that a call has been for
        self._db: Database | None = None
        self._opening = threading.Lock()
        self._checkout = cache(Checkout)

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def workspace(self, session_id: str = "", folder: str = "") -> Workspace:
        """Open the session's project if our hooks know the session, else that of `folder`, else the server's own.

        Every request comes through here, and is refused where memory is off.
        """
        if switch.is_still_off(self.home, session_id) or (self.is_disabled and not self._is_in_codex(session_id)):
            raise Refused(writing.OFF_IN_THIS_SESSION)
        with self._opening:
            is_first = self._db is None
            db = self._db = self._db or Database(self.home)
        session = state.get(db, session_id)
        folder = session.folder if session and os.path.isdir(session.folder) else folder or str(self.folder)
        Switch(self.home, folder).require_on()
        checkout = self._checkout(folder)
        self.folders = self.folders | {folder}
        if checkout.git_dir is None or not checkout.git_dir.exists():  # `git init` may have run since
            checkout = Checkout(folder)
        origin = {"host": session.host if session else self.host, "session": session_id}
        workspace = Workspace(db, checkout, learn=is_first, origin=origin)
        if is_first:
            refresh(workspace, "open")
        return workspace

    def _is_in_codex(self, id: str) -> bool:
        """Say whether our hooks run in this Codex session. Its server has the daemon's variables, not its own."""
        if not (id and self.home.database.exists()):
            return False
        with closing(Database(self.home)) as db:
            session = state.get(db, id)
        return session is not None and session.host == "codex" and session.ended_at is None

    def knows_session(self, id: str) -> bool:
        """Say whether our hooks have seen a session. Asking makes no project of the server's folder."""
        with closing(Database(self.home)) as db:
            return state.get(db, id) is not None

    def added_to(self, call: str) -> dict[str, str]:
        """Take the arguments that our hook left for the call with this id, if any. They are given once."""
        with suppress(StoreError), closing(Database(self.home)) as db:
            return consent.take_for_call(db, call)
        return {}

    def issue_proof(self, tool: str, arguments: Mapping[str, Any], session: str, folder: str) -> str:
        """Make a proof that admits this exact call once. Issue it only together with the question to the person."""
        return consent.issue(self.workspace(session, folder).db, tool, arguments)

    def sleep_cycle(self) -> AbstractContextManager[None]:
        """Run the sleep cycle in the background, for every folder that a call has been for."""
        return scheduler.running(self.home, lambda: self.folders)

    def call(self, name: str, arguments: Mapping[str, Any], *, session: str = "", folder: str = "") -> Reply:
        given = bare(arguments)
        try:
            if name not in HANDLERS:
                raise NotFound(f"There is no tool {name[:60]!r}.")
            session = str(arguments.get(SESSION_ARGUMENT) or session)
            workspace = self.workspace(session, folder)
            question = review.question(workspace, name, given)
            if not question:  # also where the client has not said which host or session it is
                workspace.asker = "agent"
            elif not consent.redeem(workspace.db, arguments.get(PROOF_ARGUMENT), name, given):  # which uses it up
                refusal = Refused(rendering.render(self.home, "notices/cannot-ask.md"))
                return failure(refusal)._replace(question=question)
            memory = Memory(workspace, person_was_asked=bool(question))
            arguments, ignored = _fitted(name, given)
            result = _checked(name)(memory, **arguments)
            if ignored:
                note = redact(f"Ignored, as this tool has no such argument: {', '.join(ignored)[:200]}.")
                result = f"{result.rstrip()}\n{note}" if isinstance(result, str) else result | {"note": note}
            return Reply(result)
        except ValidationError as error:
            return failure(InvalidInput(inputs.describe(error)))
        except AfterwordError as error:
            return failure(error)
        except Exception as error:
            return failure(AfterwordError(self.home.report_problem(name, error)))


def bare(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments as the model gave them, without what our hook added."""
    return {name: value for name, value in arguments.items() if name not in (SESSION_ARGUMENT, PROOF_ARGUMENT)}


def _fitted(tool: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Coerce a call's arguments, and name those that it ignores.

    Hosts add their own to every tool, such as a switch or a line of explanation. An unknown argument that looks like
    one of any of our tools', or holds a list or an object, is the model's mistake. It stays, so that the
    call is refused.
    """
    parameters, hints = inspect.signature(HANDLERS[tool]).parameters, _hints(tool)
    arguments = coercion.named(given, hints, [name for name, one in parameters.items() if one.default is one.empty])
    ignored = []
    for name in [name for name in arguments if name not in hints]:
        is_hosts = name == "wait_for_previous" or name.startswith("_")  # Gemini CLI's, and the protocol's
        is_like_ours = any(get_close_matches(name.lower(), _hints(any_tool), cutoff=0.75) for any_tool in HANDLERS)
        if not is_hosts and (is_like_ours or isinstance(unquoted(arguments[name]), list | dict)):
            continue
        if arguments.pop(name) and not is_hosts:
            ignored.append(name)
    return arguments, ignored


@cache
def _hints(tool: str) -> dict[str, Any]:
    """Return the type of each of a tool's arguments."""
    parameters = inspect.signature(HANDLERS[tool]).parameters
    hints = {name: field.annotation for part in _PARTS.get(tool, ()) for name, field in part.model_fields.items()}
    return hints | {name: one.annotation for name, one in parameters.items() if one.kind != one.VAR_KEYWORD}


@cache
def _checked(name: str) -> Any:
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True))(HANDLERS[name])


def failure(error: AfterwordError) -> Reply:
    return Reply({"error": type(error).__name__, "message": redact(str(error)), "code": error.code}, is_error=True)
