"""Sends a notification to the desktop or a URL, within a time limit. Each returns a failure's cause, or None."""

import html
import json
import os
import shutil
import sys

from reclaimd.host.environment import Environment
from reclaimd.host.programs import failure_of

# With a notification daemon installed but no display, notify-send hangs for over a minute.
DESKTOP_SECONDS = 10.0
REMOTE_SECONDS = 30.0

_BUS_NAME = "org.freedesktop.Notifications"
_APPLESCRIPT = ("on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run")


def show_on_desktop(env: Environment, title: str, body: str) -> str | None:
    if not in_desktop_session(env):
        return "there is no desktop session"
    commands = _desktop_commands(env, title, body)
    for name, arguments in commands.items():
        if program := shutil.which(name, path=env.variables.get("PATH", os.defpath)):
            cause = failure_of([program, *arguments], DESKTOP_SECONDS, env.variables)
            return cause and f"{name} failed: {cause}"
    return f"{next(iter(commands))} is not installed"


def send_to_url(env: Environment, url: str, title: str, body: str) -> str | None:
    # -P keeps the script's neighbours from shadowing the standard library.
    command = [sys.executable, "-P", os.path.join(os.path.dirname(__file__), "apprise_child.py")]
    message = json.dumps({"url": url, "title": title, "body": body})
    # Never its stderr, where a traceback could show the URL.
    return failure_of(command, REMOTE_SECONDS, env.variables, stdin=message, complaint=lambda done: done.stdout)


def in_desktop_session(env: Environment) -> bool:
    """Say whether our variables name a desktop session. Asking D-Bus would search for one, or start one."""
    if env.is_macos:
        return "XPC_SERVICE_NAME" in env.variables  # launchd gives it to agents and to applications.
    runtime = env.path_variable("XDG_RUNTIME_DIR")
    return bool(env.variables.get("DBUS_SESSION_BUS_ADDRESS") or (runtime and os.path.exists(f"{runtime}/bus")))


def _desktop_commands(env: Environment, title: str, body: str) -> dict[str, list[str]]:
    """Return each notifier's arguments, the preferred one first. The text is only ever an argument."""
    if env.is_macos:
        return {"osascript": [*(word for line in _APPLESCRIPT for word in ("-e", line)), "--", title, body]}
    markup = html.escape(body, quote=False)
    call = ["call", _BUS_NAME, "/org/freedesktop/Notifications", _BUS_NAME, "Notify", "susssasa{sv}i"]
    return {
        # notify-send expands backslash escapes in the body.
        "notify-send": ["--app-name=reclaimd", "--icon=drive-harddisk", "--", title, markup.replace("\\", "\\\\")],
        "busctl": ["--user", "--", *call, "reclaimd", "0", "drive-harddisk", title, markup, "0", "0", "-1"],
    }
