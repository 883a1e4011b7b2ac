"""Builds amplihack's `session-state` directories."""


def session(world, name, *, under=".amplihack"):
    return world.write(f"{under}/session-state/{name}/state.json", "{}").parent


def populate(world):
    session(world, "first")
    session(world, "second", under=".claude")
