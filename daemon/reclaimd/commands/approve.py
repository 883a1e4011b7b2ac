"""Works out which part of a plan the user is about to approve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from reclaimd.commands.applying import make_preview
from reclaimd.commands.browse import make_offer
from reclaimd.errors import PlanRefused
from reclaimd.model import Judged
from reclaimd.plans.approval import edited, leave_out_kept, narrowed
from reclaimd.plans.edits import PlanFile, agreed_choice, read_plan_files
from reclaimd.plans.manifest import Manifest, open_manifest, plan_id
from reclaimd.plans.plan_file import Choice, check_choice, chosen_items, keeping_only, refuse_unseen
from reclaimd.reports.browser.offer import Offer
from reclaimd.reports.plan import Preview
from reclaimd.scan.caller import current_caller
from reclaimd.scan.selection import Selection
from reclaimd.state.context import Context

STILL_USABLE = "The plan can still be used."


class NothingPicked(PlanRefused):
    def __init__(self) -> None:
        super().__init__("nothing was picked", remedy=STILL_USABLE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    choice: Choice
    preview: Preview
    files: Sequence[PlanFile]  # The plan's files, as the user left them.
    left_out: Sequence[Judged]  # Chosen, but kept by today's rules.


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
