"""Runs a tool call: finds its session and project, checks its arguments and its consent, and words its errors."""

import json
import os
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ConfigDict, ValidationError, validate_call

from afterword import rendering
from afterword.errors import AfterwordError, InvalidInput, NotFound, Refused
from afterword.home import Home
from afterword.memory import Memory
from afterword.repo.checkout import Checkout
from afterword.server.tools import HANDLERS, Result
from afterword.sessions import consent
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.store import sessions
from afterword.store.database import Database
from afterword.text.redaction import redact
from afterword.workspace import Workspace
from afterword.write import inputs, review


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

    def __init__(self, home: Home, folder: str | os.PathLike[str], host: str = "") -> None:
        self.home, self.folder, self.host = home, Path(folder), host
        self.folders = {str(self.folder)}  # every folder that a call has been for
        self._db: Database | None = None
        self._opening = threading.Lock()
        self._checkout = cache(Checkout)

    def close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def workspace(self, session_id: str = "", folder: str = "") -> Workspace:
        """The session's project if our hooks know the session, else that of `folder`, else the server's own."""
        with self._opening:
            is_first = self._db is None
            db = self._db = self._db or Database(self.home)
        session = sessions.get(db, session_id) if session_id else None
        folder = session.folder if session and os.path.isdir(session.folder) else folder or str(self.folder)
        checkout = self._checkout(folder)
        self.folders = self.folders | {folder}
        if checkout.git_dir is None or not checkout.git_dir.exists():  # `git init` may have run since
            checkout = Checkout(folder)
        origin = {"host": session.host if session else self.host, "session": session_id}
        return Workspace(db, checkout, learn=is_first, origin=origin)

    def call(self, name: str, arguments: Mapping[str, Any], *, session: str = "", folder: str = "") -> Reply:
        given = bare(arguments)
        try:
            if name not in HANDLERS:
                raise NotFound(f"There is no tool {name[:60]!r}.")
            workspace = self.workspace(str(arguments.get(SESSION_ARGUMENT) or session), folder)
            question = review.question(workspace, name, given)
            if question and not consent.redeem(workspace.db, arguments.get(PROOF_ARGUMENT), name, given):
                refusal = Refused(rendering.render(self.home, "notices/cannot-ask.md"))
                return failure(refusal)._replace(question=question)
            return Reply(_checked(name)(Memory(workspace, person_was_asked=bool(question)), **given))
        except ValidationError as error:
            return failure(InvalidInput(inputs.describe(error)))
        except AfterwordError as error:
            return failure(error)
        except Exception as error:
            return failure(AfterwordError(self.home.report_problem(name, error)))


def bare(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as the model gave them."""
    return {name: value for name, value in arguments.items() if name not in (SESSION_ARGUMENT, PROOF_ARGUMENT)}


@cache
def _checked(name: str) -> Any:
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(HANDLERS[name])


def failure(error: AfterwordError) -> Reply:
    return Reply({"error": type(error).__name__, "message": redact(str(error)), "code": error.code}, is_error=True)
