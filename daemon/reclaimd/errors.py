"""Failures that the user can act on. They are printed without a traceback."""


class ReclaimdError(Exception):
    """The message gives the cause and what happened to the data."""

    exit_code = 1

    def __init__(self, message: str, *, remedy: str) -> None:
        super().__init__(f"{message} {remedy}")


class UsageError(ReclaimdError):
    """Bad arguments or settings."""

    exit_code = 2


class PlanRefused(ReclaimdError):
    def __init__(self, cause: str, *, remedy: str) -> None:
        super().__init__(f"{cause}. Nothing was deleted.", remedy=remedy)
        self.cause = cause


class HistoryLost(ReclaimdError):
    """The history has just been set aside. The next attempt gets a new one."""

    def __init__(self) -> None:
        super().__init__("the history was damaged, and its plans are void.", remedy="Run `reclaimd scan`.")


def cause_of(error: BaseException) -> str:
    """An exception as a phrase, without the errno and path that OSError adds."""
    return (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__
