"""Nothing in build output goes unchecked, and the proof is the same wherever the output lies."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from reclaimd.sources.checkouts.build_output import node_packages
from support import cargo
from support.build_output import INSTALLED_AT, TAG, dated, later, unpack, venv
from support.worktrees import Repos, cleanup, register

HASH = "0123456789abcdef"
IGNORED = "/worktrees/\ntarget/\nnode_modules/\n.next/\n.turbo/\n.gradle/\n.*_cache/\n__pycache__/\n"


@pytest.fixture
def repos(world):
    repos = Repos(world)
    packages = {
        f"node_modules/{name}": {"resolved": f"https://me@registry.invalid/{name}/-/1.tgz"}
        for name in ("left", "@team/right")
    }
    world.write(repos.main / "package-lock.json", json.dumps({"packages": packages}))
    world.write(repos.main / "bun.lock", '{"packages": {\n "left": ["left@1"],\n "@team/right": ["@team/right@1"]}}')
    for name in ("package.json", "requirements.txt", "turbo.json", "build.gradle", "pnpm-lock.yaml", "data.csv"):
        world.write(repos.main / name, "{}\n")
    repos.commit(repos.main, ".gitignore", IGNORED)
    repos.git(repos.main, "push")
    register(world, repos.main)
    return repos


def npm(world, checkout):
    """Two installs, an hour apart."""
    top = checkout / "node_modules"
    unpack(world, top / "left"), unpack(world, top / "@team/right", 3600)
    unpack(world, top / "left/node_modules/inner", 3600)
    world.write(top / ".cache/babel-loader/1.json")
    return top, lambda: world.write(top / ".package-lock.json", "{}")


def bun(world, checkout):
    unpack(world, (top := checkout / "node_modules") / "left")
    return top, lambda: os.utime(top / "left")  # As saving by rename does.


def pnpm(world, checkout):
    top = checkout / "node_modules"
    package = unpack(world, top / ".pnpm/left@1/node_modules/left")
    for name in ("package.json", "index.js"):
        os.link(package / name, world.base / f"store-{os.stat(package / name).st_ino}")
    dated(package / "index.js", -(10**6))  # An earlier version had the same file.
    (top / "left").symlink_to(package)
    dated(world.write(package.parent / ".prisma/client/index.js"), 0)
    shutil.copy(checkout / "pnpm-lock.yaml", top / ".pnpm/lock.yaml")
    return top, lambda: world.write(top / ".modules.yaml")


def yarn(world, checkout):
    unpack(world, (top := checkout / "node_modules") / "left")
    return top, lambda: world.write(top / ".yarn-integrity", "{}")


def python(world, checkout):
    return venv(world, checkout), lambda: None


def files(folder, *names):
    def make(world, checkout):
        for name in names:
            world.write(checkout / folder / name, TAG if name == "CACHEDIR.TAG" else "{}\n")
        return dated(checkout / folder, 0), lambda: None

    return make


def rust(world, checkout):
    top = cargo.target(world, checkout)
    built = ("doc/crates.js", "doc/app/index.html", f"debug/examples/demo-{HASH}", "debug/examples/demo")
    script = (f"debug/build/app-{HASH}/output", f"debug/build/app-{HASH}/out/made.rs")
    for name in (*built, *script, "package/app-1.0.crate", "package/app-1.0/src/main.rs"):
        world.write(top / name, '["app"]')
    return dated(top, 0), lambda: None


nextjs = files(
    ".next", "BUILD_ID", "trace", "server/app/page.js", "cache/.rscinfo", "standalone/server.js", "standalone/data.csv"
)
turbo = files(".turbo", "turbo-build.log")
gradle = files(".gradle", "9.1.0/gc.properties", "9.1.0/fileHashes/fileHashes.bin", "vcs-1/gc.properties")
pytests = files(".pytest_cache", "CACHEDIR.TAG", ".gitignore", "v/cache/lastfailed")
mypy = files(".mypy_cache", "CACHEDIR.TAG", ".gitignore", "3.11/app.data.json")
SITE = "lib/python3.11/site-packages"

# How it is built, the user's file in it, and when that was saved.
USERS_FILES = [
    (npm, "left/index.js", 1800),
    (npm, "left/index.js", 20),
    (npm, "left/package.json", 1800),
    (npm, "left/lib/moved-in.js", -1800),
    (npm, "left/node_modules/inner/index.js", 5400),
    (npm, "@team/right/lib/new.js", 5400),
    (npm, "@team/notes.txt", 0),
    (npm, "my-notes/todo.txt", 0),
    (npm, ".env", 0),
    (npm, ".bin/deploy", 0),
    (npm, ".cache/notes.txt", 0),
    (npm, ".cache/backup/notes.md", 0),
    (npm, ".prisma/client/dev.db", 0),
    *((rust, name, 0) for name in ("doc/design/notes.html", "debug/examples/plugin.so", "debug/my-app.wasm")),
    (bun, "left/index.js", 1800),
    (npm, "left/node_modules/.cache/notes.txt", 0),
    (pnpm, ".pnpm/left@1/node_modules/.prisma/client/dev.db", 0),
    (pnpm, ".pnpm/left@1/notes.txt", 0),
    (pnpm, "left/index.js", 1800),
    (pnpm, "left/package.json", 1800),
    (pnpm, "left/moved-in.js", -1800),
    (python, f"{SITE}/tiny.py", 0),
    *((rust, name, 0) for name in ("doc/design.md", "debug/examples/results.csv", "debug/examples/mine", "tmp/run.db")),
    *((rust, name, 0) for name in ("debug/deps/notes.txt", "package/app-1.0.tar.gz.asc", "debug/incremental/a/b.md")),
    *((rust, name, 1800) for name in ("doc/app/mine.html", f"debug/build/app-{HASH}/out/made.rs", "package/app-1.0/a")),
    (nextjs, "standalone/uploads/scan.png", 0),
    (nextjs, "standalone/data.csv", 0),
    (nextjs, "standalone/server.js", 10),
    (nextjs, "server/app/page.js", 1800),
    (nextjs, "cache/app.db", 0),
    (turbo, "config.json", 0),
    (gradle, "init.gradle.kts", 0),
    (gradle, "9.1.0/notes.txt", 0),
    (pytests, "d/recordings/run.csv", 0),
    (mypy, "3.11/notes.txt", 0),
]


def build(world, checkout, make, name=None, seconds=0):
    top, finish = make(world, checkout)
    if name:
        dated(world.write(top / name, "the only copy"), seconds)
    finish()
    return top


@pytest.mark.parametrize("make", dict.fromkeys(make for make, *_rest in USERS_FILES))
def test_a_users_file_keeps_build_output_and_untouched_output_goes(world, repos, make):
    cases = [(name, seconds) for each, name, seconds in USERS_FILES if each is make]
    mine = [build(world, repos.worktree(f"w{n}"), make, *case) / case[0] for n, case in enumerate(cases)]
    untouched = build(world, repos.worktree("untouched"), make)

    world.reclaim()

    assert [str(path) for path in mine if not path.exists()] == []
    assert not untouched.exists()


def test_a_file_of_the_recorded_size_that_was_moved_into_an_environment_keeps_it(world, repos):
    edited, untouched = (venv(world, repos.worktree(name)) for name in ("edited", "untouched"))
    record = edited / SITE / "tiny-1.0.dist-info/RECORD"
    while (
        module := dated(world.write(edited / SITE / "tiny.py", "value = 2\n"), 0)
    ).stat().st_ctime <= record.stat().st_ctime:
        continue

    world.reclaim()

    assert (module.exists(), untouched.exists()) == (True, False)


def test_a_fork_that_was_copied_over_a_package_keeps_it(world, repos):
    top, finish = npm(world, repos.worktree("linked"))
    for path in (top / "@team/right").rglob("*.js*"):
        dated(path, 5400)
    finish()
    control = build(world, repos.worktree("control"), npm)

    world.reclaim()

    assert (top.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize("mark", [".package-lock.json", ".yarn-state.yml"])
@pytest.mark.parametrize("name", ["index.js", "package.json", "lib/new.js"])
def test_an_edit_just_after_an_install_keeps_it_although_another_followed(world, repos, name, mark):
    def install(place, seconds):
        top, _finish = npm(world, repos.worktree(place))
        world.write(top.parent / "yarn.lock", "left@1 @team/right@1")
        (top / ".bin").mkdir()
        (top / ".bin/left").symlink_to("../left/index.js")
        dated(top / ".bin", 2)
        dated(world.write(top / "left" / name, "{}"), seconds)
        world.write(top / mark, "{}")
        later(world.write(top / ".package-map.json"))  # Yarn writes it after the install scripts.
        return top

    edited, slowly_unpacked = install("edited", 3), install("slow", 1)

    world.reclaim()

    assert (edited.exists(), slowly_unpacked.exists()) == (True, False)


@pytest.mark.parametrize("saved", ["in place", "by rename"])
@pytest.mark.parametrize("make", [pnpm, bun])
def test_an_edit_just_after_a_package_was_linked_keeps_it(world, repos, make, saved):
    def install(place, seconds):
        top, finish = make(world, repos.worktree(place))
        package = dated((top / "left").resolve(), 0)
        for name in ("package.json", "index.js")[: 1 if saved == "by rename" else 2]:
            os.link(package / name, world.base / f"cache-{place}-{name}")
        if saved == "by rename":
            (package / "index.js").unlink()
        dated(world.write(package / "index.js", "{}"), seconds)
        os.utime(package, (INSTALLED_AT + (3 if saved == "by rename" else 2),) * 2)
        if make is pnpm:
            finish()
        return top

    edited, slowly_unpacked = install("edited", 3), install("slow", 1)

    world.reclaim()

    assert (edited.exists(), slowly_unpacked.exists()) == (True, False)


def cloned_by_pnpm(world, checkout):
    """With no hard links. A clone has the time of the store's file, which may be an earlier version's."""
    top, finish = pnpm(world, checkout)
    for each in world.base.glob("store-*"):
        each.unlink()
    os.utime((package := (top / "left").resolve()).parent, (INSTALLED_AT + 1,) * 2)
    return package, finish


def test_saving_the_manifest_of_a_cloned_package_hides_no_edit(world, repos):
    (edited, finish), (control, finish_control) = (cloned_by_pnpm(world, repos.worktree(name)) for name in "ab")
    for path in (each for each in edited.rglob("*") if each.is_file()):
        dated(path, 1800 if path.name == "package.json" else 900)
    os.utime(edited, (INSTALLED_AT + 1800,) * 2)
    finish(), finish_control()

    world.reclaim()

    assert (edited.exists(), control.exists()) == (True, False)


def test_an_old_file_that_was_moved_into_a_cloned_package_keeps_it(world, repos, monkeypatch):
    monkeypatch.setattr(node_packages, "SLACK_NS", 3 * 10**8)  # No call sets a ctime.
    (edited, finish), (control, finish_control) = (cloned_by_pnpm(world, repos.worktree(name)) for name in "ab")
    time.sleep(0.4)
    dated(world.write(world.base / "mine.js"), -1800).rename(edited / "mine.js")
    finish(), finish_control()

    world.reclaim()

    assert (edited.exists(), control.exists()) == (True, False)


def test_a_library_without_a_hash_is_cargos_only_beside_its_dependency_file(world, repos):
    placed, built = (build(world, repos.worktree(name), rust) for name in "ab")
    for path in (placed / "debug/deps/libnative.so", built / "debug/deps/libnative.so", built / "debug/deps/native.d"):
        world.write(path)

    world.reclaim()

    assert (placed.exists(), built.exists()) == (True, False)


@pytest.mark.parametrize(
    ("record", "text"),
    [
        ("requirements.txt", "-i https://index.invalid/simple\n--find-links FOLDER\n"),
        ("requirements.txt", "-f ../NAME  # ours\n"),
        ("requirements/base.txt", "--find-links FOLDER\n-r ../requirements.txt\n"),
        ("dev-requirements.txt", "--extra-index-url=file://FOLDER\n-i ${INDEX}\n"),
        ("uv.lock", 'source = { registry = "FOLDER" }\n'),
        ("uv.lock", 'source = { registry = ".." }\nwheels = [\n    { path = "NAME/tiny.whl" },\n]\n'),
        ("poetry.lock", '[package.source]\nurl = "file://FOLDER"\n'),
    ],
)
def test_an_install_from_a_local_index_that_is_gone_is_kept(world, repos, record, text):
    def install(name):
        checkout = repos.worktree(f"from-{name}")
        world.write(checkout / "requirements.txt", "-r requirements/base.txt\n")
        world.write(checkout / record, text.replace("FOLDER", str(repos.root / name)).replace("NAME", name))
        return venv(world, checkout)

    world.write(repos.root / "wheels/tiny.whl")
    lost, control = install("gone"), install("wheels")

    world.reclaim()

    assert (lost.exists(), control.exists()) == (True, False)


@pytest.mark.parametrize(("locked", "is_named"), [("tiny==1.0\n", True), ("tiny @ ../tiny\n", False)])
def test_a_fork_in_a_folder_with_the_packages_name_is_named(world, repos, locked, is_named):
    world.write((checkout := repos.worktree("task")) / "requirements.txt", locked)
    venv_from(world, checkout, world.write(repos.root / "tiny/setup.py").parent.as_uri())

    assert ("this copy of tiny-1.0" in world.run("approve", world.scan().plan_id, "--yes").out) == is_named


# As each manager records a tarball two folders above the member `web`.
LOCAL_SOURCES = [
    (npm, "node_modules/.package-lock.json", '{"packages": {"node_modules/left": {"resolved": "file:../tool.tgz"}}}'),
    (npm, "node_modules/.package-lock.json", '{"packages": {"left": {"resolved": "git+file://HERE/tool.tgz#1f"}}}'),
    (pnpm, "pnpm-lock.yaml", "packages:\n  left@file:../tool.tgz:\n    specifier: file:../../tool.tgz\n"),
    (bun, "bun.lock", '    "web": {\n      "left": "file:../../tool.tgz"\n    },\n "left": ["left@../../tool.tgz"]'),
    (yarn, "yarn.lock", '"left@file:../tool.tgz":\n  resolved "file:../tool.tgz#e3"\n'),
    (yarn, "yarn.lock", '"left@file:../../tool.tgz::locator=web%40workspace%3Aweb":\n'),
]


@pytest.mark.parametrize(("make", "record", "text"), LOCAL_SOURCES)
def test_a_package_whose_local_source_is_gone_keeps_its_install(world, repos, make, record, text):
    def install(place):
        checkout = repos.worktree(f"{place}/task")
        if make is not npm:
            world.write(checkout / record, text)
        top = build(world, checkout, make)
        if make is npm:
            world.write(checkout / record, text.replace("HERE", str(checkout.parent)))
        return top

    only_copy, control = install("lost"), install("control")
    world.write(repos.root / "control/tool.tgz")

    world.reclaim()

    assert (only_copy.exists(), control.exists()) == (True, False)


def test_a_tarball_that_was_packed_again_keeps_its_install(world, repos):
    checksum = base64.b64encode(hashlib.sha512(b"first").digest()).decode()
    left = {"resolved": "file:../tool.tgz", "integrity": f"sha512-{checksum}"}
    tops = []
    for content in ("second", "first"):
        tops.append(top := build(world, repos.worktree(f"{content}/task"), npm))
        mark = world.write(top / ".package-lock.json", json.dumps({"packages": {"node_modules/left": left}}))
        os.utime(world.write(repos.root / content / "tool.tgz", content), (mark.stat().st_mtime + 5,) * 2)

    world.reclaim()

    assert [each.exists() for each in tops] == [True, False]


def test_a_command_that_npm_rewrites_just_after_linking_it_is_no_edit(world, repos):
    def install(place, seconds):
        top, finish = npm(world, repos.worktree(place))
        (top / ".bin").mkdir()
        (top / ".bin/left").symlink_to("../left/index.js")
        dated(top / ".bin", 2)
        dated(top / "left/index.js", seconds).chmod(0o755)
        finish()
        return top

    edited, rewritten = install("edited", 4), install("rewritten", 2.02)

    world.reclaim()

    assert (edited.exists(), rewritten.exists()) == (True, False)


def test_a_slow_install_script_is_no_edit(world, repos):
    top, finish = npm(world, repos.worktree("linked"))
    dated(world.write(top / "left/package.json", '{"scripts": {"postinstall": "make"}}'), 0)
    (top / ".bin").mkdir()
    (top / ".bin/left").symlink_to("../left/index.js")
    dated(top / ".bin", 2)
    dated(world.write(top / "left/addon.node"), 20)
    finish()

    world.reclaim()

    assert not top.exists()


@pytest.mark.parametrize("place", ["worktree", "clone", "scratchpad"])
@pytest.mark.parametrize("make", [npm, bun])
def test_the_preview_names_a_package_that_the_lock_file_lacks(world, claude, repos, place, make):
    path = claude.session(project="src/site", scratchpad=True).scratchpad / "try" if place == "scratchpad" else "try"
    top, finish = make(world, repos.worktree(path) if place == "worktree" else repos.clone(path))
    unpack(world, top / "unsaved")
    os.utime(top / "unsaved")
    finish()

    run = world.run("approve", world.scan().plan_id, "--yes")

    assert "does not name unsaved" in run.out
    assert "left" not in run.out.partition("does not name")[2].partition("\n")[0]
    assert not top.exists()


def test_the_preview_names_a_linked_package_that_the_lock_file_lacks(world, repos):
    top, finish = npm(world, checkout := repos.worktree("task"))
    (top / "mine").symlink_to(world.write("src/mine/index.js").parent)
    (top / "member").symlink_to(checkout / "src")
    finish()

    assert world.reclaim().item(path=str(top), outcome="deleted")["note"].endswith("does not name mine")


@pytest.mark.parametrize("is_own", [True, False])
def test_an_editable_fork_outside_the_checkout_is_named(world, repos, is_own):
    world.write((checkout := repos.worktree("task")) / "requirements.txt", "tiny==1.0")
    top = venv_from(
        world, checkout, (checkout if is_own else world.home / "fork").as_uri(), dir_info={"editable": True}
    )

    assert ("this copy of tiny-1.0" in world.reclaim().item(path=str(top), outcome="deleted")["note"]) != is_own


def venv_from(world, checkout, url, **more):
    top, origin = venv(world, checkout), "tiny-1.0.dist-info/direct_url.json"
    world.write(top / SITE / origin, json.dumps({"url": url, **more}))
    with open(top / SITE / "tiny-1.0.dist-info/RECORD", "a") as record:
        record.write(f"{origin},,\n")
    return top


def test_an_install_stays_if_its_source_is_gone_or_goes_with_a_scratchpad(world, claude, repos):
    scratch = world.write(claude.session(project="src/site", scratchpad=True).scratchpad / "tiny.whl")
    sources = [scratch, repos.root / "gone.whl", world.write(repos.root / "my tool.whl")]
    installs = [venv_from(world, repos.worktree(f"w{n}"), each.as_uri()) for n, each in enumerate(sources)]

    world.reclaim()

    assert [each.exists() for each in (scratch, *installs)] == [False, True, True, False]


@pytest.mark.parametrize(
    ("wanted", "url", "named"),
    [
        *((wanted, "", "") for wanted in ("tiny", "Tiny[a]==1.0.0", "tiny==1.*", "tiny>=0.5", "not-tiny==2\ntiny")),
        ("tiny==2.0", "", "tiny-1.0"),
        ('name = "tiny"\nversion = "2.0"', "", "tiny-1.0"),
        ("tiny==1.0", "https://fork.invalid/tiny.whl", "this copy of tiny-1.0"),
        ("tiny @ https://fork.invalid/tiny.whl", "https://fork.invalid/tiny.whl", ""),
    ],
)
def test_another_version_or_fork_of_a_python_package_is_named(world, repos, wanted, url, named):
    world.write((checkout := repos.worktree("task")) / "requirements.txt", wanted)
    top = venv_from(world, checkout, url)

    assert world.reclaim().item(path=str(top), outcome="deleted")["note"].partition("does not name ")[2] == named


def test_another_version_or_fork_of_an_npm_package_is_named(world, repos):
    top, _finish = npm(world, checkout := repos.worktree("task"))
    locked = {f"node_modules/{name}": {"version": "1", "integrity": "a"} for name in ("left", "@team/right", "same")}
    world.write(checkout / "package-lock.json", json.dumps({"packages": locked}))
    locked["node_modules/left"]["version"], locked["node_modules/@team/right"]["integrity"] = "2", "b"
    world.write(top / ".package-lock.json", json.dumps({"packages": locked}))

    note = world.reclaim().item(path=str(top), outcome="deleted")["note"]

    assert note.endswith("does not name this copy of left@2, this copy of @team/right@1")


@pytest.mark.parametrize("links", ["--symlinks", "--copies"])
def test_an_edited_pyvenv_cfg_or_a_wrapper_for_python_keeps_an_environment(world, repos, links):
    tops = configured, wrapped, _control = [repos.worktree(f"w{n}") / ".venv" for n in range(3)]
    for top in tops:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", links, top], check=True)
        world.write(top.parent / ".gitignore", ".venv/\n")
    later(configured / "pyvenv.cfg")
    (wrapped / "bin/python").unlink()
    world.write(wrapped / "bin/python", '#!/bin/sh\nKEY=1 exec python3 "$@"\n')

    world.reclaim()

    assert [top.exists() for top in tops] == [True, True, False]


WAYS = {
    "scan": lambda world: world.reclaim(),
    "by kind": lambda world: world.reclaim("--kind", "worktree", "--kind", "scratchpad", "--kind", "cargo-target"),
    "cleanup": lambda world: cleanup(world, "--all"),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_proof_is_the_same_for_a_clone_an_orphan_and_a_scratchpad(world, claude, repos, way):
    def checkouts(name):
        scratchpad = claude.session(project="src/site", scratchpad=True).scratchpad
        return repos.clone(f"{name}-clone"), repos.orphan(f"{name}-orphan"), repos.clone(scratchpad / "clone")

    edited = [build(world, each, npm, "left/index.js", 1800) for each in checkouts("edited")]
    edited += [later(world.write(venv(world, each) / "bin/activate")) for each in checkouts("venv")]
    edited += [build(world, each, rust, "doc/design.md") for each in checkouts("rust")]
    edited += [world.write(each / "node_modules/unproven/index.js") for each in checkouts("unproven")]
    untouched = checkouts("untouched")
    for each in untouched:
        build(world, each, npm), build(world, each, rust), venv(world, each)

    WAYS[way](world)

    assert [path for path in edited if not path.exists()] == []
    assert [path for path in untouched if path.exists()] == []
