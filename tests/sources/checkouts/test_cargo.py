import json
import os
import subprocess

import pytest

from support import cargo
from support.system import mode
from support.worktrees import Repos, cleanup, register, unmounted, unreadable
from support.world import wait_for


@pytest.fixture
def repos(world):
    repos = Repos(world)
    world.directory = repos.main
    return repos


def project(world, name, make=cargo.target):
    path = cargo.crate(world, world.home / "code" / name)
    register(world, path)
    return make(world, path)


def stays(world, target, classification, reason=""):
    control = project(world, "control")
    before = {key: value for key, value in world.snapshot().items() if not key.startswith(str(control))}
    dry_run, _receipt = cleanup(world, "--cargo-targets")
    item = dry_run.item(path=str(target))
    assert (item["classification"], reason in item["reason"]) == (f"skipped_{classification}", True), item
    assert world.snapshot() == before


def used(path):
    return int(subprocess.check_output(["du", "-sk", path]).split()[0]) * 1024


def test_real_build_goes_but_not_the_current_repositorys_or_a_worktrees(world, repos):
    current, linked = cargo.build(world, repos.main), cargo.build(world, repos.worktree("linked"))
    other = project(world, "other", cargo.build)
    assert cargo.cargo(world, other.parent, "test", "--no-run", "--release").wait() == 0
    size = used(other)
    dry_run, receipt = cleanup(world, "--cargo-targets")
    assert dry_run.item(path=str(current))["classification"] == "skipped_current_repo"
    assert dry_run.item(path=str(linked))["classification"] == "skipped_active_worktree"
    assert receipt.item(path=str(other))["bytes"] == receipt["summary"]["freed_bytes"] == size
    assert (current.exists(), linked.exists(), other.exists()) == (True, True, False)
    assert cargo.build(world, other.parent).exists()
    assert world.reclaim("--kind", "build-output").item(path=str(linked))["outcome"] == "deleted"


def test_target_being_run_from_stays(world, repos):
    target = project(world, "served", cargo.build)
    program = subprocess.Popen([target / "debug/my-app"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    world.own(program).stdout.readline()
    stays(world, target, "running_session", "my-app")


def test_target_being_built_stays(world, repos):
    target = project(world, "building", lambda _world, path: path / "target")
    wait = 'std::fs::write("started", "").unwrap(); while !std::path::Path::new("go").exists() { pause() }'
    pause = "fn pause() { std::thread::sleep(std::time::Duration::from_millis(50)) }"
    world.write(target.parent / "build.rs", f"{pause} fn main() {{ {wait} }}")
    build = cargo.cargo(world, target.parent, "build")
    try:
        wait_for((target.parent / "started").exists)
        stays(world, target, "running_session", "a build holds")
    finally:
        world.write(target.parent / "go")
    assert build.wait() == 0


def test_directory_that_was_there_before_the_first_build_stays(world, repos):
    world.write("code/old/target/thesis.txt")
    stays(world, project(world, "old", cargo.build), "ambiguous", "CACHEDIR.TAG")


@pytest.mark.parametrize("name", ["notes.txt", "debug/app.db", "debug/my-app.toml", "data/a", "tmp/clone/.git/HEAD"])
def test_target_holding_something_else_stays(world, repos, name):
    target = project(world, "mixed")
    world.write(target / name)
    stays(world, target, "dirty")


@pytest.mark.parametrize("name", ["config", "config/accounts.toml", "my-app.d/local.conf"])
def test_data_named_like_a_dependency_stays(world, repos, name):
    target = project(world, "mixed")
    (target / "debug/my-app.d").unlink()
    for built in ("config-0123.d", "libconfig-0123.rlib"):
        world.write(target / "debug/deps" / built)
    world.write(target / "debug" / name)
    stays(world, target, "dirty", "Cargo did not make")


def test_a_script_in_the_programs_place_keeps_the_target(world, repos):
    (program := (target := project(world, "wrapped")) / "debug/my-app").unlink()
    world.write(program, "#!/bin/sh\nexec ./deps/my_app-0123456789abcdef --verbose\n")
    stays(world, target, "dirty", "Cargo did not make debug/my-app")


def test_a_patched_program_keeps_the_target_and_a_plain_copy_does_not(world, repos):
    patched, copied = project(world, "patched"), project(world, "copied")
    for target, content in ((patched, "Program"), (copied, "program")):
        (target / "debug/my-app").unlink()
        world.set_age(world.write(target / "debug/my-app", content * 9000), days=80)

    world.reclaim()

    assert (patched.exists(), copied.exists()) == (True, False)


def test_a_copy_of_an_rlib_may_be_older_than_its_original_but_not_newer(world, repos):
    stale, replaced, shared = (project(world, name) for name in ("stale", "replaced", "shared"))
    for target, days, ending in ((stale, 100, "rlib"), (replaced, 80, "rlib"), (shared, 100, "so")):
        world.set_age(world.write(target / f"debug/deps/libshop-0123456789abcdef.{ending}", "compiled again"), days=90)
        world.set_age(world.write(target / f"debug/libshop.{ending}", "another"), days=days)
    world.set_age(world.write(stale / "debug/deps/libshop.so", "linked again"), days=90)
    world.set_age(world.write(stale / "debug/libshop.so", "linked"), days=100)
    world.write(stale / "debug/deps/shop.d")

    world.reclaim()

    assert (stale.exists(), replaced.exists(), shared.exists()) == (False, True, True)


def test_a_file_with_the_name_of_a_test_keeps_the_target(world, repos):
    target = project(world, "tested")
    world.write(target / "debug/deps/config-0123456789abcdef", "program" * 9000)
    world.write(target / "debug/config", "theme = dark")
    stays(world, target, "dirty", "Cargo did not make debug/config")


def test_the_main_checkouts_target_stays_for_a_command_that_runs_in_its_worktree(world, repos):
    target, control = cargo.target(world, repos.main), project(world, "control")
    register(world, repos.main)
    world.directory = repos.worktree(world.home / "src/feature")

    world.reclaim()

    assert (target.exists(), control.exists()) == (True, False)


def in_new_layout(world, path):
    return cargo.target(world, path, new_layout=True)


def test_target_in_the_new_layout_goes_alone_or_with_its_clone(world, repos):
    target, clone = project(world, "new", in_new_layout), repos.clone("clone")
    in_new_layout(world, clone)
    for name in ("fingerprint/lib-shop", "out/libshop.rlib", "out/shop.d"):
        world.write(target / "debug/build/shop/4567" / name)
    for name in ("libshop.rlib", "libshop.d"):
        world.write(target / "debug" / name)
    cleanup(world, "--all")
    assert (target.exists(), clone.exists()) == (False, False)


@pytest.mark.parametrize("name", ["app.db", "config", "settings"])
def test_target_in_the_new_layout_holding_something_else_stays(world, repos, name):
    target = project(world, "mixed", in_new_layout)
    library = ("config/4567/fingerprint/lib-config", "config/4567/out/config-4567.d")
    build_script = ("my-app/89ab/fingerprint/run-build-script", "my-app/89ab/run/stdout", "my-app/89ab/out/settings")
    for built in (*library, *build_script):
        world.write(target / "debug/build" / built)
    world.write(target / "debug" / name)
    stays(world, target, "dirty", f"Cargo did not make debug/{name}")


def test_another_tools_tag_is_no_proof(world, repos):
    target = project(world, "tagged")
    world.write(target / "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n")
    stays(world, target, "ambiguous")


def test_tracked_target_stays(world, repos):
    other = Repos(world, "other")
    target = cargo.target(world, cargo.crate(world, other.main / "rust"))
    other.git(other.main, "add", "-f", target / "debug/my-app")
    register(world, other.main)
    stays(world, target, "dirty", "git tracks rust/target/debug/my-app")
    other.git(other.main, "reset")
    cleanup(world, "--cargo-targets")
    assert not target.exists()


def test_target_in_a_repository_is_ambiguous_without_git(world, repos):
    other = Repos(world, "other").main
    register(world, other)
    world.variables["PATH"] = str(world.home)
    stays(world, cargo.target(world, other), "ambiguous", "git cannot be run")


def test_recent_target_stays_by_its_newest_file(world, repos):
    target = project(world, "fresh")
    world.set_age(target / "debug/deps/my_app-0123456789abcdef", days=3)
    stays(world, target, "recent")


def test_linked_target_and_its_destination_stay(world, repos):
    destination = project(world, "real")
    link = project(world, "linking", lambda _world, path: path / "target")
    link.symlink_to(destination)
    stays(world, link, "ambiguous", "symbolic link")
    assert destination.exists()


@pytest.mark.parametrize("whose", ["the repository's", "the user's", "CARGO_HOME"])
def test_target_that_the_current_repository_builds_in_stays(world, repos, whose):
    target = project(world, "shared")
    folder = (repos.main if whose == "the repository's" else world.home) / ".cargo"
    if whose == "CARGO_HOME":
        world.variables[whose] = str(folder := world.home / "rust")
    world.write(folder / "config.toml", f'[build]\ntarget-dir = "{target}"\n')
    stays(world, target, "protected", "other projects build in it")


@pytest.mark.parametrize(
    ("hide", "part"),
    [
        *((unreadable, part) for part in (".", ".cargo", ".cargo/config.toml")),
        *((unmounted, part) for part in (".cargo", ".cargo/config.toml")),
    ],
)
def test_target_stays_while_a_project_that_may_build_in_it_cannot_be_read(world, repos, hide, part):
    shared, control = project(world, "shared"), project(world, "control")
    builder = project(world, "builder", lambda _world, path: path)
    world.write(builder / ".cargo/config.toml", f'[build]\ntarget-dir = "{shared}"\n')
    with hide(world, builder / part):
        dry_run, _receipt = cleanup(world, "--cargo-targets")
    reason = dry_run.item(path=str(shared), classification="skipped_ambiguous")["reason"]
    assert f"cannot tell whether {builder} builds in it" in reason
    cleanup(world, "--cargo-targets")
    assert (shared.exists(), control.exists()) == (True, False)


def test_target_stays_while_its_repositorys_index_cannot_be_seen(world, repos):
    other = Repos(world, "other").main
    register(world, other)
    target = cargo.target(world, other)
    with unmounted(world, other / ".git/index"):
        stays(world, target, "ambiguous", "which is not there")
    cleanup(world, "--cargo-targets")
    assert not target.exists()


def test_target_of_a_current_repository_under_a_worktree_root_stays(world, repos):
    world.directory = repos.clone("current") / "src"
    stays(world, cargo.target(world, cargo.crate(world, world.directory.parent / "rust")), "current_repo")


def test_target_of_a_current_project_that_is_no_repository_stays(world):
    target = project(world, "plain")
    world.directory = target.parent / "src"
    stays(world, target, "current_repo")


def test_mavens_target_is_no_item(world, repos):
    world.write(repos.main / "target/classes/App.class")
    assert world.scan()["items"] == []


def test_target_with_a_read_only_directory_stays_whole(world, repos):
    target = project(world, "stuck")
    before = world.snapshot()
    with mode(target / "debug/deps", 0o555):
        cleanup(world, "--cargo-targets", code=1)
    assert world.snapshot() == before

    cleanup(world, "--cargo-targets")

    assert not target.exists()


def test_target_in_a_clean_clone_is_part_of_it(world, repos):
    clone = repos.clone("clone")
    cargo.target(world, clone)
    size = used(clone)
    dry_run, _receipt = cleanup(world, "--all")
    assert (dry_run.item()["path"], dry_run["summary"]["bytes"]) == (str(clone), size)
    assert not clone.exists()


def test_target_in_a_dirty_clone_goes_alone_and_counts_once(world, repos):
    clone = repos.clone("clone")
    target, notes = cargo.target(world, clone), world.write(clone / "notes.txt")
    control = used(repos.clone("control"))
    size, targets_size = used(clone) + control, used(target) + control
    dry_run, _receipt = cleanup(world, "--all")
    assert (dry_run["summary"]["bytes"], dry_run["summary"]["candidate_bytes"]) == (size, targets_size)
    assert (target.exists(), notes.exists()) == (False, True)


@pytest.mark.parametrize("what", ["pin", "age", "build"])
def test_what_keeps_a_target_keeps_the_clone_around_it(world, repos, what):
    clone, control = repos.clone("clone"), repos.clone("control")
    target = cargo.target(world, clone)
    if what == "pin":
        pins = {"format": 1, "items": [world.scan("--kind", "cargo-target").item()["id"]], "paths": []}
        world.write(".local/share/reclaimd/pins.json", json.dumps(pins))
    elif what == "age":
        world.configure('[older_than]\ncargo_target = "200d"\n')
    else:
        world.spawn("cargo", lock=[target / "debug/.cargo-lock"])
    world.reclaim()
    assert (os.path.exists(target / "debug/my-app"), control.exists()) == (True, False)
