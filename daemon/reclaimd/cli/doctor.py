import typer

from reclaimd.cli.common import open_context
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.reports.doctor import doctor_document, doctor_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.service.doctor.checks import run_checks


def doctor(ctx: typer.Context, output: FormatOption = Format.TEXT, config: Config = None) -> None:
    """Check that reclaimd works safely on this machine.

    It tries the real code on a made-up session in a temporary directory, and sends one test notification to the
    desktop. It reads none of your agents' data, so its output can go into a bug report. It exits 1 if a check fails.

    Example: reclaimd doctor --format json
    """

    checks = run_checks(open_context(ctx, config))
    if output is Format.JSON:
        print_json(doctor_document(checks))
    else:
        print_lines(doctor_lines(checks))
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)
