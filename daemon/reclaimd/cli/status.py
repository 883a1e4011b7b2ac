import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.reports.status import status_document, status_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.service.status import read_status


def status(ctx: typer.Context, output: FormatOption = Format.TEXT, config: Config = None) -> None:
    """Say whether the service is well, and what to do if not.

    Example: reclaimd status --format json
    """

    context = open_context(ctx, config)
    found = read_status(context)
    if output is Format.JSON:
        print_json(status_document(found))
    else:
        print_lines(status_lines(found, context.env.home, context.env.now()))
