"""`reclaimd approve`: choose from a plan, preview the choice, ask, and have it applied."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NoReturn

import typer

from reclaimd.cli.applying import apply_choice, make_preview, refuse_sandbox, with_agents_archives
from reclaimd.cli.common import at_terminal, open_context
from reclaimd.cli.completion import open_plans
from reclaimd.cli.editor import open_in_editor, page
from reclaimd.cli.filters import Harnesses, Kinds, MaxLoss, Project, check_project, selection_of
from reclaimd.cli.options import Brief, Config, Format, FormatOption
from reclaimd.errors import PlanRefused, UsageError
from reclaimd.model import Judged
from reclaimd.plans.approval import edited, leave_out_kept, narrowed
from reclaimd.plans.edits import agreed_choice, read_plan_files
from reclaimd.plans.manifest import Manifest, open_manifest, plan_id
from reclaimd.plans.picks import NO_PICKS, Picks, find_picks, picked
from reclaimd.plans.plan_file import Choice, check_choice, chosen_items, keeping_only
from reclaimd.reports.brief_receipt import brief_receipt
from reclaimd.reports.plan import (
    Preview,
    edit_lines,
    kept_lines,
    left_out_lines,
    preview_lines,
    question,
    summary_lines,
)
from reclaimd.reports.receipt import receipt_lines
from reclaimd.reports.terminal import print_json, print_lines
from reclaimd.scan.caller import approving_caller, current_caller
from reclaimd.scan.selection import Selection
from reclaimd.state.context import Context
from reclaimd.text import one_line

Archive = Annotated[bool, typer.Option("--archive", help="Archive what cannot be rebuilt before deleting it.")]
_STILL_USABLE = "The plan can still be used."
_FOR_GOOD = "Without archiving, it is deleted for good. An agent needs --no-archive for that."
_REFUSALS = ("", "n", "no", "q", "quit")


class NothingPicked(PlanRefused):
    def __init__(self) -> None:
        super().__init__("nothing was picked", remedy=_STILL_USABLE)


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
    item: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this item or session. Repeatable.")] = None,
    excepted: Annotated[
        list[str] | None, typer.Option("--except", metavar="ID", help="All but this item or session. Repeatable.")
    ] = None,
    edit: Annotated[bool, typer.Option("--edit", help="Choose in $EDITOR instead of on the full screen.")] = False,
    archive: Archive = False,
    no_archive: Annotated[
        bool, typer.Option("--no-archive", help="Delete conversations for good, even when an agent runs this.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Skip the picker and the question. Needs PLAN.")] = False,
    brief: Brief = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Pick from a plan, preview it, confirm, and have it applied.

    Example: reclaimd approve --max-loss rebuildable

    Example: reclaimd approve --harness codex --archive

    Example: reclaimd approve 20270326-fc03 --item 4c89b5d52933 --yes
    """

    if archive and no_archive:
        raise UsageError("choose only one of --archive and --no-archive.", remedy="Nothing was deleted.")
    context = open_context(ctx, config)
    refuse_sandbox(context, () if no_archive else ["--archive"])
    selection = selection_of(context, harness, kind, project, max_loss)
    if not at_terminal() and not (plan and yes):
        raise PlanRefused("there is no terminal to ask in", remedy="Review it, then run `reclaimd approve PLAN --yes`.")
    if yes and plan is None:
        # The user's own scan may have failed or found nothing, and the service and agents make plans too.
        raise PlanRefused(
            "--yes needs a plan's id, since the newest plan may not be the one that you mean",
            remedy="Leave out --yes to see the plan first, or name the plan: `reclaimd approve PLAN --yes`.",
        )
    with context.state.history() as history:
        manifest = open_manifest(history, plan_id(history, plan), context.env.now())
    check_project(context, selection.project, manifest.items)
    approve_plan(
        context,
        manifest,
        selection,
        picks=find_picks(manifest, item or (), excepted or ()),
        archive=archive,
        no_archive=no_archive,
        edit=edit,
        asks=not yes,
        output=Format.JSON if brief else output,
        brief=brief,
    )


def approve_plan(
    context: Context,
    manifest: Manifest,
    selection: Selection,
    *,
    picks: Picks = NO_PICKS,
    archive: bool,
    no_archive: bool = False,
    edit: bool = False,
    asks: bool = True,
    output: Format = Format.TEXT,
    brief: bool = False,
    kept: Sequence[Judged] = (),
) -> NoReturn:
    """Narrow a plan by the filters, picks, edits, today's rules and the view. Then preview, ask and apply.

    The full-screen view also shows the items in `kept`. If nothing is asked, the preview lists every path, or is
    left out with `brief`.
    """
    caller, variables = approving_caller(context.env, current_caller(context.env)), context.env.variables
    if edit:
        editor = partial(open_in_editor, variables=variables)
        choice, files, was_saved = edited(context, manifest, selection, editor, asks=asks)
        # The user may have quit, or the editor does not wait. A question also works through `2>&1 | tee`.
        asks = asks or (not was_saved and (at_terminal() or sys.stdin.isatty()))
    else:
        files = read_plan_files(context, manifest)
        choice = narrowed(manifest, agreed_choice(manifest, files), selection)
    choice = picked(replace(choice, archive=choice.archive or archive), picks)
    choice, left_out = leave_out_kept(context, manifest, choice, caller)
    if asks and not (edit or picks.only) and (choice.delete or kept) and not manifest.strict:
        from reclaimd.cli.view import pick  # noqa: PLC0415 - Textual is slow to import.

        if not (ticked := pick(context, (manifest, choice), [*kept, *left_out])):
            raise NothingPicked
        choice, needed = leave_out_kept(context, manifest, keeping_only(choice, ticked), caller)
        left_out += needed
    if not no_archive:
        choice = with_agents_archives(context.env, manifest, choice)

    preview = make_preview(context, manifest, chosen_items(manifest, choice), archive=choice.archive)
    edits, is_empty = list(edit_lines(context, manifest, files)), not (preview.going or preview.unarchivable)

    def every_path() -> list[str]:
        return [*(() if is_empty else (*preview_lines(context, preview), "")), *edits, *left_out_lines(left_out)]

    stream = sys.stderr if output is Format.JSON else sys.stdout
    if asks and not is_empty:
        summary = summary_lines(context, preview, shutil.get_terminal_size().columns)
        print_lines([*summary, *kept_lines("Left out", left_out), *(["", *edits] if edits else ())], stream)
    elif not brief:
        print_lines(every_path(), stream)
    _check(manifest, choice, preview, left_out)
    if asks and not approved(question(context, preview, selection.project), lambda: page(every_path(), variables)):
        raise PlanRefused("the answer was not `yes`", remedy=_STILL_USABLE)

    applied = apply_choice(context, manifest, choice)
    if brief:
        print_json(brief_receipt(context, applied.receipt, left_out))
    elif output is Format.JSON:
        print_json(applied.receipt)
    else:
        print_lines(receipt_lines(applied, context.env.home))
    raise typer.Exit(0 if applied.is_complete and picks.only - picks.excepted <= {*choice.delete} else 1)


def _check(manifest: Manifest, choice: Choice, preview: Preview, left_out: Sequence[Judged]) -> None:
    """Refuse a choice that would delete nothing, or that the inbox would refuse."""
    if not preview.going:
        if preview.unarchivable:
            raise PlanRefused("none of this can be archived", remedy=_FOR_GOOD)
        why = "".join(f" ({item.id} stays: {one_line(verdict.reason, 200)})" for item, verdict in left_out[:1])
        raise PlanRefused(f"nothing is left of plan {manifest.id}{why}", remedy="Run `reclaimd scan` for a new one.")
    check_choice(manifest, replace(choice, approved=True))


def approved(question: str, list_paths: Callable[[], None]) -> bool:
    """Ask until the answer is `yes` or a refusal. A slip such as `y` asks again, so that the choice is not lost."""
    opening = f"\n{question}\nType l to list every path first, or no to leave."
    lead = opening
    try:
        while True:
            print(f"{lead}\nType yes to go ahead: ", end="", file=sys.stderr, flush=True)
            answer = sys.stdin.readline().strip()
            if answer == "yes" or answer.lower() in _REFUSALS:
                return answer == "yes"
            if answer.lower() == "l":
                list_paths()
                lead = opening
            else:
                lead = "Only the whole word yes, in lower case, approves. Type no to leave."
    except (KeyboardInterrupt, UnicodeDecodeError):
        print(file=sys.stderr)
        return False
