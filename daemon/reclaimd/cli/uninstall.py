import typer

from reclaimd.cli.options import Invocation
from reclaimd.host.environment import current_environment
from reclaimd.reports.terminal import print_lines
from reclaimd.service import installation


def uninstall(ctx: typer.Context) -> None:
    """Stop and remove the service. Your data stays.

    Example: reclaimd uninstall
    """

    # The settings are not read, so that a mistake in them cannot stand in the way.
    invocation: Invocation = ctx.obj
    print_lines(installation.uninstall(invocation.env or current_environment()))
