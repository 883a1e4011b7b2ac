"""What the shell offers at Tab. It only lists names, and offers nothing where anything is amiss."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from reclaimd.errors import ReclaimdError

if TYPE_CHECKING:
    from reclaimd.state.context import Context


def harnesses() -> list[str]:
    from reclaimd.sources import NAMES

    return list(NAMES)


def open_plans(ctx: typer.Context) -> list[str]:
    names = _names_in(ctx, lambda context: os.path.dirname(context.state.plan_file("any")))
    return [name.removesuffix(".toml") for name in names if name.endswith(".toml")]


def archived_items(ctx: typer.Context) -> list[str]:
    return _archived(ctx, "item")


def archived_plans(ctx: typer.Context) -> list[str]:
    return _archived(ctx, "plan")


def _archived(ctx: typer.Context, part: str) -> list[str]:
    from reclaimd.archives.format import ARCHIVE_NAME, archive_directory

    names = _names_in(ctx, lambda context: archive_directory(context.env))
    return sorted({match[part] for match in map(ARCHIVE_NAME.fullmatch, names) if match})


def _names_in(ctx: typer.Context, directory: Callable[["Context"], str]) -> list[str]:
    from reclaimd.commands.context import load_context
    from reclaimd.host.environment import current_environment

    # No callback has run, so the object is still the environment that `main` was given.
    config = ctx.params.get("config") or ctx.find_root().params.get("config")
    try:
        return sorted(os.listdir(directory(load_context(ctx.obj or current_environment(), config))))
    except (OSError, ReclaimdError):
        return []
