import shutil
import sys
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, NoReturn

import typer

from reclaimd.cli.common import at_terminal, open_context
from reclaimd.cli.completion import open_plans
from reclaimd.cli.editor import open_in_editor, page
from reclaimd.cli.filters import Harnesses, Kinds, MaxLoss, Project, selection_of
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.cli.question import approved
from reclaimd.commands.applying import apply_choice
from reclaimd.commands.approve import STILL_USABLE, Review, check_review, open_plan, review_plan
from reclaimd.errors import PlanRefused
from reclaimd.host.signals import stop_requests
from reclaimd.reports.plan import edit_lines, left_out_lines, preview_lines, question
from reclaimd.reports.preview import kept_lines, summary_lines
from reclaimd.reports.progress import progress
from reclaimd.reports.receipt import receipt_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.state.context import Context

Archive = Annotated[bool, typer.Option("--archive", help="First pack what cannot be rebuilt, for `reclaimd restore`.")]


def approve(
    ctx: typer.Context,
    plan: Annotated[
        str | None,
        typer.Argument(metavar="[PLAN]", help="A plan's id. The default is the newest.", autocompletion=open_plans),
    ] = None,
    harness: Harnesses = None,
    kind: Kinds = None,
    project: Project = None,
    max_loss: MaxLoss = None,
    edit: Annotated[bool, typer.Option("--edit", help="Choose in $EDITOR instead of on the full screen.")] = False,
    archive: Archive = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not pick or ask. Without a terminal, PLAN is needed too.")
    ] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Pick from a plan, preview it, confirm, and have it applied.

    Example: reclaimd approve --max-loss rebuildable

    Example: reclaimd approve --harness codex --archive
    """

    context = open_context(ctx, config)
    selection = selection_of(context, harness, kind, project, max_loss)
    if not at_terminal() and not (plan and yes):
        raise PlanRefused("there is no terminal to ask in", remedy="Review it, then run `reclaimd approve PLAN --yes`.")
    manifest = open_plan(context, plan, unasked=yes)
    editor = partial(open_in_editor, variables=context.env.variables) if edit else None
    # Imported late, since Textual is slow to load.
    pick = None if yes or edit else resolve_name("reclaimd.cli.view:pick")
    review = review_plan(context, manifest, selection, archive=archive, editor=editor, pick=pick, asks=not yes)
    confirm_and_apply(context, review, project=selection.project, asks=not yes, output=output)


def confirm_and_apply(context: Context, review: Review, *, project: str | None, asks: bool, output: Format) -> NoReturn:
    """Preview a choice, ask, have it applied and print the receipt. With no question, the preview has every path."""
    preview, stream = review.preview, sys.stderr if output is Format.JSON else sys.stdout
    edits = list(edit_lines(context, preview.manifest, review.files))
    is_empty = not (preview.going or preview.unarchivable)

    def every_path() -> list[str]:
        return [*(() if is_empty else (*preview_lines(context, preview), "")), *edits, *left_out_lines(review.left_out)]

    if asks and not is_empty:
        summary = summary_lines(context, preview, shutil.get_terminal_size().columns)
        print_lines([*summary, *kept_lines("\nLeft out", review.left_out), *(["", *edits] if edits else ())], stream)
    else:
        print_lines(every_path(), stream)
    check_review(review)
    if asks and not approved(question(context, preview, project), lambda: page(every_path(), context.env.variables)):
        raise PlanRefused("the answer was not `yes`", remedy=STILL_USABLE)
    activity = "Checking again, archiving and deleting" if preview.archive else "Checking again and deleting"
    with stop_requests() as should_stop, progress(activity):
        applied = apply_choice(context, preview.manifest, review.choice, should_stop)
    if output is Format.JSON:
        print_json(applied.receipt)
    else:
        print_lines(receipt_lines(applied, context.env.home))
    raise typer.Exit(0 if applied.is_complete else 1)
