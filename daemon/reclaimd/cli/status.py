from typing import Annotated

import typer

from reclaimd.cli.common import environment_of, open_context
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import UsageError
from reclaimd.reports.status import Status, status_document, status_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.service.status import read_status


def status(
    ctx: typer.Context,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if there is a problem. Invalid settings count as one.")
    ] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Say whether the service is well, and what to do if not.

    Example: reclaimd status --check --json
    """
    env = environment_of(ctx)
    try:
        context = open_context(ctx, config)
    except UsageError as error:
        if not check:
            raise
        found = Status(host=env.host, problems=[error.line[:1].upper() + error.line[1:]])
    else:
        found = read_status(context)
    if output is Format.JSON:
        print_json(status_document(found))
    else:
        print_lines(status_lines(found, env.home, env.now()))
    if check and found.problems:
        raise typer.Exit(1)
