"""The `reclaimd` command."""

import gc
import io
import os
import signal
import sqlite3
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from reclaimd import __version__
from reclaimd.cli.failures import AfterReport, report_failure
from reclaimd.cli.loading import LazyCommands
from reclaimd.cli.options import Config, Invocation
from reclaimd.errors import HistoryLost, ReclaimdError
from reclaimd.host.signals import interrupt_on_signals

if TYPE_CHECKING:
    from reclaimd.host.environment import Environment

_INTERRUPTED = 128 + signal.SIGINT  # Typer's exit status after a KeyboardInterrupt.

app = typer.Typer(
    cls=LazyCommands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"reclaimd {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    ctx: typer.Context,
    config: Config = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Shows what coding agents leave on disk, and deletes only what you approve.

    Start with `reclaimd scan`, which deletes nothing.
    """
    ctx.obj = ctx.obj._replace(config=config)


def main(arguments: Sequence[str], env: "Environment | None" = None) -> int:
    """Run one command line, and return its exit status."""
    invoke = partial(app, prog_name="reclaimd", obj=Invocation(env, arguments), standalone_mode=False)
    try:
        try:
            return invoke(list(arguments)) or 0
        except HistoryLost:
            # Beginning again is safe: no plan outlives the history, so none can be applied twice.
            return invoke(list(arguments)) or 0
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else 1
    except typer.Abort:
        return 1
    except AfterReport as after:
        return report_failure(after.failure, arguments, on_stdout=False)
    except (ReclaimdError, OSError, sqlite3.Error, typer.TyperException) as failure:
        return report_failure(failure, arguments)


def run(arguments: Sequence[str] | None = None, env: "Environment | None" = None) -> None:
    # Collect garbage seldom. A scan makes many objects and few cycles, and would spend a sixth of its time on it.
    gc.set_threshold(2_000_000, 50, 50)
    if sys.getfilesystemencoding() != "utf-8":
        # Harnesses record paths in UTF-8. Under another locale, a kept project would not match its own directory.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed, so the next file that is opened would take its place.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # A title need not fit the terminal's encoding.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signals = interrupt_on_signals()
    try:
        status = main(sys.argv[1:] if arguments is None else arguments, env)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    gc.freeze()  # Or Python would search all that is left for cycles before it exits.
    sys.exit(128 + signals[0] if signals and status == _INTERRUPTED else status)
