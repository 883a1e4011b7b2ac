"""Leaves a tree that a killed removal had set aside."""

from support.cargo import crate, target
from support.faults import run_until_killed
from support.worktrees import register


def populate(world):
    project = crate(world, world.home / "src/halted")
    target(world, project)
    register(world, project)
    plan = world.scan("--project", project).plan_id
    run_until_killed(world, ["approve", plan, "--yes"], before_unlinking="dep-graph.bin")
    world.work_inbox()
