"""Each advised command is run by a shell."""

import json
import random
import shutil
import subprocess

import pytest

from support import cargo
from support.build_output import LARGE, advice_of, later, node_modules
from support.disk import du
from support.system import mode
from support.worktrees import Repos, register


@pytest.fixture
def repos(world):
    repos = Repos(world, 'the "shop" isn\'t')
    register(world, repos.main)
    return repos


def follow(world, advice):
    return subprocess.check_output(advice.command, shell=True, env=world.variables, text=True)


def test_removal_counts_what_is_left_beyond_the_build_output(world, repos):
    world.write(repos.main / "package.json")
    repos.commit(repos.main, "package-lock.json")
    repos.git(repos.main, "push")
    idle, edited, unmarked, secret, lender, frozen = (repos.worktree(world.home / f"it's $(a)/{n}") for n in range(6))
    repos.worktree(world.home / "no terminal shows \x1b")
    install = node_modules(world, idle)
    for checkout, content in ((repos.main, "KEY=1"), (idle, "KEY=1"), (secret, "KEY=2")):
        world.write(checkout / ".env", content)
    later(node_modules(world, edited) / "left-pad/index.js")
    world.write(unmarked / "node_modules/mine/index.js")
    (repos.main / "shared").symlink_to(lender / "src")

    with mode(node_modules(world, frozen) / "left-pad", 0o555):
        (advice,) = advice_of(world, project=str(repos.main)).values()
        assert world.run("list", "--kind", "worktree").out.count("worktree remove") == 1

    assert (advice.path, advice.size_bytes) == (str(idle), du(idle) - du(install))
    assert world.scan().item(path=str(idle))["note"].endswith(f": {advice.command}")
    follow(world, advice)
    assert not idle.exists()


def test_merged_work_needs_no_push_and_the_test_writes_nothing(world, repos):
    lines = [f"{number}\n" for number in range(20)]
    repos.commit(repos.main, "list", "".join(lines))
    repos.git(repos.main, "push")
    worktrees = {name: repos.worktree(name) for name in ("merged", "squashed", "overtaken", "extended", "detached")}
    for name, worktree in worktrees.items():
        if name != "detached":
            repos.git(worktree, "checkout", "-b", name)
        tip = repos.commit(worktree, name)
        if name == "overtaken":
            tip = repos.commit(worktree, "list", "".join(["first\n", *lines]))
            repos.commit(repos.main, "list", "".join([*lines, "last\n"]))
        repos.git(repos.main, "merge", "--no-edit" if name == "merged" else "--squash", tip)
        repos.git(repos.main, "commit", "--allow-empty", "-m", f"Take {name}")
    repos.commit(worktrees["extended"], "more")
    before = world.snapshot()

    advice = advice_of(world)

    assert world.snapshot() == before
    assert set(advice) == {str(worktrees[name]) for name in ("merged", "squashed", "overtaken")}
    assert all("merged into main" in each.text for each in advice.values())
    follow(world, advice[str(worktrees["squashed"])])
    assert repos.git(repos.main, "show", "squashed:squashed") == "work"


def test_agents_refs_are_measured_without_the_projects_own_files(world, repos):
    noise = random.Random(0).randbytes
    repos.commit(repos.main, "tracked", noise(1_500_000))
    world.write(repos.main / "dump", noise(11_000_000))
    repos.git(repos.main, "add", "dump")
    repos.git(repos.main, "update-ref", "refs/codex/snapshots/1", repos.git(repos.main, "write-tree"))
    repos.git(repos.main, "reset", "--hard")
    repos.git(repos.main, "update-ref", "refs/cline/checkpoints/1/1", "HEAD")
    repos.git(repos.main, "pack-refs", "--all")
    before, (advice,) = world.snapshot(), advice_of(world).values()

    listed = follow(world, advice)

    assert advice.size_bytes == pytest.approx(11_000_000, rel=0.01)
    assert listed.split()[2:] == ["refs/codex/snapshots/1"]
    assert world.snapshot() == before


def test_targets_in_the_temporary_directory(world, repos):
    idle, untagged, fresh = (cargo.target(world, world.tmp).rename(world.tmp / name) for name in ("a", "b", "c"))
    for target in (idle, untagged, fresh):
        world.write(target / "debug/deps/large-0123456789abcdef.rlib", LARGE)
    (untagged / "CACHEDIR.TAG").unlink()
    world.set_age(fresh / ".rustc_info.json", days=10)

    sizes = {path: each.size_bytes for path, each in advice_of(world).items()}

    assert sizes == {str(path): du(path) for path in (untagged, fresh)}
    assert [item["path"] for item in world.reclaim()["items"]] == [str(idle)]
    assert not idle.exists()


def test_the_removal_of_a_pinned_worktree_is_not_advised(world, repos):
    pinned, other = repos.worktree("pinned"), repos.worktree("other")

    world.run("keep", pinned)

    assert set(advice_of(world)) == {str(other)}


def test_a_file_that_the_main_checkout_only_links_to_is_no_copy(world, repos):
    repos.commit(repos.main, "src/data/schema.sql")
    repos.git(repos.main, "push")
    lender, other = repos.worktree("lender"), repos.worktree("other")
    world.write(lender / "src/data/.env", "KEY=1")
    shutil.rmtree(repos.main / "src/data")
    (repos.main / "src/data").symlink_to(lender / "src/data")

    assert set(advice_of(world)) == {str(other)}


def built_worktree(world, repos, build, files=(), ignored="dist/"):
    world.write(repos.main / ".gitignore", f"/worktrees/\n.env\n{ignored}\n")
    for name, text in dict(files).items():
        world.write(repos.main / "web" / name, text)
    repos.commit(repos.main, "web/package.json", json.dumps({"scripts": {"build": build, "bundle": "tsup"}}))
    repos.git(repos.main, "push")
    world.write((worktree := repos.worktree("built")) / "web/dist/app.js")
    return worktree


@pytest.mark.parametrize(
    ("build", "files", "is_advised"),
    [
        ("tsc -b && vite build", {}, True),
        ("npm run bundle", {}, True),
        ("esbuild app.ts --outdir=dist", {}, True),
        ("tsc", {"tsconfig.json": '{"compilerOptions": {"outDir": "./dist"}}'}, True),
        ("node build.mjs", {"build.mjs": "writeFileSync('dist/app.js', code)"}, True),
        ("tsc", {"tsconfig.json": '{"compilerOptions": {"outDir": "lib"},\n"exclude": ["dist"]}'}, False),
        ("vite build", {"vite.config.ts": "export default {build: {outDir: 'site'}}"}, False),
        ("vite build --outDir site", {}, False),
        ("cp node_modules/left/dist/a.js lib", {}, False),
        (None, {}, False),
    ],
)
def test_dist_withholds_the_removal_unless_the_build_script_writes_it(world, repos, build, files, is_advised):
    worktree = built_worktree(world, repos, build, files)

    assert (str(worktree) in advice_of(world)) == is_advised


@pytest.mark.parametrize("ignored", ["dist/\n.claude/", "**/dist/*\nsettings.local.json\n*.md"])
def test_the_advice_names_dist_and_claudes_local_settings(world, repos, ignored):
    worktree = built_worktree(world, repos, "vite build", ignored=ignored)
    world.write(worktree / ".claude/settings.local.json", "{}")
    notes = world.write(worktree / ".claude/notes.md")
    assert not advice_of(world)
    notes.unlink()

    (advice,) = advice_of(world).values()

    for text in (advice.text, world.scan().item(path=str(worktree))["note"]):
        assert "web/dist/ (written by the build script) and .claude/settings.local.json" in text
    follow(world, advice)
    assert not worktree.exists()


def test_the_summed_row_says_when_a_removal_loses_ignored_files(world, repos):
    repos.commit(repos.main, ".gitignore", "/worktrees/\n.claude/\n")
    repos.git(repos.main, "push")
    first, _second = repos.worktree("first"), repos.worktree("second")
    assert "2 worktrees with nothing to lose" in world.run("scan").out

    world.write(first / ".claude/settings.local.json", "{}")

    assert "2 worktrees; 1 would lose ignored files" in world.run("scan").out
