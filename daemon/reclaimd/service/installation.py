"""`install` and `uninstall`. Each step yields the line that reports it."""

import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from reclaimd.errors import ReclaimdError
from reclaimd.host.environment import Environment
from reclaimd.host.guarded import folder_holding
from reclaimd.service.managers import check_storable, manager_for, template
from reclaimd.sources import NAMES, source_named
from reclaimd.state.context import Context
from reclaimd.state.files import write_atomically
from reclaimd.state.ownership import check_home
from reclaimd.text import shorten_home

START_SECONDS = 30.0
_PLACES = ("TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GIT_CONFIG_GLOBAL")


def preview(context: Context) -> Iterator[str]:
    for path, text in _files(context).items():
        yield f"==> {shorten_home(path, context.env.home)} <=="
        yield text


def install(context: Context) -> Iterator[str]:
    env, manager, files = context.env, manager_for(context.env), _files(context)
    manager.check()
    if not os.path.exists(manager.file) and context.state.service_is_running():
        raise ReclaimdError(
            "`reclaimd run` is already running, so the service could not start. Nothing was changed.",
            remedy="Stop it and try again.",
        )
    context.state.prepare()  # launchd does not make the log's directory.
    for path, text in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, text)
        yield f"Wrote {shorten_home(path, env.home)}"
    if recorded := _recorded_variables(env):
        yield f"Recorded {', '.join(recorded)}"
    yield from _guarded_warnings(context)
    manager.start()
    if not manager.WAITS_UNTIL_READY:
        _wait_until_running(context)
    yield "The service is started, and starts at every login."
    yield "It deletes only what you approve."
    yield "Next: reclaimd status"


def uninstall(env: Environment) -> Iterator[str]:
    check_home(env)
    manager = manager_for(env)
    if not os.path.lexists(manager.file):
        yield f"The service is not installed: there is no {shorten_home(manager.file, env.home)}"
        return
    manager.remove()
    yield f"Stopped the service and removed {shorten_home(manager.file, env.home)}"
    yield "Your settings, history, pins and archives stay."


def _wait_until_running(context: Context) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not context.state.service_is_running():
        if time.monotonic() > deadline:
            raise ReclaimdError(
                f"the service is installed, but had not started after {START_SECONDS:g} seconds.",
                remedy=f"Answer any prompt on the screen, and see {shorten_home(context.log_file, context.env.home)}.",
            )
        time.sleep(0.1)


def _guarded_warnings(context: Context) -> Iterator[str]:
    """Warn of the service's own files in a folder that macOS guards. It cannot stay out of those."""
    own = {
        "Python": (sys.executable, sys.prefix),
        "reclaimd": (__file__,),
        "the settings file": (context.config_file,),
        "the state directory": (context.state.directory,),
        "the directory of pins and archives": (context.data_directory,),
    }
    for name, paths in own.items():
        places = (*paths, *map(os.path.realpath, paths))
        if folder := next(filter(None, (folder_holding(each, context.env.guarded_folders) for each in places)), None):
            yield (
                f"Warning: {name} lies in {shorten_home(folder, context.env.home)}, where macOS can block the service "
                "with a privacy prompt. Move it elsewhere, and run `reclaimd install` again."
            )


def _files(context: Context) -> dict[str, str]:
    # -P: a service starts in the home, where a stray calendar.py would shadow the standard library.
    command = [sys.executable, "-P", "-m", "reclaimd", "run", *(["--config", context.config] if context.config else [])]
    variables = _recorded_variables(context.env) | _search_paths(context.env)
    for name, value in {"the command": " ".join(command), "state_dir": context.state.directory, **variables}.items():
        check_storable(name, value)
    manager = manager_for(context.env)
    files = {manager.file: manager.render(command, variables, context.log_file)}
    if not os.path.lexists(context.config_file):
        files[context.config_file] = template("config/config.toml")
    return files


def _recorded_variables(env: Environment) -> dict[str, str]:
    """Pick the variables that move a store or a setting, since a service inherits nothing from the shell."""
    names = {*_PLACES, *(variable for name in NAMES for variable in source_named(name).agent.variables)}
    return {
        name: value
        for name, value in sorted(env.variables.items())
        if value and (name in names or name.startswith("RECLAIMD_"))
    }


def _search_paths(env: Environment) -> dict[str, str]:
    """Return PATH, for git and the notifier, and PYTHONPATH if reclaimd runs from a checkout."""
    programs = dict.fromkeys(path for path in env.variables.get("PATH", os.defpath).split(":") if path.startswith("/"))
    library = Path(__file__).absolute().parents[2]
    installed = library.name in ("site-packages", "dist-packages")
    return {"PATH": ":".join(programs)} | ({} if installed else {"PYTHONPATH": str(library)})
