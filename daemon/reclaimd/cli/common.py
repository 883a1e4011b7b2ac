"""Steps that several commands share."""

import sys
from collections.abc import Callable
from typing import TypeVar

import typer

from reclaimd.cli.options import Invocation
from reclaimd.errors import UsageError
from reclaimd.host.environment import Environment, current_environment
from reclaimd.scan.context import load_context
from reclaimd.state.context import Context
from reclaimd.state.history.plans import owes_receipts

T = TypeVar("T")


def open_context(ctx: typer.Context, config: str | None) -> Context:
    """Read the settings that this command line names."""
    return load_context(environment_of(ctx), config or ctx.obj.config)


def environment_of(ctx: typer.Context) -> Environment:
    invocation: Invocation = ctx.obj
    return invocation.env or current_environment()


def parsed(option: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}.", remedy="Nothing was changed.") from None


def at_terminal() -> bool:
    """Say whether someone can see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def recover_if_idle(context: Context) -> None:
    """Write any receipt that is owed, unless a plan is being applied."""
    with context.state.history() as history:
        owed = owes_receipts(history)
    if owed:
        with context.state.lock("apply") as idle:
            if idle:
                from reclaimd.reclaim.crashes.recovery import recover  # noqa: PLC0415 - A scan seldom needs it.

                recover(context)
