"""Failures that a user can act on. The command line prints them without a traceback."""

from pydantic import ValidationError


class LivepivotError(Exception):
    """Its message names the cause."""


class InputError(LivepivotError):
    """A source, a labels file or a stored record cannot be read."""


class ModelError(LivepivotError):
    """A model cannot be found, downloaded or loaded."""


class ServiceError(LivepivotError):
    """A server cannot be used."""


def summary(error: BaseException) -> str:
    """Another library's error in one line, to quote in one of ours."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        return f"{field}: " * bool(field) + first["msg"].removeprefix("Value error, ")
    message = getattr(error, "strerror", None) or str(error)
    return next(iter(message.strip().splitlines()), type(error).__name__)
