"""What an MCP server's configuration, a crontab or a service names stays, whatever item it lies in."""

import json
from dataclasses import replace

import pytest

from reclaimd.reclaim.inbox import work_inbox
from reclaimd.scan.context import load_context
from support.build_output import advice_of, node_modules
from support.cargo import crate, target
from support.system import mode
from support.worktrees import Repos, register


def crontab(world, script):
    world.write(world.system / "usr/bin/crontab", f"#!/bin/sh\n{script}\n").chmod(0o755)


def servers(*words):
    return json.dumps({"mcpServers": {"a": {"args": list(map(str, words))}}})


NAMERS = {
    "MCP": lambda world, path: world.write(".cursor/mcp.json", servers(path)),
    "cron": lambda world, path: crontab(world, f"""echo '@daily "{path}" --all >/dev/null'"""),
    "cd": lambda world, path: crontab(
        world, f"""echo '@daily cd "{path.parents[2]}" && ./{"/".join(path.parts[-3:])}'"""
    ),
    "service": lambda world, path: world.write(".config/systemd/user/a.service", f'ExecStart=-"{path}" serve'),
}


def hook(path):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": f"{path} --quiet"}]}]}})


AGENT_SETTINGS = {
    "server in UTF-16": (".cursor/mcp.json", lambda path: servers(path).encode("utf-16")),
    "hook": (".claude/settings.json", hook),
    "another project's hook": ("src/other/.claude/settings.local.json", hook),
    "status line": (".claude/settings.json", lambda path: json.dumps({"statusLine": {"command": str(path)}})),
    "key helper": (".claude/settings.json", lambda path: json.dumps({"apiKeyHelper": str(path)})),
    "plugin": (".config/opencode/opencode.json", lambda path: json.dumps({"plugin": [f"file://{path}"]})),
    "plugin of OpenCode 2": (".config/opencode/opencode.json", lambda path: json.dumps({"plugins": [str(path)]})),
    "profile": (".codex/work.config.toml", lambda path: f'[mcp_servers.a]\ncommand = "{path}"'),
    "subagent's server": (
        ".claude/agents/db.md",
        lambda path: f"---\nmcpServers:\n  - db:\n      command: {path}\n---\nSee {str(path).replace('/a/', '/b/')}",
    ),
    "tool finder": (".gemini/settings.json", lambda path: json.dumps({"tools": {"discoveryCommand": str(path)}})),
    "login item": (".config/autostart/a.desktop", lambda path: f"[Desktop Entry]\nExec={path} --tray"),
    "notifier": (".codex/config.toml", lambda path: f'notify = ["{path}"]'),
    "linked extension": (
        ".gemini/extensions/a/.gemini-extension-install.json",
        lambda path: json.dumps({"source": str(path.parents[2]), "type": "link"}),
    ),
    "extension of Pi": (".pi/agent/settings.json", lambda path: json.dumps({"extensions": [str(path)]})),
    "package of Pi": (".pi/agent/settings.json", lambda _path: json.dumps({"packages": ["../../src/a"]})),
    "a project's package of Pi": ("src/other/.pi/settings.json", lambda _path: json.dumps({"packages": ["../../a"]})),
    "local marketplace": (
        ".claude/plugins/known_marketplaces.json",
        lambda path: json.dumps({"mine": {"source": {"source": "directory", "path": str(path.parents[2])}}}),
    ),
    "another project's git hook": ("src/other/.git/hooks/post-checkout", lambda path: f"INSTALL_PYTHON={path}"),
    "server of one project": (
        ".claude.json",
        lambda path: json.dumps({"projects": {str(path.parents[2]): json.loads(servers("./target/debug/my-app"))}}),
    ),
}


@pytest.mark.parametrize("setting", AGENT_SETTINGS)
def test_a_program_that_an_agent_is_set_up_to_run_stays(world, claude, setting):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    claude.session(project="src/other")
    file, content = AGENT_SETTINGS[setting]
    world.write(file, content(named))

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(
    "job",
    [
        "TOP=$HOME\nSRC=${TOP}/src\n@daily $SRC/ann/target/debug/my-app",
        "@daily ~/src/$USER/target/debug/my-app",
        "@daily ~ann/src/ann/target/debug/my-app",
        "@daily cd ~/src && cd ann && target/debug/my-app",
        "ExecStart=%h/src/%u/target/debug/my-app",
        "ExecStart=%h/src/%i/target/debug/my-app",
    ],
)
def test_a_path_counts_however_a_job_spells_it(world, claude, job):
    named, control = (programs(world, claude, name)[0] for name in ("ann", "b"))
    world.variables["USER"] = "ann"
    if "@daily" in job:
        crontab(world, f"cat <<'END'\n{job}\nEND")
    else:
        unit = world.write(".config/systemd/user/job@.service", job)
        (wants := unit.parent / "default.target.wants").mkdir()
        (wants / f"job@{'ann' if '%i' in job else 'x'}.service").symlink_to(unit)

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


def test_a_named_script_keeps_the_target_of_a_crate_below_the_top_of_its_checkout(world):
    targets = []
    for name in ("named", "control"):
        register(world, main := Repos(world, name).main)
        targets.append(target(world, crate(world, main / "backend")))
    NAMERS["service"](world, world.write("src/named/nightly.sh"))

    world.reclaim()

    assert [each.exists() for each in targets] == [True, False]


@pytest.mark.parametrize(
    "folder", [".claude/skills", ".agents/skills", ".config/opencode/skill", "src/shop/.claude/agents"]
)
def test_a_linked_skill_keeps_the_clone_that_it_lies_in(world, folder):
    repos = Repos(world)
    register(world, repos.main)
    repos.commit(repos.main, "skill/SKILL.md")
    repos.git(repos.main, "push")
    used, control = repos.clone("used"), repos.clone("control")
    (skills := world.home / folder).mkdir(parents=True)
    (skills / "mine").symlink_to(used / "skill")

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def programs(world, claude, name):
    """Return a program in a Cargo target, one in a scratchpad and one in a clone."""
    repos = Repos(world, name)
    register(world, repos.main)
    return [
        target(world, crate(world, repos.main)) / "debug/my-app",
        world.write(claude.session(scratchpad=True).scratchpad / "scratchpad/run.sh"),
        repos.clone("copy") / "src/app.py",
    ]


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("namer", NAMERS)
def test_a_program_that_is_named_after_the_plan_stays(world, claude, namer, place):
    named, controls = programs(world, claude, "my app")[place], programs(world, claude, "my app 2")
    scan = world.scan()
    NAMERS[namer](world, named)

    world.apply(scan)

    assert [each.exists() for each in (named, *controls)] == [True, False, False, False]


@pytest.mark.parametrize("locked", ["systemd/user/0.service", "opencode"])
def test_a_configuration_that_cannot_be_read_hides_no_other(world, claude, locked):
    named, control = programs(world, claude, "my app")[1], programs(world, claude, "my app 2")[1]
    NAMERS["service"](world, named)
    world.write(".config/systemd/user/0.service")
    world.write(".config/opencode/opencode.json")

    with mode(world.home / ".config" / locked, 0):
        world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


def test_a_named_worktree_keeps_its_packages_but_its_own_configuration_does_not(world):
    repos = Repos(world)
    world.write(repos.main / "package.json", "{}")
    world.write(repos.main / ".mcp.json", servers("./src/app.py"))
    repos.commit(repos.main, "package-lock.json")
    repos.git(repos.main, "push")
    served, control = repos.worktree("served"), repos.worktree("control")
    modules = [node_modules(world, each) for each in (served, control)]
    world.configure(f"projects = {json.dumps([str(repos.main), str(control)])}")
    NAMERS["service"](world, served / "src/app.py")

    assert set(advice_of(world)) == {str(control)}
    world.reclaim()

    assert [each.exists() for each in modules] == [True, False]


def test_the_service_uses_what_a_command_last_read_from_the_crontab(world, claude):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    scan = world.scan()
    NAMERS["cron"](world, named)
    world.scan()
    crontab(world, "echo Permission denied >&2; exit 1")
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    list(work_inbox(load_context(replace(world.env, is_service=True))))

    assert (named.exists(), control.exists()) == (True, False)


def test_an_apply_reads_the_projects_of_a_harness_that_is_not_in_its_plan(world, claude, codex):
    named, control = (world.write(claude.session(scratchpad=True).scratchpad / "scratchpad/run.sh") for _ in range(2))
    (project := world.home / "src/bot").mkdir()
    codex.thread(project="src/bot")
    scan = world.scan("--kind", "scratchpad")
    world.write(project / ".mcp.json", servers(named))

    world.apply(scan)

    assert (named.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("start", ["$CLAUDE_PROJECT_DIR", '"$CLAUDE_PROJECT_DIR"', "${CLAUDE_PROJECT_DIR}", "."])
def test_a_projects_own_hook_keeps_the_program_that_it_runs(world, claude, start):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    world.write(named.parents[2] / ".claude/settings.local.json", hook(f"{start}/target/debug/my-app"))
    world.write(control.parents[2] / ".claude/settings.local.json", hook(f"{start}/Cargo.toml"))

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


def test_an_idle_worktrees_own_hook_does_not_keep_its_packages(world):
    repos = Repos(world)
    world.write(repos.main / "package.json", "{}")
    world.write(repos.main / ".claude/settings.json", hook("./node_modules/left-pad/index.js"))
    repos.commit(repos.main, "package-lock.json")
    modules = node_modules(world, worktree := repos.worktree("idle"))
    world.configure(f"projects = {json.dumps([str(repos.main), str(worktree)])}")

    world.reclaim()

    assert not modules.exists()


def test_half_of_a_character_in_a_command_hides_nothing(world, claude):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    world.write(".claude.json", json.dumps({"projects": {"/\ud83d": json.loads(hook(f"/\ud83d ./\ud83d {named}"))}}))

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


def test_a_hook_of_a_bare_repository_keeps_what_it_runs(world, claude):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    repos, bare = Repos(world, "tools"), world.home / "src/site/.bare"
    repos.git(world.home, "clone", "--bare", repos.main, bare)
    repos.git(bare, "worktree", "add", bare.parent / "task")
    claude.session(project=bare.parent / "task")
    world.write(bare / "hooks/pre-commit", f"INSTALL_PYTHON={named}")

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("config", [".gitconfig", ".config/git/config", "src/other/.git/config"])
@pytest.mark.parametrize("typed", ["~/my hooks # Shared.", '"{home}/my hooks"'])
def test_a_hook_in_a_shared_folder_keeps_what_it_runs(world, claude, config, typed):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    claude.session(project="src/other")
    world.write(config, f"[core]\n\thooksPath = {typed.format(home=world.home)}\n")
    world.write("my hooks/pre-commit", f"exec {named}")

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("section", ["include", 'includeIf "gitdir:~/work/"'])
def test_a_folder_of_hooks_may_be_set_in_an_included_file(world, claude, section):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    world.write(".gitconfig", f"[{section}]\n\tpath = dotfiles/work\n")
    world.write("dotfiles/work", '[includeIf "onbranch:x"]\n\tpath = work\n[core]\n\thooksPath = ~/hooks\n')
    world.write("hooks/pre-commit", f"exec {named}")

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


def test_a_hook_in_a_projects_own_folder_keeps_what_it_runs_elsewhere(world, claude):
    named, repos = programs(world, claude, "a")[0], Repos(world)
    world.write(repos.main / "package.json", "{}")
    repos.commit(repos.main, "package-lock.json")
    register(world, repos.main)
    modules = node_modules(world, repos.main)
    repos.git(repos.main, "config", "core.hooksPath", "scripts/hooks")
    world.write(".gitconfig", "[core]\nhooksPath = /dev/null\n")
    world.write(repos.main / "scripts/hooks/pre-commit", f"{named} && ./node_modules/left-pad/index.js")

    world.reclaim("--idle-projects")

    assert (named.exists(), modules.exists()) == (True, False)


@pytest.mark.parametrize(
    "top", ['"$(git rev-parse --show-toplevel)"', "$GEMINI_PROJECT_DIR", "${ROOT:-.}", '$(dirname "$0")/../..', "`pwd`"]
)
def test_a_hook_may_start_its_path_with_a_variable_or_a_command(world, claude, top):
    named, control = (programs(world, claude, name)[0] for name in ("a", "b"))
    claude.resume(claude.session(project="src/a"))
    world.write("src/a/.git/hooks/pre-commit", f"{top}/target/debug/my-app")
    world.write("src/b/.git/hooks/pre-commit", f"{top}/src/app.py")

    world.reclaim()

    assert (named.exists(), control.exists()) == (True, False)


def test_a_compiled_hook_is_not_searched_for_paths(world, claude):
    in_script, in_program = (programs(world, claude, name)[1] for name in ("a", "b"))
    world.write("src/a/.husky/pre-commit", f"sh {in_script}")
    world.write("src/a/.git/hooks/pre-push", f"\x7fELF\0\0\n{in_program}\n")

    world.reclaim()

    assert (in_script.exists(), in_program.exists()) == (True, False)


@pytest.mark.parametrize("namer", ["unit", "crontab", "crontab that the service cannot read"])
def test_a_session_that_a_timer_resumes_by_its_id_stays(world, claude, namer):
    resumed, control = (claude.session(scratchpad=True) for _ in range(2))
    scan, command = world.scan(), f"claude -p report --resume={resumed.id}"
    if namer == "unit":
        world.write(".config/systemd/user/report.service", f"ExecStart={command}")
    else:
        crontab(world, f"echo '@yearly {command}'")
    if "service" in namer:
        world.scan()
        assert resumed.id not in (world.inbox.parent / "crontab-paths.json").read_text()
        crontab(world, "echo Permission denied >&2; exit 1")
    world.write(world.inbox / "plan.toml", world.ballot(scan))

    list(work_inbox(load_context(replace(world.env, is_service=True))))

    assert [(each.transcript.exists(), each.scratchpad.exists()) for each in (resumed, control)] == [
        (True, True),
        (False, False),
    ]
