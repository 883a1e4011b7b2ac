from typing import Annotated

import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.options import Config
from reclaimd.reports.terminal import print_lines
from reclaimd.service import installation


def install(
    ctx: typer.Context,
    only_print: Annotated[bool, typer.Option("--print", help="Show what it would write, and change nothing.")] = False,
    config: Config = None,
) -> None:
    """Start the service, now and at every login.

    Run it again after moving reclaimd, or after changing a setting or a harness's variables.

    Example: reclaimd install --print
    """

    context = open_context(ctx, config)
    print_lines(installation.preview(context) if only_print else installation.install(context))
