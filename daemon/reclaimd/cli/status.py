import typer

from reclaimd.cli.common import Config, Format, FormatOption, open_context


def status(ctx: typer.Context, output: FormatOption = Format.TEXT, config: Config = None) -> None:
    """Say whether the service is well, and what to do if not.

    Example: reclaimd status --format json
    """
    from reclaimd.reports.status import status_lines
    from reclaimd.reports.terminal import print_json, print_lines
    from reclaimd.service.status import status_document

    context = open_context(ctx, config)
    document = status_document(context)
    if output is Format.JSON:
        print_json(document)
    else:
        print_lines(status_lines(document, context.env.home, context.env.now()))
