"""Lists names for the shell to complete. After any error it lists none."""

import os
from collections.abc import Callable

import typer

from reclaimd.errors import ReclaimdError
from reclaimd.host.environment import current_environment
from reclaimd.scan.context import load_context
from reclaimd.state.context import Context


def open_plans(ctx: typer.Context) -> list[str]:
    names = names_in(ctx, lambda context: os.path.dirname(context.state.plan_file("any")))
    return [name.removesuffix(".toml") for name in names if name.endswith(".toml")]


def names_in(ctx: typer.Context, directory: Callable[[Context], str]) -> list[str]:
    """List one of reclaimd's own directories."""
    # No callback has run, so the settings file is still only among the parameters.
    config = ctx.params.get("config") or ctx.find_root().params.get("config")
    try:
        return sorted(os.listdir(directory(load_context(ctx.obj.env or current_environment(), config))))
    except (OSError, ReclaimdError):
        return []
