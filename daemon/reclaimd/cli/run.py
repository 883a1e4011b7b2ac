from pkgutil import resolve_name
from typing import Annotated

import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.options import Config
from reclaimd.host.environment import current_environment
from reclaimd.service.children import run_task_from_stdin


def run(
    ctx: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Work the inbox and whatever is due, then exit.")] = False,
    config: Config = None,
    job: Annotated[bool, typer.Option("--job", hidden=True)] = False,
    check: Annotated[bool, typer.Option("--check", hidden=True)] = False,
) -> None:
    """Run the service in the foreground.

    Example: reclaimd run --once
    """
    if job:
        run_task_from_stdin(ctx.obj.env or current_environment())
        return
    # By name, so that a child with one task to run does not import the scheduler and the watchers.
    serve = resolve_name("reclaimd.service.main:serve")
    context = open_context(ctx, config)
    if not check:  # Having loaded the service and the settings shows that this installation can run.
        raise typer.Exit(serve(context, once=once))
