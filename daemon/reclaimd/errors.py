"""Failures that the user can act on. They are printed without a traceback."""

from collections.abc import Sequence


class ReclaimdError(Exception):
    """A failure whose message gives the cause, what happened to the data, and the remedy."""

    exit_code = 1

    def __init__(self, message: str, *, remedy: str) -> None:
        super().__init__(f"{message} {remedy}")
        self.line = f"{message} {remedy}"  # The same on one line, for a log or as part of another message.


class UsageError(ReclaimdError):
    """Bad arguments or settings."""

    exit_code = 2


class InvalidSettings(UsageError):
    """Settings with mistakes, which a terminal shows one to a line."""

    def __init__(self, mistakes: Sequence[str]) -> None:
        lead, end, remedy = "the settings are not valid:", "Nothing was changed.", "Correct them and try again."
        super().__init__("\n".join([lead, *(f"  {mistake}" for mistake in mistakes), end]), remedy=remedy)
        self.line = " ".join([lead, *mistakes, end, remedy])


class PlanRefused(ReclaimdError):
    def __init__(self, cause: str, *, remedy: str) -> None:
        super().__init__(f"{cause}. Nothing was deleted.", remedy=remedy)
        self.cause = cause


class Sandboxed(PlanRefused):
    """An agent's sandbox prevents a safe deletion. The command to run outside it is printed after the message."""

    def __init__(self, cause: str, options: Sequence[str] = ()) -> None:
        super().__init__(cause, remedy="Run this in your own terminal:")
        self.options = options  # That command needs these too, to do what the agent's would have done.


class HistoryLost(ReclaimdError):
    """The history has just been set aside. The next attempt gets a new one."""

    def __init__(self) -> None:
        super().__init__("the history was damaged, and its plans are void.", remedy="Run `reclaimd scan`.")


def cause_of(error: BaseException) -> str:
    """Describe an exception in a phrase, without the errno and path that OSError adds."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__
