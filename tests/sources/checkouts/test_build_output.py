"""Every test that keeps something applies its plan beside an install that must go."""

import os
import shutil
import subprocess
import sys
import tarfile
import unicodedata

import pytest

from reclaimd.host.git import Git
from support import cargo
from support.build_output import LARGE, TAG, add_package, advice_of, later, node_modules, pnpm_modules, venv
from support.disk import du
from support.system import mode
from support.worktrees import Repos, cleanup, register


@pytest.fixture
def repos(world):
    repos = Repos(world)
    for name in ("package.json", "package-lock.json", "pnpm-lock.yaml", "requirements.txt"):
        world.write(repos.main / name, "{}\n")
    repos.commit(
        repos.main, ".gitignore", "/worktrees/\n.env\ntarget/\nnode_modules\nvenv/\ndist/\n__pycache__/\n.next/\n"
    )
    repos.git(repos.main, "push")
    register(world, repos.main)
    return repos


def verdicts(report):
    return {path: item["classification"] for item in report.where(kind="build-output") for path in item["paths"]}


def only_the_control_goes(repos):
    world, control = repos.world, node_modules(repos.world, repos.worktree("control"))
    before = {key: value for key, value in world.snapshot().items() if not key.startswith(str(control))}
    world.apply(scan := world.scan("--kind", "build-output"))
    assert world.snapshot() == before
    return scan


def test_real_npm_install_goes_from_a_dirty_locked_worktree_and_comes_back(world, repos):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    worktree = repos.worktree(world.home / "any where/it's")

    def npm(command):
        quiet = ("--offline", "--no-audit", "--no-fund", "--no-update-notifier")
        subprocess.run(["npm", command, *quiet], cwd=worktree, env=world.variables, check=True, capture_output=True)

    world.write("package/package.json", '{"name": "tiny", "version": "1.0.0", "bin": "index.js"}')
    world.write("package/index.js")
    with tarfile.open(worktree / "tiny.tgz", "w:gz") as tarball:
        tarball.add(world.home / "package", "package")
    world.write(worktree / "package.json", '{"dependencies": {"tiny": "file:tiny.tgz"}}')
    npm("install")
    later(world.write(worktree / "node_modules/.cache/babel/1.json"))
    repos.git(repos.main, "worktree", "lock", worktree)
    state, size = (
        (repos.git(worktree, "status"), repos.git(worktree, "worktree", "list")),
        du(worktree / "node_modules"),
    )

    assert world.reclaim()["summary"]["freed_bytes"] == size

    assert not (worktree / "node_modules").exists()
    assert (repos.git(worktree, "status"), repos.git(worktree, "worktree", "list")) == state
    npm("ci")
    assert (worktree / "node_modules/.bin/tiny").exists()


def test_real_venv_goes_and_the_receipt_names_what_no_file_lists(world, repos):
    environment = repos.worktree("linked") / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    later(add_package(world, environment, "by_hand"))  # Its hash shows that it was only touched.
    subprocess.run([environment / "bin/python", "-c", "import by_hand"], check=True)
    assert "does not name by_hand-1.0" in world.reclaim().item(path=str(environment), outcome="deleted")["note"]


def test_each_sort_goes_in_one_plan_and_every_byte_counts_once(world, repos):
    worktree = repos.worktree("linked")
    for name in ("web/yarn.lock", "web/package.json", "bun/bun.lock", "bun/package.json"):
        world.write(worktree / name)
    world.write(worktree / ".ruff_cache/CACHEDIR.TAG", TAG)
    going = [
        node_modules(world, worktree / "web", mark=".yarn-integrity"),
        world.write(worktree / "bun/node_modules/a/index.js").parents[1],
        venv(world, worktree),
        cargo.target(world, cargo.crate(world, worktree)),
        world.write(worktree / "src/__pycache__/app.pyc").parent,
        world.write(worktree / ".ruff_cache/.gitignore", "*\n").parent,
        world.write(worktree / "web/.next/BUILD_ID").parent,
    ]
    size, freed, scan = du(worktree), du(*going), world.scan()
    assert verdicts(scan) == dict.fromkeys(map(str, going), "candidate")
    assert (scan["summary"]["bytes"], world.apply(scan)["summary"]["freed_bytes"]) == (size, freed)
    assert [path for path in going if path.exists()] == []


def test_whatever_no_build_would_bring_back_stays(world, repos):
    worktree, reasons = repos.worktree("linked"), {}

    def project(reason, make=node_modules):
        place = world.write(worktree / f"case{len(reasons)}/package.json").parent
        reasons[str(top := make(world, place))] = reason
        return top

    later(world.write(project("index.js changed after") / "left-pad/index.js", "patched"))
    moved_into = project("left-pad changed after") / "left-pad"
    os.utime(world.write(moved_into / "old-notes.txt"), (1e9, 1e9))
    later(moved_into)
    os.utime(world.write(project("notes.txt was not installed") / "notes.txt"), (1e9, 1e9))
    repos.clone(project("contains the repository") / ".cache/fork")
    repos.git(worktree, "add", "-f", project("git tracks") / "left-pad/index.js")
    (project("git does not ignore", venv) / ".gitignore").unlink()
    later(world.write(next(project("tiny.py changed after", venv).rglob("tiny.py")), "value = 2\n"))
    world.write(project("no package installed bin/deploy", venv) / "bin/deploy")
    world.write(project("no package installed src/main.py", venv) / "src/main.py")
    later(world.write(project("activate changed after", venv) / "bin/activate", "alias run=./run"))
    world.write(project("activate changed after", venv) / "bin/activate", "export PATH\nexport PATH_KEY=1")
    early = project("activate changed after", venv) / "bin"
    world.write(early / "activate.fish")
    later(world.write(early / "activate", "alias run=./run"), seconds=10)
    world.write(project("Cargo did not make", cargo.target) / "notes.txt")
    project("is not bytecode", lambda _world, place: world.write(place / "__pycache__/notes.txt").parent)
    (repos.worktree("other") / "node_modules").symlink_to(project("other/node_modules links to"))
    (world.home / "bin").mkdir()
    (world.home / "bin/tool").symlink_to(project("bin/tool links to") / "left-pad/index.js")
    (repos.main / "node_modules").mkdir()
    shared = project("shop builds in", cargo.target)
    world.write(repos.main / ".cargo/config.toml", f'[build]\ntarget-dir = "{shared}"\n')
    (repos.main / "node_modules/left-pad").symlink_to(project("shop/node_modules/left-pad links to") / "left-pad")

    scan = only_the_control_goes(repos)

    said = {path: scan.item(path=path)["reason"] for path in reasons}
    assert {path: reason for path, reason in said.items() if reasons[path] not in reason} == {}


def test_a_name_alone_proves_nothing(world, repos):
    worktree = repos.worktree("linked")
    world.write(worktree / "node_modules/unmarked/index.js")
    node_modules(world, worktree / "no-package-json")
    world.write(worktree / "no-lock/package.json")
    node_modules(world, worktree / "no-lock", mark=".yarn-integrity")
    for name in ("package.json", "pnpm-lock.yaml"):
        world.write(worktree / "stale" / name)
    pnpm_modules(world, worktree / "stale", world.home / "store")
    world.write(worktree / "stale/pnpm-lock.yaml", "another version")
    (worktree / "requirements.txt").unlink()
    venv(world, worktree)
    for name in ("target/classes/App.class", "dist/app.js", "venv/notes.txt", ".turbo/a", ".pytest_cache/a"):
        world.write(worktree / name)
    submodule = repos.clone(worktree / "vendored")
    node_modules(world, submodule)
    repos.git(worktree, "add", "-f", world.write(worktree / "src/target/x86.c"))
    (worktree / "src/node_modules").mkdir()

    shown = only_the_control_goes(repos).where(classification="skipped_ambiguous")

    assert {os.path.relpath(item["path"], worktree): item["reason"] for item in shown} == {
        "node_modules": "no package manager has marked it as a finished install",
        "no-package-json/node_modules": "it has no package.json beside it",
        "no-lock/node_modules": "there is no yarn.lock to install it from",
        "stale/node_modules": "it was installed from another version of pnpm-lock.yaml",
        ".venv": "there is no lock or requirements file to install it from",
        "venv": "it has no pyvenv.cfg",
        "target": "it has no CACHEDIR.TAG from Cargo, so it may contain files that Cargo did not make",
        ".turbo": "its project has no turbo.json",
        ".pytest_cache": "it has no CACHEDIR.TAG",
    }


def test_nothing_goes_from_a_checkout_that_is_main_current_used_or_recent(world, repos):
    current, used, recent, committed = map(repos.worktree, ("current", "used", "recent", "committed"))
    main_of_another = repos.clone("clone")
    repos.worktree(world.home / "elsewhere", of=main_of_another)
    for checkout in (repos.main, main_of_another, current, used, recent, committed):
        node_modules(world, checkout)
    world.directory = current / "src"
    world.spawn("editor", hold=[used / "README"])
    world.set_age(recent / "src/app.py", days=6)
    world.set_age(repos.git_dir(committed) / "logs/HEAD", days=6)
    assert verdicts(only_the_control_goes(repos)) == {
        f"{current}/node_modules": "skipped_current_repo",
        f"{used}/node_modules": "skipped_running_session",
        f"{recent}/node_modules": "skipped_recent",
        f"{committed}/node_modules": "skipped_recent",
        f"{repos.root}/control/node_modules": "candidate",
    }


@pytest.mark.parametrize("event", ["edit", "deletion", "staging", "link"])
def test_checkout_is_looked_at_again_just_before_its_output_goes(world, repos, event):
    installs = [node_modules(world, repos.worktree(name)) for name in ("a", "b")]
    world.write(world.inbox / "plan.toml", world.ballot(scan := world.scan()))

    def use_the_last():
        if len(left := [each for each in installs if each.exists()]) == 1:
            worktree = left[0].parent
            if event == "edit":
                later(world.write(worktree / "src/app.py"))
            elif event == "deletion":
                (worktree / "src/app.py").unlink()
                later(worktree / "src")
            elif event == "staging":
                repos.git(worktree, "add", "-f", "node_modules/left-pad/index.js")
            else:
                (repos.main / "node_modules").symlink_to(left[0])
        return False

    world.work_inbox(should_stop=use_the_last)
    assert sorted(item["outcome"] for item in world.receipt(scan)["items"]) == ["deleted", "skipped"]


def test_tree_that_changed_after_the_plan_stays_though_it_is_still_proven_and_idle(world, repos):
    changed, control = (node_modules(world, repos.worktree(name)) for name in ("changed", "control"))
    scan = world.scan()
    notes = world.write(changed / ".cache/notes.txt")
    for path in (notes, notes.parent, changed):
        os.utime(path, (1e9, 1e9))
    world.apply(scan)
    assert (notes.exists(), control.exists()) == (True, False)


def aged(world, checkout, days):
    """Dates all of a checkout by the real clock, so that a removal now would make it look active."""
    for path in (checkout, *checkout.rglob("*")):
        world.set_age(path, days=days)


def test_clean_clone_gives_up_its_output_until_it_is_old_enough_itself(world, repos):
    young, old, edited = map(repos.clone, ("young", "old", "edited"))
    installs = [node_modules(world, clone) for clone in (young, old, edited)]
    world.set_age(young / "README", days=10)
    later(world.write(installs[2] / "left-pad/index.js", "patched"))
    deleted = world.reclaim().where(outcome="deleted")
    assert sorted(item["path"] for item in deleted) == [str(old), str(installs[0])]


def test_cleanup_takes_none_of_it(world, repos):
    worktree = repos.worktree("linked")
    node_modules(world, worktree)
    target = cargo.target(world, cargo.crate(world, worktree))
    cargo.target(world, world.tmp)
    dry_run, _receipt = cleanup(world, "--all", "--repo", repos.main)
    found = {item["path"]: (item["kind"], item["classification"]) for item in dry_run["items"]}
    kept = "skipped_active_worktree"
    assert found == {str(worktree): ("worktree", kept), str(target): ("cargo-target", kept)}
    assert world.reclaim().item(path=str(target))["kind"] == "build-output"


def test_bytes_shared_with_a_store_are_advice_and_not_freed(world, repos):
    store = world.home / "store"
    installs = [
        pnpm_modules(world, repos.worktree(name), store, files=300, content="x" * 35_000) for name in ("a", "b")
    ]
    scan, advice = world.scan(), advice_of(world)[str(store)]
    assert (advice.size_bytes, advice.command) == (du(*store.glob("files/*")), "pnpm store prune")
    assert world.apply(scan)["summary"]["freed_bytes"] == scan["summary"]["candidate_bytes"] < 200_000
    assert not any(map(os.path.exists, installs))


def test_every_large_pile_in_a_kept_worktree_is_explained_once(world, repos):
    worktree = repos.worktree("linked")
    edited, offered = node_modules(world, worktree, content=LARGE), venv(world, worktree, LARGE)
    later(edited / "left-pad/index.js")
    unproven = world.write(worktree / "dist/node_modules/a/index.js", LARGE).parents[1]
    dist, dump = world.write(worktree / "dist/app.js", LARGE).parent, world.write(worktree / "dump.sql", LARGE)
    sizes = {edited: du(edited), unproven: du(unproven), dist: du(dist) - du(unproven), dump: du(dump)}
    assert {path: (each.size_bytes, each.command) for path, each in advice_of(world).items()} == {
        str(path): (size, None) for path, size in sizes.items()
    }
    assert verdicts(world.scan())[str(offered)] == "candidate"


def test_removing_build_output_leaves_the_worktree_idle(world, repos):
    worktree = repos.worktree("linked")
    environment, install = venv(world, worktree), node_modules(world, worktree)
    world.now = os.stat(install).st_mtime + 60
    aged(world, worktree, 20)
    aged(world, repos.git_dir(worktree), 20)
    with mode(environment / "bin", 0o555):
        assert sorted(item["outcome"] for item in world.reclaim()["items"]) == ["deleted", "failed"]
    assert (environment / "pyvenv.cfg").exists()

    world.reclaim()

    assert not environment.exists()
    assert world.scan().item()["note"].startswith("to free")


def test_a_tracked_file_is_seen_when_git_prints_another_unicode_form(world, repos, monkeypatch):
    worktree = repos.worktree("linked")
    tracked, control = (
        node_modules(world, world.write(worktree / name / "package.json").parent) for name in ("cafe\u0301", "tea")
    )
    repos.git(worktree, "add", "-f", tracked / "left-pad/index.js")
    ask = Git.ask_of_index
    monkeypatch.setattr(Git, "ask_of_index", lambda *question: unicodedata.normalize("NFC", ask(*question)))

    world.reclaim()

    assert (tracked.exists(), control.exists()) == (True, False)
