import fcntl
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.targets import files
from support import versions
from support.disk import du
from support.world import DAY

LINKED = [versions.claude, versions.codex, versions.codex_daemon, versions.cursor]


def offered(world):
    return {item["path"] for item in world.scan().where(kind="version", classification="candidate")}


def reason(world, path):
    item = world.scan().item(path=str(path))
    assert item["classification"] != "candidate"
    return item["reason"]


def just_before_it_goes(monkeypatch, change):
    """Make a change after the plan's second look, which would otherwise see it."""
    verdict = Recheck.verdict
    monkeypatch.setattr(Recheck, "verdict", lambda *arguments: (change(), verdict(*arguments))[1])


@pytest.mark.parametrize("build", LINKED)
def test_only_a_version_that_is_neither_launched_nor_highest_goes(world, build):
    install = build(world)
    size, scan = du(install.old), world.scan()

    assert re.search("links to|starts", scan.item(path=str(install.used))["reason"])
    assert "highest" in scan.item(path=str(install.highest))["reason"]
    (deleted,) = world.apply(scan).where(outcome="deleted")

    assert (deleted["harness"], deleted["kind"], deleted["bytes"]) == (install.harness, "version", size)
    assert [path.exists() for path in (install.old, install.launcher, install.highest)] == [False, True, True]


@pytest.mark.parametrize(
    ("build", "state"),
    [
        *((build, "missing") for build in LINKED),
        *((versions.claude, state) for state in ("a script", "dangling", "elsewhere")),
    ],
)
def test_all_stay_unless_the_launcher_links_to_one(world, build, state):
    install = build(world)
    install.launcher.unlink()
    if state == "a script":
        world.write(install.launcher)
    elif state != "missing":
        install.launcher.symlink_to(world.write("npm/bin") if state == "elsewhere" else install.used.with_name("gone"))

    items = world.scan()["items"]
    assert [(item["classification"], "the one in use" in item["reason"]) for item in items] == [
        ("skipped_ambiguous", True)
    ] * 3


@pytest.mark.parametrize("build", [versions.claude, versions.codex])
def test_the_launcher_is_read_again_just_before_a_version_goes(world, build, monkeypatch):
    install = build(world)
    scan = world.scan()
    just_before_it_goes(monkeypatch, lambda: install.launch(install.old))

    assert "starts" in world.apply(scan).item(path=str(install.old))["reason"]
    assert install.old.exists()


def test_an_empty_placeholder_is_neither_offered_nor_the_highest(world):
    install = versions.claude(world)
    for name in ("1.0.0", "3.0.0"):
        world.write(install.old.with_name(name), "")

    assert offered(world) == {str(install.old)}


def test_a_running_program_keeps_its_whole_release(world):
    install = versions.codex_daemon(world)
    program = shutil.copy("/bin/sleep", install.old / "bin/helper")
    process = world.own(subprocess.Popen(["helper", "600"], executable=program))
    assert f"pid {process.pid}" in reason(world, install.old)

    world.end(process)
    assert offered(world) == {str(install.old)}


def test_a_script_among_a_process_arguments_keeps_its_version(world):
    old, _new = versions.plugin(world)
    world.spawn("node", f"{old}0/server.js")
    assert offered(world) == {str(old)}

    world.spawn("node", f"{old}/server.js")
    assert "names it on its command line" in reason(world, old)


@pytest.mark.parametrize("mark", ["claude", "claude's first", "cursor", "plugin"])
def test_a_noted_pid_keeps_a_version_only_while_it_lives(world, mark):
    process = world.spawn("anything")
    if mark == "plugin":
        old, _new = versions.plugin(world)
        world.write(old / f".in_use/{process.pid}")
    elif mark == "cursor":
        old = versions.cursor(world).old
        world.write(old / f".running/{process.pid}")
    else:
        old = versions.claude(world).old
        name = f"{old.name}#{process.pid}" if mark == "claude" else old.name
        world.write(f".local/state/claude/locks/{name}.lock", json.dumps({"pid": process.pid}))
    assert f"pid {process.pid}" in reason(world, old)

    world.end(process)
    assert offered(world) == {str(old)}


def test_a_running_session_does_not_keep_an_unused_version(world, claude):
    install = versions.claude(world)
    world.spawn("claude", directory=claude.session().project)

    assert offered(world) == {str(install.old)}


def test_codexs_installer_keeps_every_release_while_it_works(world):
    install = versions.codex(world)
    lock = install.launcher.with_name("install.lock")
    installer = world.spawn("sh", lock=[lock])
    assert "installer" in reason(world, install.old)

    world.end(installer)
    lock.with_name("install.lock.d").mkdir()
    assert "installer" in reason(world, install.old)


def test_codexs_install_lock_is_held_while_a_release_goes(world, monkeypatch):
    install, remove = versions.codex(world), files.remove

    def remove_under_lock(*arguments):
        with install.launcher.with_name("install.lock").open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return remove(*arguments)

    monkeypatch.setattr(files, "remove", remove_under_lock)
    world.reclaim()

    assert not install.old.exists()


@pytest.mark.parametrize("program", ["codex", "copilot"])
def test_mtimes_from_an_archive_do_not_make_a_version_old(world, program):
    old = versions.codex(world).old if program == "codex" else versions.copilot(world, "1.0.1")
    versions.copilot(world, "1.0.2")
    (old / ".extraction-complete").unlink(missing_ok=True)
    for path in (old, *old.rglob("*")):
        os.utime(path, (499162500, 499162500))

    world.now = time.time() + 6 * DAY
    assert "active within" in reason(world, old)
    world.now += 2 * DAY
    assert offered(world) == {str(old)}


def test_copilot_keeps_its_highest_version_over_all_places(world):
    world.platform = "linux"
    world.variables["COPILOT_PKG_CACHE_HOME"] = str(world.home / "moved")
    lower = [
        versions.copilot(world, "1.0.9"),
        versions.copilot(world, "1.0.10-3"),
        versions.copilot(world, "0.0.400", ".copilot/pkg/universal"),
    ]
    versions.copilot(world, "1.0.10", "moved/pkg/linux-x64")
    versions.copilot(world, "1.0.1", ".cache/copilot/pkg/darwin-arm64")
    world.write(".cache/copilot/pkg/linux-x64/2.0.0/half-unpacked")

    assert offered(world) == set(map(str, lower))


def test_copilots_last_version_stays_if_the_higher_one_goes_meanwhile(world, monkeypatch):
    old, new = versions.copilot(world, "1.0.1"), versions.copilot(world, "1.0.2")
    scan = world.scan()
    just_before_it_goes(monkeypatch, lambda: shutil.rmtree(new))

    assert "highest" in world.apply(scan).item(path=str(old))["reason"]


def test_a_running_copilot_keeps_the_version_that_it_holds_or_else_all(world):
    first, second, _highest = (versions.copilot(world, f"1.0.{number}") for number in (1, 2, 3))
    world.spawn("copilot", lock=[world.write(first / "inuse.1.hold", "")])
    assert offered(world) == {str(second)}

    world.spawn("copilot", directory=world.home)
    assert offered(world) == set()


def test_only_an_orphaned_plugin_version_goes(world):
    old, new = versions.plugin(world)
    unmarked = world.write(old.with_name("0") / "hooks/run.sh")
    outside = world.write(".claude/plugins/marketplaces/shop/lint/1/.orphaned_at")

    world.reclaim()

    assert [path.exists() for path in (old, new, unmarked, outside)] == [False, True, True, True]


PLUGIN_CHANGES = {
    "installed in another scope": lambda world, old, new: versions.install_plugins(world, new, old),
    "installed in a container": lambda world, old, _new: versions.install_plugins(
        world, f"/home/node/{old.relative_to(world.home)}"
    ),
    "a newer list": lambda world, _old, new: versions.install_plugins(world, new, version=3),
    "a damaged list": lambda world, _old, _new: versions.install_plugins(world).write_text("{"),
    "no list": lambda world, _old, _new: versions.install_plugins(world).unlink(),
}


@pytest.mark.parametrize("change", PLUGIN_CHANGES)
def test_a_plugin_version_stays_if_it_may_be_installed(world, change, monkeypatch):
    old, new = versions.plugin(world)
    scan = world.scan()
    just_before_it_goes(monkeypatch, lambda: PLUGIN_CHANGES[change](world, old, new))

    assert "installed_plugins.json" in world.apply(scan).item(path=str(old))["reason"]
    assert old.exists()
    assert offered(world) == set()


@pytest.mark.parametrize(
    ("harness", "name", "folder"),
    [
        ("claude", "anthropic.claude-code", ".cursor"),
        ("codex", "openai.chatgpt", ".vscode-server"),
        ("vscode", "github.copilot-chat", ".vscode"),
        ("cline", "saoudrizwan.claude-dev", ".windsurf"),
        ("roo", "rooveterinaryinc.roo-cline", ".vscode"),
    ],
)
def test_an_agents_obsolete_extension_goes_and_no_other(world, harness, name, folder):
    old, new = versions.extension(world, name, folder)
    unmarked, foreign = (world.write(old.with_name(each) / "main.js") for each in (f"{name}-0.9.0", "ms.python-1.0.0"))
    world.write(old.parent / ".obsolete", json.dumps({old.name: True, foreign.parent.name: True}))

    assert world.reclaim().item(outcome="deleted")["harness"] == harness

    assert [path.exists() for path in (old, new, unmarked, foreign)] == [False, True, True, True]


EXTENSION_CHANGES = {
    "listed": lambda world, old: versions.list_extensions(world, old.parent, old),
    "in a profile": lambda world, old: versions.list_extensions(
        world, world.home / ".config/Code/User/profiles/a", old
    ),
    "a damaged list": lambda world, old: world.write(old.parent / "extensions.json", "["),
    "unmarked": lambda world, old: world.write(old.parent / ".obsolete", "{}"),
    "a running editor": lambda world, _old: world.spawn("code"),
    "an open editor state": lambda world, _old: world.spawn(
        "Electron", hold=[world.write(".config/Code/User/globalStorage/state.vscdb")]
    ),
}


@pytest.mark.parametrize("change", EXTENSION_CHANGES)
def test_an_extension_stays_if_its_editor_may_use_it(world, change, monkeypatch):
    world.platform = "linux"
    old, _new = versions.extension(world)
    scan = world.scan()
    just_before_it_goes(monkeypatch, lambda: EXTENSION_CHANGES[change](world, old))

    world.apply(scan)

    assert old.exists()
    assert offered(world) == set()


def test_versions_leave_other_and_cleanup_takes_none(world):
    old = versions.copilot(world, "1.0.1")
    versions.copilot(world, "1.0.2")
    world.write(old / "large.js", b"x" * 10**6)

    (account,) = world.scan()["harnesses"]
    cleanup = world.run("cleanup", "--all", "--format", "json")

    assert account["candidate_bytes"] == du(old)
    assert account["other_bytes"] < 10**5
    assert str(old) not in cleanup.out
    assert cleanup.code == 0


@pytest.mark.parametrize(
    ("name", "later", "stays"),
    [
        (".env", 0, True),
        ("data/notes.db", 3600, True),
        ("docs/dropped-in-the-next-version.md", 0, False),
        ("hooks/run.sh", 3600, True),
        ("node_modules/left-pad/index.js", 3600, False),
    ],
)
def test_a_file_that_was_added_to_an_old_plugin_keeps_it(world, name, later, stays):
    old, _new = versions.plugin(world)
    at = world.write(old / "README.md").stat().st_mtime + later
    os.utime(world.write(old / name, "mine"), (at, at))

    world.reclaim()

    assert old.exists() == stays


@pytest.mark.parametrize("package", ["node_modules/server/package.json", ".venv/lib/server-1.dist-info/RECORD"])
@pytest.mark.parametrize(
    ("name", "days_ago", "stays"),
    [("data/memory.jsonl", 50, True), ("data/index.js", 60, False), ("__pycache__/a.pyc", 50, False)],
)
def test_what_a_plugins_server_wrote_among_its_packages_keeps_it(world, package, name, days_ago, stays):
    old, _new = versions.plugin(world)
    written = world.write(world.write(old / package).parent / name)
    world.set_age(old / package.partition("/")[0], days=60)
    world.set_age(written, days=days_ago)

    world.reclaim()

    assert old.exists() == stays


@pytest.mark.parametrize("moved_in", [True, False])
def test_an_older_file_that_was_moved_into_an_old_plugin_keeps_it(world, moved_in):
    old, new = versions.plugin(world)
    for path in (path for path in old.rglob("*") if path.is_file() and path.name != ".orphaned_at"):
        world.write(new / path.relative_to(old), path.read_bytes())
    world.write(old / "README.md"), world.write(new / "README.md")
    world.set_age(world.write(old / "commands/mine.md"), days=400 if moved_in else 90)

    world.reclaim()

    assert old.exists() == moved_in
