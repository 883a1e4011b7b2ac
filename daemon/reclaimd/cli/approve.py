"""Works out which part of a plan the user is about to approve."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, NoReturn

import typer

from reclaimd.cli.applying import apply_choice, make_preview
from reclaimd.cli.common import at_terminal, open_context
from reclaimd.cli.completion import open_plans
from reclaimd.cli.editor import open_in_editor, page
from reclaimd.cli.filters import Harnesses, Kinds, MaxLoss, Project, selection_of
from reclaimd.cli.offers import make_offer
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.cli.question import approved
from reclaimd.errors import PlanRefused
from reclaimd.host.signals import stop_requests
from reclaimd.model import Judged
from reclaimd.plans.approval import edited, leave_out_kept, narrowed
from reclaimd.plans.edits import PlanFile, agreed_choice, read_plan_files
from reclaimd.plans.manifest import Manifest, open_manifest, plan_id
from reclaimd.plans.plan_file import Choice, check_choice, chosen_items, keeping_only, refuse_unseen
from reclaimd.reports.browser.offer import Offer
from reclaimd.reports.plan import Preview, edit_lines, left_out_lines, preview_lines, question
from reclaimd.reports.preview import kept_lines, summary_lines
from reclaimd.reports.progress import progress
from reclaimd.reports.receipt import receipt_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.caller import current_caller
from reclaimd.scan.selection import Selection
from reclaimd.state.context import Context

Archive = Annotated[bool, typer.Option("--archive", help="First pack what cannot be rebuilt, for `reclaimd restore`.")]


STILL_USABLE = "The plan can still be used."


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    choice: Choice
    preview: Preview
    files: Sequence[PlanFile]  # The plan's files, as the user left them.
    left_out: Sequence[Judged]  # Chosen, but kept by today's rules.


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


class NothingPicked(PlanRefused):
    def __init__(self) -> None:
        super().__init__("nothing was picked", remedy=STILL_USABLE)


def open_plan(context: Context, plan: str | None, *, unasked: bool) -> Manifest:
    """Open a plan, or the newest. If nothing will be asked, the newest must be one that the user has seen."""
    with context.state.history() as history:
        manifest = open_manifest(history, plan_id(history, plan), context.env.now())
        if unasked and plan is None:
            refuse_unseen(history, manifest)
    return manifest


def review_plan(
    context: Context,
    manifest: Manifest,
    selection: Selection,
    *,
    archive: bool,
    editor: Callable[[str], None] | None = None,
    pick: Callable[[Offer], set[str]] | None = None,
    kept: Sequence[Judged] = (),
    asks: bool = True,
) -> Review:
    """Narrow a plan by the filters, the user's edits and today's rules, then by what `pick` returns, if given.

    `pick` opens the full-screen view, which also shows the items in `kept`.
    `asks` says whether a question will follow.
    """
    caller = current_caller(context.env)
    if editor:
        choice, files = edited(context, manifest, selection, editor, asks=asks)
    else:
        files = read_plan_files(context, manifest)
        choice = narrowed(manifest, agreed_choice(manifest, files), selection)
    choice, left_out = leave_out_kept(context, manifest, replace(choice, archive=choice.archive or archive), caller)
    if pick and (choice.delete or kept) and not manifest.strict:
        if not (lines := pick(make_offer(context, (manifest, choice), [*kept, *left_out]))):
            raise NothingPicked
        choice, needed = leave_out_kept(context, manifest, keeping_only(choice, lines), caller)
        left_out += needed
    preview = make_preview(context, manifest, chosen_items(manifest, choice), archive=choice.archive)
    return Review(choice=choice, preview=preview, files=files, left_out=left_out)


def check_review(review: Review) -> None:
    """Refuse a choice that would delete nothing, or that the inbox would refuse."""
    preview = review.preview
    if not preview.going:
        if preview.unarchivable:
            raise PlanRefused("none of this can be archived", remedy="Without archiving, it is deleted for good.")
        raise PlanRefused(f"nothing is left of plan {preview.manifest.id}", remedy="Run `reclaimd scan` for a new one.")
    check_choice(preview.manifest, replace(review.choice, approved=True))
