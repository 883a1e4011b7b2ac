from typing import Annotated

import typer

from reclaimd.cli.common import Config, open_context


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
        from reclaimd.host.environment import current_environment
        from reclaimd.service.children import run_task_from_stdin

        run_task_from_stdin(ctx.obj.env or current_environment())
        return
    from reclaimd.service.main import import_service, serve

    context = open_context(ctx, config)
    if check:
        import_service()
        return
    raise typer.Exit(serve(context, once=once))
