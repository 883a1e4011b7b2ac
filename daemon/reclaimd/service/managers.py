"""systemd and launchd: where each keeps the service's file, what goes in it, and how it is started and stopped."""

import os
import plistlib
import re
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from reclaimd.errors import ReclaimdError, UsageError
from reclaimd.host.environment import Environment
from reclaimd.host.programs import failure_of
from reclaimd.service.health import LAUNCHD_LABEL
from reclaimd.state.files import discard

# Longer than the service may need to finish an item and stop.
_PATIENCE_SECONDS = 400
_CHECK_SECONDS = 20
_FOREGROUND = "Or start `reclaimd run` in another way, or have cron call `reclaimd run --once`."


def template(name: str) -> str:
    """Read a template, from inside the package in a wheel, or from the top of a checkout."""
    package = Path(__file__).parents[1]
    packaged = package / "templates" / name
    return (packaged if packaged.exists() else package.parents[1] / name).read_text(encoding="utf-8")


class Systemd:
    NAME = "systemd"
    UNIT = "reclaimd.service"
    WAITS_UNTIL_READY = True

    def __init__(self, env: Environment) -> None:
        self._env = env
        self.file = f"{env.config_home}/systemd/user/{self.UNIT}"

    def render(self, command: Sequence[str], variables: Mapping[str, str], log: str) -> str:
        # systemd expands $ in a command's arguments, but neither in its program nor in Environment=.
        words = [command[0], *(word.replace("$", "$$") for word in command[1:])]
        filled = {
            "COMMAND": " ".join(map(_quoted, words)),
            "VARIABLES": "\nEnvironment=".join(_quoted(f"{name}={value}") for name, value in variables.items()),
        }
        return re.sub("@([A-Z]+)@", lambda mark: filled[mark[1]], template(f"systemd/{self.UNIT}"))

    def check(self) -> None:
        remedy = f"It needs a login session under systemd. {_FOREGROUND}"
        _call(self._env, ["systemctl", "--user", "show-environment"], remedy, _CHECK_SECONDS)

    def start(self) -> None:
        self._call("daemon-reload")
        # By path: the manager may not share this shell's XDG_CONFIG_HOME.
        self._call("enable", "--force", self.file)
        self._call("restart", self.UNIT)

    def remove(self) -> None:
        self._call("stop", self.UNIT)
        self._call("disable", self.UNIT)
        discard(self.file)
        self._call("daemon-reload")

    def _call(self, *arguments: str) -> None:
        _call(self._env, ["systemctl", "--user", *arguments], "See `journalctl --user -u reclaimd`.")


class Launchd:
    NAME = "launchd"
    LABEL = LAUNCHD_LABEL
    WAITS_UNTIL_READY = False  # bootstrap returns before the program has begun.

    def __init__(self, env: Environment) -> None:
        self._env, self._domain = env, f"gui/{env.uid}"
        self._target = f"{self._domain}/{self.LABEL}"
        self.file = f"{env.home}/Library/LaunchAgents/{self.LABEL}.plist"

    def render(self, command: Sequence[str], variables: Mapping[str, str], log: str) -> str:
        agent = plistlib.loads(template("launchd/reclaimd.plist").encode())
        agent |= {"ProgramArguments": list(command), "EnvironmentVariables": dict(variables), "StandardErrorPath": log}
        return plistlib.dumps(agent, sort_keys=False).decode()

    def check(self) -> None:
        remedy = f"It needs you logged in at this Mac's screen, not only over SSH. {_FOREGROUND}"
        _call(self._env, ["launchctl", "print", self._domain], remedy, _CHECK_SECONDS)

    def start(self) -> None:
        self._unload()
        remedy = "Check that reclaimd is allowed under Login Items in System Settings."
        _call(self._env, ["launchctl", "enable", self._target], remedy)
        _call(self._env, ["launchctl", "bootstrap", self._domain, self.file], remedy)

    def remove(self) -> None:
        self._unload()
        discard(self.file)

    def _unload(self) -> None:
        """Unload the agent and wait until it is gone: bootout can return early, and bootstrap would then fail."""
        _call(self._env, ["launchctl", "bootout", self._target], remedy=None)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while _call(self._env, ["launchctl", "print", self._target], remedy=None):
            if time.monotonic() > deadline:
                raise ReclaimdError("launchd did not stop the service.", remedy="Log out and in, and try again.")
            time.sleep(0.2)


def manager_for(env: Environment) -> Systemd | Launchd:
    return Launchd(env) if env.is_macos else Systemd(env)


def check_storable(name: str, value: str) -> None:
    if re.search("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]", value):
        raise UsageError(
            f"{name} has a control character or is not UTF-8, so the service cannot use it. Nothing was changed.",
            remedy="Change it and try again.",
        )


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n"), ("\t", "\\t")):
        word = word.replace(special, escaped)
    return word if re.fullmatch(r"[\w/.:=+-]+", word) else f'"{word}"'


def _call(env: Environment, command: Sequence[str], remedy: str | None, seconds: int = _PATIENCE_SECONDS) -> bool:
    """Run a service manager's command and say whether it succeeded. With a remedy, a failure is an error."""
    program = shutil.which(command[0], path=env.variables.get("PATH", os.defpath))
    if program is None:
        raise ReclaimdError(
            f"{command[0]} was not found, so there is no service manager to use. Nothing was changed.",
            remedy=f"Put it on the PATH. {_FOREGROUND}",
        )
    problem = failure_of([program, *command[1:]], seconds, env.variables)
    if problem and remedy:
        raise ReclaimdError(f"`{shlex.join(command)}` failed: {problem}.", remedy=remedy)
    return problem is None
