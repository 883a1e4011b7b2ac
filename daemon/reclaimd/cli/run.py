from typing import Annotated

import typer

from reclaimd.cli.common import Config, open_context


def run(
    ctx: typer.Context,
    once: Annotated[bool, typer.Option("--once", help="Work the inbox and whatever is due, then exit.")] = False,
    config: Config = None,
) -> None:
    """Run the service in the foreground.

    Example: reclaimd run --once
    """
    from reclaimd.service.main import serve

    raise typer.Exit(0 if serve(open_context(ctx, config), once=once) else 1)
