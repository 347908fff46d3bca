"""Runs a tool call: finds its session and project, checks its arguments and its consent, and words its errors."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic import ConfigDict, ValidationError, validate_call

from afterword import rendering
from afterword.errors import AfterwordError, InvalidInput, NotFound, Refused
from afterword.server.served_store import Question, ServedStore
from afterword.server.tools import HANDLERS, Result
from afterword.sessions.guard import PROOF_ARGUMENT, SESSION_ARGUMENT
from afterword.text.redaction import redact
from afterword.write import inputs


class Reply(NamedTuple):
    """`question` is set when the call was refused only because the person has not been asked it."""

    result: Result
    is_error: bool = False
    question: str = ""

    @property
    def text(self) -> str:
        return self.result if isinstance(self.result, str) else json.dumps(self.result, ensure_ascii=False)


class Toolbox(ServedStore):
    def call(self, name: str, arguments: Mapping[str, Any], *, session: str = "", folder: str = "") -> Reply:
        given = bare(arguments)
        try:
            if name not in HANDLERS:
                raise NotFound(f"There is no tool {name[:60]!r}.")
            session = str(arguments.get(SESSION_ARGUMENT) or session)
            admitted = self.admit(name, given, arguments.get(PROOF_ARGUMENT), session, folder)
            if isinstance(admitted, Question):
                refusal = Refused(rendering.render(self.home, "notices/cannot-ask.md"))
                return failure(refusal)._replace(question=admitted.text)
            return Reply(_checked(name)(admitted, **given))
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
