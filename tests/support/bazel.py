"""Builds Bazel's output bases."""

import hashlib

from support.npx import with_agent


def output_base(world, workspace, *, root=".cache/bazel/_bazel_dev"):
    with_agent(world)
    base = world.home / root / hashlib.md5(bytes(workspace)).hexdigest()
    world.write(base / "DO_NOT_BUILD_HERE", str(workspace))
    world.write(base / "lock", "")
    world.write(base / "execroot/_main/bazel-out/bin/app", "built")
    return base


def populate(world):
    output_base(world, world.write("src/monorepo/MODULE.bazel").parent)
    output_base(world, world.home / "src/monorepo-fix")
