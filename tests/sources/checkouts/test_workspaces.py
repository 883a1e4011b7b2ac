"""Installs as the package managers really leave them: workspaces, later additions and install scripts."""

import json
import os

import pytest

from support.build_output import INSTALLED_AT, dated, unpack, venv
from support.piles import define
from support.worktrees import Repos, register

PNPM_LOCK = "importers:\n\n  .: {}\n\n  packages/a:\n    dependencies: {}\n\n  packages/b: {}\n"
# By manager: its files, in the order in which it writes them.
WORKSPACES = {
    "npm": {
        "package-lock.json": "{}",
        "node_modules/.package-lock.json": json.dumps(
            {"packages": {"packages/a/node_modules/left": {}, "packages/b": {}}}, indent=2
        ),
    },
    "pnpm": {"pnpm-lock.yaml": PNPM_LOCK, "node_modules/.modules.yaml": "", "node_modules/.pnpm/lock.yaml": PNPM_LOCK},
    "pinned pnpm": {
        "pnpm-lock.yaml": f"---\nimporters: {{}}\n\n---\n{PNPM_LOCK}",
        "node_modules/.modules.yaml": "",
        "node_modules/.pnpm/lock.yaml": PNPM_LOCK,
    },
    "yarn 1": {
        "yarn.lock": "",
        "node_modules/.yarn-integrity": json.dumps({"modulesFolders": [f"packages/{n}/node_modules" for n in "ab"]}),
    },
    "yarn 4": {
        "yarn.lock": "",
        "node_modules/.yarn-state.yml": 'a:\n  locations:\n    - "packages/a/node_modules/left"\n    - "packages/b"\n',
    },
    "bun": {"bun.lock": '{"workspaces": {\n"packages/a": {\n},\n"packages/b": {\n},\n}}'},
}


@pytest.fixture
def repos(world):
    repos = Repos(world)
    for name in ("package.json", "requirements.txt", *(f"packages/{each}/package.json" for each in "abc")):
        world.write(repos.main / name, "{}\n")
    repos.commit(repos.main)
    register(world, repos.main)
    return repos


def workspace(world, top, manager="npm"):
    """Returns the members' directories, and then the top's."""
    folders = [top / name / "node_modules" for name in ("packages/a", "packages/b", "")]
    for folder in folders:
        unpack(world, folder / "left")
    for name, text in WORKSPACES[manager].items():
        dated(world.write(top / name, text), 1)
    for folder in folders:
        os.utime(folder, ns=((folder / "left").stat().st_mtime_ns,) * 2)
    return folders


@pytest.mark.parametrize("manager", WORKSPACES)
def test_a_workspace_is_one_item_and_an_edit_in_a_member_keeps_all_of_it(world, repos, manager):
    untouched, edited = (workspace(world, repos.worktree(name), manager) for name in ("untouched", "edited"))
    dated(world.write(edited[0] / "left/index.js", "my fix"), 1800)
    stranger = unpack(world, repos.root / "untouched/packages/c/node_modules/left").parent

    world.apply(scan := world.scan())

    assert scan.item(classification="candidate")["paths"] == list(map(str, untouched))
    assert scan.item(path=str(edited[-1]))["reason"].startswith("packages/a/node_modules: left/index.js changed")
    assert "no package manager has marked it" in scan.item(path=str(stranger))["reason"]
    assert [path.exists() for path in (*untouched, *edited, stranger)] == [False] * 3 + [True] * 4


def test_a_pin_on_a_member_keeps_the_workspace(world, repos):
    pinned, control = (workspace(world, repos.worktree(name)) for name in ("pinned", "control"))
    assert world.run("keep", pinned[0]).code == 0

    world.reclaim()

    assert [path.exists() for path in (*pinned, *control)] == [True] * 3 + [False] * 3


def bun_with_additions(world, top):
    """An install and two additions, an hour apart. Files are links to Bun's cache."""
    for hour, name in enumerate(("first", "second", "third")):
        for file in unpack(world, top / "node_modules" / name, 3600 * hour).rglob("*.js*"):
            os.link(file, world.base / f"cached-{file.stat().st_ino}")
    dated(world.write(top / "bun.lock", "{}"), 7200)
    return top / "node_modules"


def test_packages_that_bun_added_later_are_no_edits(world, repos):
    names = ("untouched", "edited", "replaced", "linked")
    untouched, edited, replaced, linked = (bun_with_additions(world, repos.worktree(name)) for name in names)
    dated(world.write(edited / "second/index.js", "my fix"), 5400)
    unpack(world, replaced / "by-hand", 5400)
    (linked / "mine").symlink_to(world.home)
    os.utime(linked / "mine", (INSTALLED_AT + 5400,) * 2, follow_symlinks=False)

    world.reclaim()

    assert [path.exists() for path in (untouched, edited, replaced, linked)] == [False, True, True, True]


def test_yarns_install_scripts_may_write_after_its_mark(world, repos):
    def install(name, written, seconds):
        top = repos.worktree(name)
        modules = workspace(world, top, "yarn 4")[-1]
        world.write(unpack(world, modules / "native") / "package.json", '{"scripts": {"install": "make"}}')
        dated(modules / "native", 0)
        os.utime(modules, ns=((modules / "left").stat().st_mtime_ns,) * 2)
        dated(world.write(top / ".yarn/install-state.gz"), 4)
        return dated(world.write(modules / written), seconds)

    built = install("built", "native/addon.node", 3)
    mine = [install("after", "native/index.js", 10), install("beside", "left/index.js", 3)]
    mine.append(install("manifest", "native/lib/package.json", 3))
    for path in (built, *mine):  # A new file moves its directory's time too.
        os.utime(path.parent, ns=(path.stat().st_mtime_ns,) * 2)

    world.reclaim()

    assert [path.exists() for path in (built, *mine)] == [False, True, True, True]


def test_typescripts_build_info_is_a_cache(world, repos):
    cached, mine = (workspace(world, repos.worktree(name))[0] for name in ("cached", "mine"))
    world.write(cached / ".tmp/tsconfig.app.tsbuildinfo")
    world.write(mine / ".tmp/notes.txt")

    world.reclaim()

    assert (cached.exists(), mine.exists()) == (False, True)


def test_an_environment_may_have_any_folder_that_is_empty_or_recorded(world, repos):
    recorded, mine = (venv(world, repos.worktree(name)) for name in ("recorded", "mine"))
    for top in (recorded, mine):
        (top / "local/lib").mkdir(parents=True)
        world.write(top / "bin/deactivate.csh")
        world.write(top / "etc/jupyter/a.json", "{}")
        world.write(
            next(top.glob("lib/*/*")) / "jupyter-1.dist-info/RECORD",
            "../../../etc/jupyter/a.json,,2\njupyter-1.dist-info/RECORD,,\n",
        )
    world.write(mine / "etc/jupyter/mine.json")

    world.reclaim()

    assert (recorded.exists(), mine.exists()) == (False, True)


@pytest.mark.parametrize("pattern", ["node_modules", "packages/a/node_modules"])
def test_a_pile_that_matches_part_of_an_edited_workspace_stays(world, repos, pattern):
    edited, control = (workspace(world, repos.worktree(name)) for name in ("edited", "control"))
    fix = world.write(repos.root / f"edited/{pattern}/left/index.js", "my fix")
    dated(fix, 1800)
    define(world, f"{repos.root}/*/{pattern}", kind="cache")

    world.reclaim()

    assert [path.exists() for path in (*edited, *control)] == [True] * 3 + [False] * 3


def test_a_pinned_pile_in_a_member_keeps_the_workspace(world, repos):
    tops = [repos.worktree(name) for name in ("pinned", "control")]
    pile = unpack(world, tops[0] / "packages/a/node_modules/left")
    define(world, f"{repos.root}/*/packages/a/node_modules/left", kind="cache")
    assert world.run("keep", world.scan().item(path=str(pile))["id"]).code == 0
    pinned, control = (workspace(world, top) for top in tops)

    world.reclaim()

    assert [path.exists() for path in (*pinned, *control)] == [True] * 3 + [False] * 3
