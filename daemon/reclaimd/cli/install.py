from typing import Annotated

import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.options import Config
from reclaimd.errors import ReclaimdError
from reclaimd.reports.doctor import check_lines
from reclaimd.reports.terminal import print_lines
from reclaimd.service import installation
from reclaimd.service.doctor.checks import run_checks


def install(
    ctx: typer.Context,
    only_print: Annotated[bool, typer.Option("--print", help="Show what it would write, and change nothing.")] = False,
    config: Config = None,
) -> None:
    """Start the service, now and at every login.

    It runs the checks of `reclaimd doctor` first. Run it again after moving reclaimd, or after changing its variables
    or a harness's. After a change to the settings file, reloading the service is enough.

    Example: reclaimd install --print
    """

    context = open_context(ctx, config)
    if only_print:
        print_lines(installation.preview(context))
        return
    failed = [check for check in run_checks(context, with_manager=False) if not check.ok]
    print_lines([*check_lines(failed), ""] if failed else ["The checks of `reclaimd doctor` passed."])
    if any(check.essential for check in failed):
        raise ReclaimdError(
            "deleting may not be safe on this machine, so the service was not installed. Nothing was changed.",
            remedy="Fix what failed, and try again.",
        )
    print_lines(installation.install(context))
