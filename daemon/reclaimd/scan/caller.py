"""Where a command was run from: its directory, its repository, its agent and that agent's sandbox."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reclaimd.host.environment import Environment
from reclaimd.host.gitfiles import place_in_repository
from reclaimd.host.mounts import read_mounts
from reclaimd.host.processes import ProcessTable
from reclaimd.model import Caller
from reclaimd.sources import NAMES, source_named


def current_caller(env: Environment, repo: str | None = None) -> Caller:
    variables = (variable for name in NAMES for variable in source_named(name).agent.session_variables)
    return Caller(
        directory=env.directory,
        repositories=_with_main_checkouts(repo, enclosing_repository(env.directory)),
        sessions=tuple(filter(None, map(env.variables.get, variables))),
    )


def approving_caller(env: Environment, caller: Caller) -> Caller:
    """Return the caller, with the repositories in which its harness runs, since an agent's shell may have left them."""
    if (harness := calling_harness(env)) is None:
        return caller
    running = env.processes().programs(*source_named(harness).agent.programs)
    repositories = (enclosing_repository(process.directory) for process in running)
    return replace(caller, repositories=_with_main_checkouts(*caller.repositories, *repositories))


def _with_main_checkouts(*checkouts: str | None) -> tuple[str, ...]:
    tops, mounts = list(filter(None, checkouts)), read_mounts()
    return tuple(dict.fromkeys([*tops, *filter(None, (place_in_repository(top, mounts) for top in tops))]))


def enclosing_repository(directory: str | None) -> str | None:
    while directory and not os.path.lexists(f"{directory}/.git"):
        directory = directory.rpartition("/")[0]
    return directory or None


def calling_harness(env: Environment) -> str | None:
    """Name the harness that runs this command. A fork sets its original's variables too, so the one with most wins."""
    harness = max(NAMES, key=lambda name: len(_signs(name, env)))
    return harness if _signs(harness, env) else None


def _signs(harness: str, env: Environment) -> list[str]:
    """List the harness's variables that are set."""
    agent = source_named(harness).agent
    return [name for name in (*agent.markers, *agent.session_variables) if env.variables.get(name)]


def visible_processes(env: Environment) -> ProcessTable:
    """Take a snapshot of the processes. In a harness's sandbox it is blind, since every other session looks idle."""
    table, harness = env.processes(), calling_harness(env)
    if harness and _is_sandboxed(harness, env):
        return replace(table, blind=f"{source_named(harness).label}'s sandbox hides other programs from reclaimd")
    return table


def _is_sandboxed(harness: str, env: Environment) -> bool:
    """Say whether the harness announces a sandbox or, on Linux, process 1 is a sandbox's rather than a machine's.

    A container in which the harness itself runs is no sandbox: the other sessions are in it too.
    """
    agent = source_named(harness).agent
    if any(map(env.variables.get, agent.sandbox_variables)):
        return True
    knows_one_user = _of_first_process("uid_map", env).split()[2:] == ["1"]
    inherited = {entry.partition("=")[0] for entry in _of_first_process("environ", env).split("\0")}
    return knows_one_user or not inherited.isdisjoint(agent.markers)


def _of_first_process(name: str, env: Environment) -> str:
    with suppress(OSError):
        if path := env.system_path(f"/proc/1/{name}"):
            return os.fsdecode(Path(path).read_bytes())
    return ""
