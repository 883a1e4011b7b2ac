import typer

from reclaimd.cli.common import environment_of
from reclaimd.reports.terminal import print_lines
from reclaimd.service import installation


def uninstall(ctx: typer.Context) -> None:
    """Stop and remove the service. Your data stays.

    Example: reclaimd uninstall
    """

    # The settings are not read, so that a mistake in them cannot stand in the way.
    print_lines(installation.uninstall(environment_of(ctx)))
