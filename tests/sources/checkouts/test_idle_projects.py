import json
import plistlib

import pytest

from support.build_output import LARGE, node_modules
from support.cargo import crate, target
from support.claude import Claude
from support.disk import du
from support.system import mode
from support.worktrees import Repos, cleanup, register
from support.world import DAY

ASK = "--idle-projects"


def project(world, name, content="module.exports = 1\n"):
    repos = Repos(world, name)
    world.write(repos.main / "package.json", "{}")
    repos.commit(repos.main, "package-lock.json")
    register(world, repos.main)
    repos.modules = node_modules(world, repos.main, content=content)
    return repos


@pytest.fixture
def shop(world):
    return project(world, "my shop")


@pytest.fixture
def control(world):
    return project(world, "my shop-2")


def figures(scan):
    return [each["bytes"] for each in scan["advice"] if each["command"] == f"reclaimd scan {ASK}"]


def test_a_plain_scan_gives_the_figure_and_offers_nothing(world):
    idle, kept, served = (project(world, name, LARGE) for name in ("idle", "kept", "served"))
    world.run("keep", kept.main)
    world.write(".cursor/mcp.json", json.dumps({"mcpServers": {"a": {"args": [f"{served.main}/a.js"]}}}))

    for scan in (world.scan(), world.scan()):
        assert (figures(scan), scan["items"], scan["plan"]) == ([du(idle.modules)], [], None)
    assert f"reclaimd scan {ASK}" in world.run("scan").out
    assert not cleanup(world, "--all")[0]["items"]
    assert world.scan(ASK)["summary"]["candidate_bytes"] == du(idle.modules)
    idle.commit(idle.main)
    world.set_age(idle.main / ".git/logs/HEAD", days=1)
    assert not figures(world.scan())


def test_only_proven_build_output_is_deleted_and_the_plan_says_why(world, shop):
    worktree = shop.worktree("draft")
    inner = node_modules(world, worktree)
    mine = [world.write(shop.main / name) for name in ("draft.txt", ".env", "vendor/node_modules/mine.js")]
    scan = world.scan(ASK)
    assert ASK in world.run("show", scan.plan_id).out

    assert world.run("approve", scan.plan_id, "--yes").code == 0

    assert not shop.modules.exists()
    assert not inner.exists()
    assert all(path.exists() for path in (*mine, worktree / "README"))


def test_the_age_is_a_setting_that_free_does_not_lower(world, shop):
    world.set_age(shop.main / "README", days=40)

    for arguments in ((), ("--free", "1GB")):
        assert (
            world.scan(ASK, *arguments).item(path=str(shop.modules))["reason"]
            == "its project was active within 60 days"
        )
    assert world.scan(ASK, "--older-than", "30d")["plan"]
    world.configure('[older_than]\nproject = "30d"')
    scan = world.scan(ASK)
    world.configure("")
    world.apply(scan)

    assert not shop.modules.exists()


def mcp(file, key="mcpServers"):
    return lambda world, path: world.write(file, json.dumps({key: {"a": {"args": [f"{path}/dist/index.js"]}}}))


def crontab(world, path):
    script = f"#!/bin/sh\necho '0 3 * * * cd \"$HOME/src/{path.name}\" && npm start'\n"
    world.write(world.system / "usr/bin/crontab", script).chmod(0o755)


def through_a_link(world, path):
    (world.home / "current").symlink_to(path)
    world.write(".config/systemd/user/a.service.d/override.conf", "[Service]\nWorkingDirectory=-%h/current\n")


def on_path(world, path):
    (world.home / ".local/bin").mkdir(parents=True)
    (world.home / ".local/bin/shop").symlink_to(path / "src/app.py")


def in_another_project(world, path):
    world.write("src/other/.mcp.json", json.dumps({"mcpServers": {"a": {"args": [f"../{path.name}/src/app.py"]}}}))


def session(claude, path):
    claude.world.set_age(claude.session(project=path).transcript, days=20)


USES = {
    "Claude Code": mcp(".claude.json"),
    "another home": mcp(".claude-work/.claude.json"),
    "Claude Desktop": mcp("Library/Application Support/Claude/claude_desktop_config.json"),
    "VS Code": mcp(".config/Code/User/mcp.json", "servers"),
    "Gemini CLI": mcp(".gemini/settings.json"),
    "Codex": lambda world, path: world.write(".codex/config.toml", f'[mcp_servers.a]\ncwd = "{path}"'),
    "Zed": lambda world, path: world.write(".config/zed/settings.json", f'// Mine\n{{"a": ["{path}/a.js",]}}'),
    "Goose": lambda world, path: world.write(".config/goose/config.yaml", f"args:\n  - ~/src/{path.name}/a.js"),
    "launchd": lambda world, path: world.write(
        "Library/LaunchAgents/a.plist", plistlib.dumps({"WorkingDirectory": str(path)}, fmt=plistlib.FMT_BINARY)
    ),
    "systemd": through_a_link,
    "cron": crontab,
    "a command": on_path,
    "a project": in_another_project,
    "an edit": lambda world, path: world.set_age(path / "src/app.py", days=20),
    "a commit": lambda world, path: world.set_age(path / ".git/logs/refs/heads/main", days=20),
    "a process": lambda world, path: world.spawn("node", directory=path / "src"),
    "a pin": lambda world, path: world.run("keep", path),
}


@pytest.mark.parametrize("use", USES)
def test_a_project_that_comes_into_use_after_the_plan_is_kept(world, shop, control, use):
    register(world, world.write("src/other/README").parent)
    scan = world.scan(ASK)
    USES[use](world, shop.main)

    assert world.scan(ASK).item(path=str(shop.modules))["classification"] != "candidate"
    world.apply(scan)

    assert (shop.modules.exists(), control.modules.exists()) == (True, False)


@pytest.mark.parametrize("use", ["session", "removed", "edit", "staging", "edit outside roots", "process", "link"])
def test_work_in_a_worktree_keeps_the_main_checkouts_packages(world, claude, shop, control, use):
    worktree = shop.worktree(world.home / "elsewhere/draft")
    if use in ("session", "removed"):
        session(claude, worktree)
    if use == "removed":
        world.scan()
        shop.git(shop.main, "worktree", "remove", worktree)
    elif use.startswith("edit"):
        world.set_age(worktree / "README", days=20)
        world.configure('[harnesses.worktrees]\nroots = ["~/trees"]' if "roots" in use else "")
    elif use == "staging":
        world.set_age(shop.main / ".git/worktrees/draft/index", days=20)
    elif use == "process":
        world.spawn("node", directory=worktree)
    elif use == "link":
        (worktree / "node_modules").symlink_to(shop.modules)

    world.reclaim(ASK)

    assert (shop.modules.exists(), control.modules.exists()) == (True, False)


def test_a_recent_session_and_the_current_repository_are_not_idle(world, claude, shop, control):
    session(claude, shop.main / "src")
    world.directory = (current := project(world, "current")).main / "src"

    world.reclaim(ASK)

    assert [each.modules.exists() for each in (shop, current, control)] == [True, True, False]


def test_trust_a_comment_and_a_fetch_are_no_use(world, shop):
    world.write(".claude.json", json.dumps({"projects": {str(shop.main): {"mcpServers": {}}}, "last": str(shop.main)}))
    world.write(".codex/config.toml", f'[projects."{shop.main}"]\ntrust_level = "trusted"')
    world.write(".config/systemd/user/a.service", f"# ExecStart={shop.main}/run\nExecStart=/bin/ls %h/src")
    world.write(shop.main / ".mcp.json", '{"mcpServers": {"a": {"command": "npx", "args": ["@scope/a", "."]}}}')
    world.set_age(world.write(shop.main / ".git/FETCH_HEAD"), days=1)
    world.now += DAY

    world.reclaim(ASK)

    assert not shop.modules.exists()


def test_a_configuration_that_cannot_be_read_keeps_every_project(world, shop):
    for path in (file := world.write(".config/systemd/user/a.service"), file.parent):
        with mode(path, 0):
            assert world.scan(ASK).item(path=str(shop.modules))["classification"] == "skipped_ambiguous"
    (program := world.write(world.system / "usr/bin/crontab", "#!/bin/sh\nexit 3")).chmod(0o755)
    assert "exited with status 3" in world.scan(ASK).item(path=str(shop.modules))["reason"]

    program.write_text("#!/bin/sh\necho no crontab for me >&2; exit 1")

    assert world.scan(ASK).item(path=str(shop.modules))["classification"] == "candidate"


def test_a_configuration_that_is_linked_into_a_locked_folder_keeps_every_project(world, shop):
    (file := world.write("dotfiles/mcp.json", "{}")).parents[1].joinpath(".mcp.json").symlink_to(file)
    with mode(file.parent, 0):
        assert world.scan(ASK).item(path=str(shop.modules))["classification"] == "skipped_ambiguous"

    assert world.scan(ASK).item(path=str(shop.modules))["classification"] == "candidate"


@pytest.mark.parametrize("options", [(), ("--older-than", "3d"), ("--free", "1TB"), None], ids=str)
def test_a_rule_keeps_a_projects_build_output_also_if_written_after_the_plan(world, shop, control, options):
    earlier = world.scan(ASK)
    world.configure(f'[[rules]]\nproject = "{shop.main}"\nbuild_output = "365d"')

    world.apply(earlier if options is None else world.scan(ASK, *options))

    assert (shop.modules.exists(), control.modules.exists()) == (True, False)


def test_a_session_in_another_home_keeps_a_project_and_a_worktree(world, shop, control):
    used, unused = (node_modules(world, each.worktree("draft")) for each in (shop, control))
    scan = world.scan(ASK)
    other = Claude(world, world.home / ".claude-work")
    world.set_age(other.session(project=used.parent).transcript, days=3)

    assert {world.scan(ASK).item(path=str(each))["classification"] for each in (used, shop.modules)} == {
        "skipped_recent"
    }
    world.apply(scan)

    assert [each.exists() for each in (shop.modules, used, control.modules, unused)] == [True, True, False, False]


@pytest.mark.parametrize("edited", [False, True])
def test_deleting_a_cargo_target_is_no_edit_of_its_project(world, shop, edited):
    built = target(world, crate(world, shop.main))
    if edited:
        world.set_age(shop.main, days=20)
    world.reclaim()
    assert not built.exists()

    world.reclaim(ASK)

    assert shop.modules.exists() == edited
