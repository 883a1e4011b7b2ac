from typing import Annotated

import typer

from reclaimd.cli.common import open_context, recover_if_idle
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import ReclaimdError
from reclaimd.reports.digest.summary import digest_document, digest_lines, digest_message
from reclaimd.reports.progress import progress
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.caller import current_caller
from reclaimd.service.notify.queue import notify
from reclaimd.service.tasks.digest import publish


def digest(
    ctx: typer.Context,
    send: Annotated[bool, typer.Option("--send", help="Also send it to the desktop and to notify.urls.")] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Scan, and sum up the week as Markdown and as a web page. Deletes nothing.

    Example: reclaimd digest --send
    """

    context = open_context(ctx, config)
    recover_if_idle(context)
    with progress("Scanning") as advance:
        made = publish(context, current_caller(context.env), advance)
    if output is Format.JSON:
        print_json(digest_document(made) | {"host": context.env.host})
    else:
        print_lines(digest_lines(made))
    if send and not (context.settings.notify.desktop or context.settings.notify.urls):
        raise ReclaimdError(
            "the digest was saved, but there is nowhere to send it.", remedy="Set notify.desktop or notify.urls."
        )
    if send and (problems := notify(context, digest_message(made))):
        raise ReclaimdError(
            "\n".join(["the digest was saved, but did not reach every target.", *problems]),
            remedy="The service tries again for a week.",
        )
