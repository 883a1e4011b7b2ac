from dataclasses import replace
from typing import Annotated

import typer

from reclaimd.cli.common import environment_of
from reclaimd.cli.options import Config
from reclaimd.errors import ReclaimdError
from reclaimd.scan.context import load_context
from reclaimd.service.children import run_task_from_stdin
from reclaimd.service.health import service_status


def run(
    ctx: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Apply approved plans, run due jobs, then exit.")] = False,
    config: Config = None,
    job: Annotated[bool, typer.Option("--job", hidden=True)] = False,
    check: Annotated[bool, typer.Option("--check", hidden=True)] = False,
) -> None:
    """Run the service in the foreground.

    Example: reclaimd run --once
    """
    env = replace(environment_of(ctx), is_service=True)
    if job:
        run_task_from_stdin(env)
        return
    from reclaimd.service.main import serve  # noqa: PLC0415 - A child process needs no scheduler or watchers.

    try:
        context = load_context(env, config or ctx.obj.config)
    except ReclaimdError as error:
        if not (check or once):
            error.exit_code = service_status(env, error.exit_code)
        raise
    if not check:  # Having loaded the service and the settings shows that this installation can run.
        raise typer.Exit(serve(context, once=once))
