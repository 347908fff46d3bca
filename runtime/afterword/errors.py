"""The errors that a person or a model can act on. Each way in turns them into its own kind of message."""


class AfterwordError(Exception):
    """Something went wrong, and the message says what to do about it."""

    code = "ERROR"


class InvalidInput(AfterwordError, ValueError):
    """The input is wrong or past a limit. Nothing was written."""

    code = "VALIDATION_ERROR"


class NotFound(AfterwordError, LookupError):
    code = "NOT_FOUND"


class Refused(AfterwordError):
    """The request is well formed, but a guard forbids it."""

    code = "REFUSED"


class StoreError(AfterwordError):
    """The files that hold memory cannot be used."""


class Discarded(StoreError):
    """The vectors were damaged and have been thrown away. They will be made again."""


def require(condition: object, cause: str) -> None:
    if not condition:
        raise InvalidInput(cause)
