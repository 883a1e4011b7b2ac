"""Builds any harness's store by its name."""

from importlib import import_module

from support import reported


def populate(world, *names):
    """A store is a layout in `reported.py`, or else `support/<its name>.py` has a `populate`."""
    for name in names:
        if name in reported.LAYOUTS:
            reported.populate(world, name)
        else:
            import_module(f"support.{name}").populate(world)
