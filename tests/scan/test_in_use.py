"""In use means more than an open file: a command line, one of the user's commands, or a session that worked there."""

import json
import os
import subprocess

import pytest

from support import cargo, versions
from support.build_output import advice_of, node_modules
from support.system import mounted
from support.worktrees import Repos, cleanup, register


@pytest.fixture
def repos(world):
    repos = Repos(world)
    world.write(repos.main / "package.json", "{}")
    repos.commit(repos.main, "package-lock.json", "{}")
    repos.git(repos.main, "push")
    register(world, repos.main)
    return repos


def two_of_a_sort(world, claude, repos, sort):
    """Returns a file in each of two items."""
    if sort == "version":
        return [versions.copilot(world, name) / "app.js" for name in ("1.0.1", "1.0.2", "1.0.3")][:2]

    def make(name):
        if sort == "scratchpad":
            return claude.session(scratchpad=True).scratchpad / "scratchpad/notes.txt"
        if sort == "install":
            return node_modules(world, repos.worktree(name)) / "left-pad/index.js"
        if sort == "clone":
            return repos.clone(name) / "src/app.py"
        register(world, project := cargo.crate(world, world.home / name))
        return cargo.target(world, project) / "debug/my-app"

    return make("my work"), make("control")


SORTS = ("scratchpad", "install", "clone", "target", "version")


@pytest.mark.parametrize("sort", SORTS)
@pytest.mark.parametrize("use", ["command line", "link"])
def test_a_use_that_begins_after_the_plan_keeps_any_item(world, claude, repos, sort, use):
    used, control = two_of_a_sort(world, claude, repos, sort)
    scan = world.scan()
    if use == "link":
        (world.home / ".local/bin").mkdir(parents=True, exist_ok=True)
        (world.home / ".local/bin/tool").symlink_to(used)
    else:
        world.spawn("node", str(used))

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(
    "words",
    [
        ["--require={path}"],
        ["node {path} --port 80"],
        ["-cp", "/opt/a.jar:{path}"],
        ["file://{path}"],
        ["{relative}"],
        ["{linked}"],
    ],
)
def test_a_path_is_found_however_a_command_line_spells_it(world, claude, repos, words):
    used, control = two_of_a_sort(world, claude, repos, "target")
    (world.base / "shortcut").symlink_to(used.parent)
    forms = {"path": used, "relative": f"../{used.relative_to(world.base)}", "linked": world.base / "shortcut/my-app"}
    world.spawn("node", *(word.format(**forms) for word in words), directory=world.tmp)

    scan = world.scan()
    world.apply(scan)

    assert "names it on its command line" in scan.item(path=str(used.parents[1]))["reason"]
    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("name", ["VIRTUAL_ENV", "CONDA_PREFIX", "PATH", "PYTHONPATH", "NODE_PATH"])
def test_a_variable_that_tells_a_program_where_its_code_is_keeps_an_item(world, claude, repos, name):
    used, control = two_of_a_sort(world, claude, repos, "install")
    scan = world.scan()
    variables = {name: f"/usr/bin:{used.parent}", "OLDPWD": str(control.parent)}

    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, cwd="/", env=variables):
        world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


def test_the_shell_that_runs_reclaimd_counts_with_its_present_variables(world, claude, repos, monkeypatch):
    active, deactivated = two_of_a_sort(world, claude, repos, "install")
    variables = {"VIRTUAL_ENV": str(deactivated.parent)}

    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, cwd="/", env=variables) as shell:
        monkeypatch.setattr(os, "getppid", lambda: shell.pid)
        monkeypatch.setenv("VIRTUAL_ENV", str(active.parent))
        world.reclaim()

    assert (active.exists(), deactivated.exists()) == (True, False)


@pytest.mark.parametrize(
    "way", ["itself", "a link", "an sbin link", "a wrapper", "a server", "its folder", "a process"]
)
def test_the_source_of_a_command_that_is_installed_as_editable_is_kept(world, repos, way):
    used, control = repos.clone("my work"), repos.clone("control")
    prefix = ".local" if way == "itself" else "tools/a/.venv"
    scan = world.scan()
    for clone in (used, control):
        origin = json.dumps({"url": clone.as_uri(), "dir_info": {"editable": clone == used}})
        world.write(f"{prefix}/lib/python3.11/site-packages/{clone.name}-1.dist-info/direct_url.json", origin)
    script = world.write(f"{prefix}/{'sbin' if 'sbin' in way else 'bin'}/tool")
    (world.home / ".local/bin").mkdir(exist_ok=True)
    if way.endswith("link"):
        (world.home / ".local/bin/tool").symlink_to(script)
    elif way == "a wrapper":
        world.write(".local/bin/tool", f'#!/bin/sh\nexec {script} "$@"')
    elif way == "a process":
        world.own(subprocess.Popen(["cat", "-", script], stdin=subprocess.PIPE, cwd="/"))
    elif way != "itself":
        named = script if way == "a server" else script.parents[2]
        world.write(".cursor/mcp.json", json.dumps({"mcpServers": {"a": {"args": [str(named)]}}}))

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


def test_a_path_that_is_given_to_reclaimd_is_not_in_use(world, repos):
    clone = repos.clone("clone")
    world.spawn("timeout", "60", "/opt/bin/reclaimd", "scan", "--project", str(clone))

    world.reclaim()

    assert not clone.exists()


@pytest.mark.parametrize("linked_home", [False, True])
def test_each_step_of_a_chain_of_links_from_a_folder_on_the_path_counts(world, claude, repos, linked_home):
    used, control = two_of_a_sort(world, claude, repos, "scratchpad")
    (step := used.with_name("python")).symlink_to("/bin/sh")
    (folder := world.home / "tools").mkdir()
    (world.home / "current").symlink_to(step)
    (folder / "py").symlink_to("../current")
    if linked_home:
        (home := world.base / "linked").symlink_to(world.home)
        world.variables["HOME"], folder = str(home), home / "tools"
    world.variables["PATH"] += f":{folder}"

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("sort", ["install", "clone"])
@pytest.mark.parametrize("when", ["before the plan", "after the plan"])
def test_a_checkout_is_as_young_as_its_newest_session(world, claude, repos, sort, when):
    used, control = two_of_a_sort(world, claude, repos, sort)
    session = claude.session(project=repos.root / "my work/src")
    scan = world.scan("--harness", "worktrees")
    claude.resume(session)

    world.apply(scan if when == "after the plan" else world.scan("--harness", "worktrees"))

    assert (used.exists(), control.exists()) == (True, False)


def test_a_worktree_with_a_session_of_today_gets_no_remove_line(world, claude, repos):
    used, idle = repos.worktree("used"), repos.worktree("idle")
    claude.resume(claude.session(project=used))

    scan = world.scan()

    assert [bool(scan.item(path=str(each))["note"]) for each in (used, idle)] == [False, True]


def test_what_holds_a_clone_is_as_young_as_the_clones_newest_session(world, claude, repos):
    clones = [repos.clone(claude.session(scratchpad=True).scratchpad / "clone") for _ in range(2)]
    clones += [cargo.crate(world, repos.clone(name)) for name in ("used", "idle")]
    targets = [cargo.target(world, clone) for clone in clones[2:]]
    for clone in clones[::2]:
        claude.resume(claude.session(project=clone))

    world.reclaim()

    assert [path.exists() for path in (*clones[:2], *targets)] == [True, False, True, False]


def test_a_folder_of_commands_that_leads_into_an_item_keeps_it(world, claude, repos):
    used, control = two_of_a_sort(world, claude, repos, "target")
    (world.home / "bin").symlink_to(used.parent)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def start_in_container(world, source, point, then):
    """Start a shell that has a mount namespace of its own. The paths come on stdin, so no command line names them."""
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    script = 'read source; read point; read then; mount --bind "$source" "$point" && cd "$then" && echo ok && read end'
    shell = subprocess.Popen([*unshare, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    world.own(shell).stdin.write(f"{source}\n{point}\n{then}\n")
    shell.stdin.flush()
    assert shell.stdout.readline() == "ok\n"


@pytest.mark.linux_only
@pytest.mark.parametrize("way", ["mounted", "mounted at its own path", "entered below a mount"])
def test_what_a_container_uses_is_kept(world, claude, way):
    used, control = (claude.session(scratchpad=True).scratchpad / "scratchpad" for _ in range(2))
    (point := world.base / "my workspace").mkdir()
    scan = world.scan()
    if way == "entered below a mount":
        start_in_container(world, world.tmp, point, point / used.relative_to(world.tmp))
    else:
        start_in_container(world, used, point if way == "mounted" else used, "/")

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.linux_only
@pytest.mark.parametrize("use", ["working directory", "command line"])
def test_what_a_program_uses_through_a_bind_mount_is_kept(world, claude, use):
    used, control = (claude.session(scratchpad=True).scratchpad / "scratchpad" for _ in range(2))
    (point := world.base / "elsewhere").mkdir()

    with mounted(point, "--bind", world.tmp):
        there = point / used.relative_to(world.tmp)
        arguments, directory = (["-", there / "notes.txt"], "/") if use == "command line" else ([], there)
        world.own(subprocess.Popen(["cat", *arguments], stdin=subprocess.PIPE, cwd=directory))
        world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(
    "line", ['exec "{}" "$@"', 'exec "$HOME/{home}"', "# cmd-shim-target={}", 'sh -c "/bin/python3 {}"', "python3 {}"]
)
def test_what_a_script_among_the_users_commands_names_is_kept(world, repos, line):
    used, control = (repos.clone(name) / "src/app.py" for name in ("used", "control"))
    scan = world.scan()
    first = "" if line.startswith("python3") else "#!/bin/sh\n"
    world.write(".local/bin/tool", first + line.format(used, home=used.relative_to(world.home))).chmod(0o755)
    world.write(".local/bin/notes", f"No script: {control}")
    world.write(".local/bin/other", f"#!/bin/sh\n# Copied from {control}\n")

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(
    "spelling",
    [
        "~/my\\ work/{} \\",
        "A=~/my\\ work/{}; $A # don't",
        '~/"my work"/{}',
        '"$HOME/my work"/{}',
        'A="$(pwd)"/x ~/my\\ work/{} "$@"',
        "PATH",
    ],
)
def test_a_command_may_spell_its_path_as_a_shell_allows(world, repos, spelling):
    used, control = (repos.clone(world.home / "my work" / name) for name in ("used", "control"))
    world.configure('[harnesses.worktrees]\nroots = ["~/my work"]')
    if spelling == "PATH":
        world.variables["PATH"] += ":~/my work/used/src"
    else:
        world.write(".local/bin/tool", f"#!/bin/sh\nexec {spelling.format('used/src/app.py')}\n")

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("script", ["#!{}\n", '#!/bin/sh\nexec {} -m bot "$@"\n'])
def test_a_script_keeps_the_environment_whose_python_it_runs(world, claude, repos, script, is_linked):
    used, control = (each.with_name("python") for each in two_of_a_sort(world, claude, repos, "scratchpad"))
    used.symlink_to("/bin/sh"), control.symlink_to("/bin/sh")
    command = world.write("bin/bot", script.format(used))
    if is_linked:
        command.symlink_to(command.rename(world.write("dotfiles/bot")))

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("sort", ["clone", "scratchpad"])
@pytest.mark.parametrize(
    "way", ["node_modules/lib", "web/node_modules/@ours/lib", ".venv", "env", "api/.venv", "api/venv"]
)
def test_what_a_project_has_installed_by_link_is_kept(world, claude, repos, way, sort):
    used, control = (each.parent.parent for each in two_of_a_sort(world, claude, repos, sort))
    scan = world.scan()
    if way.endswith("env"):
        world.write(repos.main / way / "pyvenv.cfg")
        origin = json.dumps({"url": used.as_uri(), "dir_info": {"editable": True}})
        world.write(repos.main / way / "lib/python3.11/site-packages/lib-1.dist-info/direct_url.json", origin)
    else:
        (repos.main / way).parent.mkdir(parents=True)
        (repos.main / way).symlink_to(used)

    world.apply(scan)

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("selection", [(), ("--kind", "scratchpad")])
@pytest.mark.parametrize("state", ["recent", "pinned", "a pinned one's subagent"])
def test_a_scratchpad_stays_for_another_session_that_ran_in_it(world, claude, codex, repos, state, selection):
    used, control = (each.parent for each in two_of_a_sort(world, claude, repos, "scratchpad"))
    parent = codex.thread() if "subagent" in state else None
    thread = codex.thread(project=used, parent=parent)
    codex.thread(project=control)
    if state == "recent":
        world.set_age(thread.rollout, days=1)
    else:
        world.run("keep", (parent or thread).id)

    world.apply(world.scan(*selection))

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(("sort", "state"), [("scratchpad", "pinned"), ("scratchpad", "recent"), ("clone", "recent")])
def test_an_apply_searches_all_of_a_long_thread_for_where_it_ran(world, claude, codex, repos, sort, state):
    used, control = (each.parent for each in two_of_a_sort(world, claude, repos, sort))
    thread, visit = codex.thread(), {"type": "turn_context", "payload": {"cwd": str(used)}}
    earlier = map(json.loads, thread.rollout.read_text().splitlines())
    world.write_lines(thread.rollout, *earlier, visit, {"text": "x" * 9 * 2**20})
    if state == "recent":
        world.set_age(thread.rollout, days=1)
    else:
        world.run("keep", thread.id)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("sort", ["clone", "scratchpad", "install", "target"])
@pytest.mark.parametrize("known_by", ["a deleted session", "a pin"])
def test_a_project_without_sessions_still_keeps_what_it_links_to(world, claude, repos, sort, known_by):
    project = world.write("src/tools/README.md").parent
    if known_by == "a pin":
        world.run("keep", str(project))
    else:
        session = claude.session(project=project)
        world.reclaim()
        assert not session.transcript.exists()
    used, control = two_of_a_sort(world, claude, repos, sort)
    (project / "tool.py").symlink_to(used)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("linked", ["the crate", "a temporary target"])
def test_a_target_stays_for_another_projects_link_but_not_for_its_own(world, claude, repos, linked):
    used, control = two_of_a_sort(world, claude, repos, "target")
    (control.parents[2] / "app").symlink_to(control)
    if linked == "a temporary target":
        used = used.parents[1].rename(world.tmp / "build") / "debug/my-app"
    (repos.main / "engine").symlink_to(used.parents[2] if linked == "the crate" else used)
    (repos.main / "tmp").symlink_to(world.tmp)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def test_no_removal_is_advised_for_a_worktree_that_a_pinned_project_links_to(world, repos):
    used, control = repos.worktree("used"), repos.worktree("control")
    world.run("keep", project := world.write("src/tools/README.md").parent)
    (project / "lib").symlink_to(used)

    assert set(advice_of(world)) == {str(control)}


def test_the_list_gives_no_removal_line_for_a_pinned_worktree(world, repos):
    pinned, control = repos.worktree("pinned"), repos.worktree("control")
    world.run("keep", pinned)

    notes = {item["path"]: item["note"] for item in world.run("list", "--kind", "worktree", "--json").json["items"]}

    assert ["worktree remove" in notes[str(each)] for each in (pinned, control)] == [False, True]


def test_a_main_checkout_keeps_what_it_links_to_though_sessions_ran_only_in_its_worktrees(world, claude):
    repos = Repos(world, "tools")
    claude.session(project=repos.worktree(world.home / ".codex/worktrees/a1/tools"))
    used, control = two_of_a_sort(world, claude, repos, "scratchpad")
    (repos.main / "data.csv").symlink_to(used)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("way", ["an older pip", "a quoted home", "a default value"])
def test_a_clone_stays_however_its_user_records_its_path(world, claude, repos, way):
    used, control = (repos.clone(name) / "src" for name in ("used", "control"))
    if way == "an older pip":
        world.write(repos.main / ".venv/lib/python3.11/site-packages/easy-install.pth", f"import sys\n{used}\n")
    elif way == "a default value":
        world.write(
            ".local/bin/tool", f'#!/bin/sh\nDIR="${{BOT:-/home/$USER/{used.parent.relative_to(world.home)}}}"\n'
        )
    else:
        world.write(".local/bin/tool", f'#!/bin/sh\nexec node "$HOME"/{used.relative_to(world.home)}/app.py\n')

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(
    "link",
    [
        *("opt/homebrew/bin/tool", "usr/local/bin/tool", "opt/node/lib/node_modules/@my/tool"),
        "../home/.nvm/versions/node/v22.1.0/lib/node_modules/tool",
    ],
)
def test_a_command_or_package_that_is_linked_in_another_prefix_keeps_its_item(world, claude, repos, link):
    used, control = two_of_a_sort(world, claude, repos, "clone")
    world.variables["PATH"] += f":{world.system}/opt/node/bin"
    (world.system / link).parent.mkdir(parents=True)
    (world.system / link).symlink_to(used)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def test_a_project_is_remembered_while_its_disk_is_unplugged(world, claude, repos):
    project = world.write((disk := world.base / "mnt/disk") / "tools/README.md").parent
    register(world, project)
    world.scan()
    del world.variables["RECLAIMD_PROJECTS"]
    disk.rename(world.base / "drawer")
    world.scan()
    (world.base / "drawer").rename(disk)
    used, control = two_of_a_sort(world, claude, repos, "scratchpad")
    (project / "tool.py").symlink_to(used)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


def test_the_approvers_repository_keeps_what_it_links_to_though_no_scan_knew_it(world, claude, repos):
    used, control = two_of_a_sort(world, claude, repos, "scratchpad")
    repos.git(project := world.write("src/tools/README.md").parent, "init")
    (project / "tool.py").symlink_to(used)
    scan = world.scan()
    world.directory = project

    world.run("approve", scan.plan_id, "--yes")

    assert (used.exists(), control.exists()) == (True, False)


def test_a_clone_is_not_kept_for_ever_by_its_own_configuration(world, claude, repos):
    repos.commit(repos.main, ".mcp.json", json.dumps({"mcpServers": {"app": {"command": "./src/app.py"}}}))
    repos.git(repos.main, "push")
    claude.session(project=(clone := repos.clone("clone")))

    world.reclaim(), world.reclaim()

    assert not clone.exists()


@pytest.mark.parametrize("sort", ["scratchpad", "target"])
def test_a_worktree_in_which_no_session_ran_keeps_what_it_links_to(world, claude, repos, sort):
    used, control = two_of_a_sort(world, claude, repos, sort)
    if sort == "target":  # That of the main checkout, which the worktree lies in.
        used = cargo.target(world, cargo.crate(world, repos.main)) / "debug/my-app"
    (repos.worktree("task") / "data").symlink_to(used)

    world.reclaim()

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("known_by", ["a pin", "its approver"])
def test_a_clone_stays_for_a_repository_without_sessions_that_borrows_its_objects(world, repos, known_by):
    used, control = repos.clone("used"), repos.clone("control")
    repos.git(project := world.write("src/trial/README.md").parent, "init")
    world.write(project / ".git/objects/info/alternates", f"{used}/.git/objects\n")
    scan = world.scan()
    if known_by == "a pin":
        world.run("keep", project)
    else:
        world.directory = project

    world.run("approve", scan.plan_id, "--yes")

    assert (used.exists(), control.exists()) == (True, False)


def test_cleanup_keeps_a_clone_whose_objects_a_temporary_clone_borrows(world, repos):
    used, control = repos.clone("used"), repos.clone("control")
    repos.git(world.tmp, "clone", "--shared", used, "fix")

    cleanup(world, "--worktrees")

    assert (used.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("link", ["a shortcut in the home", "a worktree's skills"])
def test_a_link_that_does_not_use_a_target_does_not_keep_it(world, claude, repos, link):
    target = cargo.target(world, cargo.crate(world, repos.main))
    if link == "a shortcut in the home":
        (world.home / "shop").symlink_to(repos.main)
        claude.session(project=world.home)
    else:
        world.write(repos.main / ".claude/skills/a/SKILL.md")
        claude.session(project=(worktree := repos.worktree(world.home / "trees/task")))
        (worktree / ".claude").symlink_to(repos.main / ".claude")

    world.reclaim()

    assert not target.exists()
