"""Builds Cargo projects: by hand in the shape that Cargo writes, or with the real `cargo build`."""

import os
import pwd
import shutil
import subprocess

import pytest

from support.worktrees import register

MAIN = "fn main() { println!(); std::io::stdin().read_line(&mut String::new()).unwrap(); }\n"
# A container's user may have no entry, and so no home.
REAL_HOME = next((user.pw_dir for user in pwd.getpwall() if user.pw_uid == os.getuid()), "/nonexistent")
# Read on import, before a test replaces the variables. rustup finds its toolchain by this.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or f"{REAL_HOME}/.rustup"


def crate(world, path):
    world.write(path / "Cargo.toml", '[package]\nname = "my-app"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n')
    world.write(path / "src/main.rs", MAIN)
    return path


def target(world, project, *, new_layout=False):
    """Only the target. `crate` writes the project. The new layout is that of `-Zbuild-dir-new-layout`."""
    unit = "build/my-app/0123456789abcdef"
    fingerprint = f"{unit}/fingerprint" if new_layout else ".fingerprint/my-app-0123456789abcdef"
    program = f"{unit}/out/my_app" if new_layout else "deps/my_app-0123456789abcdef"
    top = project / "target"
    world.write(top / "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n# created by cargo\n")
    world.write(top / ".rustc_info.json", "{}")
    for name in (".cargo-lock", f"{fingerprint}/bin-my-app", "my-app.d"):
        world.write(top / "debug" / name, "")
    os.link(world.write(top / "debug" / program, "program" * 9000), top / "debug/my-app")
    world.write(top / "debug/incremental/my_app-0123/s-abc/dep-graph.bin", "cache" * 9000)
    return top


def cargo(world, project, *arguments, **options):
    """Starts the real cargo, or skips the test."""
    variables = world.variables | {"RUSTUP_HOME": RUSTUP_HOME, "CARGO_HOME": str(world.base / "cargo-home")}
    if not shutil.which("cargo") or subprocess.run(["cargo", "-V"], env=variables, capture_output=True).returncode:
        pytest.skip("cargo is not installed")
    return world.own(subprocess.Popen(["cargo", *arguments, "--offline", "-q"], cwd=project, env=variables, **options))


def build(world, project):
    assert cargo(world, crate(world, project), "build").wait() == 0
    return project / "target"


def populate(world):
    project = crate(world, world.home / "src/engine")
    target(world, project)
    register(world, project)
