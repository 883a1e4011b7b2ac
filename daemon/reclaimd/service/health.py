"""Notices that the service has lost its lock or its code, and repairs that where it can."""

import os
import sys
from contextlib import ExitStack, suppress

from reclaimd.errors import ReclaimdError, UsageError, cause_of
from reclaimd.host.environment import Environment
from reclaimd.host.own_code import stamp_code
from reclaimd.host.programs import failure_of
from reclaimd.state.directory import State

LAUNCHD_LABEL = "local.reclaimd"
# An upgrade removes the old files before it writes the new ones, so a fault must last this many checks to count.
_PATIENCE_CHECKS = 4
_TRIAL_SECONDS = 20.0


class CannotContinue(ReclaimdError):
    """The service has to exit, and the user has to be told."""

    def __init__(self, cause: str, *, remedy: str, exit_code: int) -> None:
        super().__init__(f"{cause}. The service has stopped, so there are no digests or alerts.", remedy=remedy)
        self.exit_code = exit_code


class ServiceLock(ExitStack):
    """The lock that allows one service per state directory. Use it in a `with`."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._path = state, f"{state.directory}/service.lock"
        self._held: os.stat_result | None = None
        self._failures = 0

    def acquire(self) -> bool:
        """Lock the file that is there now. Returns False if another service holds it."""
        self.close()
        self._held = None
        # Commands test this lock for an instant, which must not look like another service.
        if self.enter_context(self._state.lock("service", patience_seconds=0.5)):
            self._held = os.stat(self._path)
        return self._held is not None

    def renew(self) -> bool:
        """Take the lock again if its file was deleted or replaced. Returns whether it did."""
        try:
            with suppress(FileNotFoundError):
                if self._held and os.path.samestat(self._held, os.stat(self._path)):
                    self._failures = 0
                    return False
            ours = self.acquire()
        except OSError as error:
            self._failures += 1
            if self._failures < _PATIENCE_CHECKS:
                return False
            raise CannotContinue(
                f"the state directory {self._state.directory} cannot be used: {cause_of(error)}",
                remedy="Repair it or set state_dir, then run `reclaimd install`.",
                exit_code=1,
            ) from None
        if not ours:
            raise ReclaimdError(
                "another service started after this one's lock file was removed, so this one has stopped.",
                remedy="See `reclaimd status`.",
            )
        return True


class InstalledCode:
    """The Python and the package on disk, from which every child process starts."""

    def __init__(self) -> None:
        self._running = self._last_seen = stamp_code()
        self._failures = 0

    def has_new_version(self) -> bool:
        """Say whether other code has been installed and is able to run. Raises if there is none that can."""
        previous, self._last_seen = self._last_seen, stamp_code()
        if self._last_seen == self._running or self._last_seen != previous:
            self._failures = 0
            return False
        if (problem := _try_starting()) is None:
            return True
        self._failures += 1
        if self._failures < _PATIENCE_CHECKS:
            return False
        raise CannotContinue(
            f"the installation was moved, removed or changed, and no longer starts: {problem}",
            remedy="Run `reclaimd install` from a working installation.",
            exit_code=2,  # systemd does not restart after this status.
        )


def service_status(env: Environment, status: int) -> int:
    """Return the status to exit with. 2 means that a restart would not help, and launchd stops only after a 0."""
    under_launchd = env.is_macos and env.variables.get("XPC_SERVICE_NAME") == LAUNCHD_LABEL
    return 0 if under_launchd and status == UsageError.exit_code else status


def own_command(*flags: str) -> list[str]:
    """Return the command line that started this process, with more flags."""
    return [sys.executable, *sys.orig_argv[1:], *flags]


def _try_starting() -> str | None:
    """Have the code on disk load the service and the settings. Returns the cause if it cannot."""
    command = own_command("--check")
    return failure_of(command, _TRIAL_SECONDS, complaint=lambda done: done.stderr.strip().rpartition("\n")[2])
