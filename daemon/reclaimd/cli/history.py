from typing import Annotated

import typer

from reclaimd.cli.common import open_context, parsed
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.reports.history import print_trend, trend_document
from reclaimd.reports.terminal import print_json
from reclaimd.sources import SHARED
from reclaimd.state.history.trends import read_trend
from reclaimd.units import DAY, parse_age


def history(
    ctx: typer.Context,
    since: Annotated[
        str | None, typer.Option(metavar="AGE", help="How far to look back, such as 52w. The default is 30d.")
    ] = None,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Show how the stores grew, what reclaimd freed, and what disappeared without it. Does not scan.

    Example: reclaimd history --since 12w
    """

    context = open_context(ctx, config)
    period_seconds = parsed("--since", since, parse_age) or 30 * DAY
    with context.state.history() as database:
        trend = read_trend(database, context.env.now(), period_seconds, SHARED)
    if output is Format.JSON:
        print_json(trend_document(trend))
    else:
        print_trend(context, trend)
