"""`reclaimd approve`: choose from a plan, preview the choice, ask, and have it applied."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, NoReturn

import typer

from reclaimd.cli.applying import apply_choice, make_preview
from reclaimd.cli.common import at_terminal, open_context
from reclaimd.cli.completion import open_plans
from reclaimd.cli.editor import open_in_editor, page
from reclaimd.cli.filters import Harnesses, Kinds, MaxLoss, Project, check_project, selection_of
from reclaimd.cli.options import Config, Format, FormatOption
from reclaimd.errors import PlanRefused
from reclaimd.model import Judged
from reclaimd.plans.approval import edited, leave_out_kept, narrowed
from reclaimd.plans.edits import agreed_choice, read_plan_files
from reclaimd.plans.manifest import Manifest, open_manifest, plan_id
from reclaimd.plans.plan_file import Choice, check_choice, chosen_items, keeping_only, refuse_unseen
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
from reclaimd.scan.caller import current_caller
from reclaimd.scan.selection import Selection
from reclaimd.state.context import Context

Archive = Annotated[bool, typer.Option("--archive", help="First pack what cannot be rebuilt, for `reclaimd restore`.")]
_STILL_USABLE = "The plan can still be used."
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
    with context.state.history() as history:
        manifest = open_manifest(history, plan_id(history, plan), context.env.now())
        if yes and plan is None:
            refuse_unseen(history, manifest)
    check_project(context, selection.project, manifest.items)
    approve_plan(context, manifest, selection, archive=archive, edit=edit, asks=not yes, output=output)


def approve_plan(
    context: Context,
    manifest: Manifest,
    selection: Selection,
    *,
    archive: bool,
    edit: bool = False,
    asks: bool = True,
    output: Format = Format.TEXT,
    kept: Sequence[Judged] = (),
) -> NoReturn:
    """Narrow a plan by the filters, the user's edits, today's rules and the view. Then preview, ask and apply.

    The full-screen view also shows the items in `kept`. If nothing is asked, the preview lists every path.
    """
    caller, variables = current_caller(context.env), context.env.variables
    if edit:
        choice, files = edited(context, manifest, selection, partial(open_in_editor, variables=variables), asks=asks)
    else:
        files = read_plan_files(context, manifest)
        choice = narrowed(manifest, agreed_choice(manifest, files), selection)
    choice, left_out = leave_out_kept(context, manifest, replace(choice, archive=choice.archive or archive), caller)
    if asks and not edit and (choice.delete or kept) and not manifest.strict:
        from reclaimd.cli.view import pick  # noqa: PLC0415 - Textual is slow to import.

        if not (ticked := pick(context, (manifest, choice), [*kept, *left_out])):
            raise NothingPicked
        choice, needed = leave_out_kept(context, manifest, keeping_only(choice, ticked), caller)
        left_out += needed

    preview = make_preview(context, manifest, chosen_items(manifest, choice), archive=choice.archive)
    edits, is_empty = list(edit_lines(context, manifest, files)), not (preview.going or preview.unarchivable)

    def every_path() -> list[str]:
        return [*(() if is_empty else (*preview_lines(context, preview), "")), *edits, *left_out_lines(left_out)]

    stream = sys.stderr if output is Format.JSON else sys.stdout
    if asks and not is_empty:
        summary = summary_lines(context, preview, shutil.get_terminal_size().columns)
        print_lines([*summary, *kept_lines("Left out", left_out), *(["", *edits] if edits else ())], stream)
    else:
        print_lines(every_path(), stream)
    _check(manifest, choice, preview)
    if asks and not approved(question(context, preview, selection.project), lambda: page(every_path(), variables)):
        raise PlanRefused("the answer was not `yes`", remedy=_STILL_USABLE)

    applied = apply_choice(context, manifest, choice)
    if output is Format.JSON:
        print_json(applied.receipt)
    else:
        print_lines(receipt_lines(applied, context.env.home))
    raise typer.Exit(0 if applied.is_complete else 1)


def _check(manifest: Manifest, choice: Choice, preview: Preview) -> None:
    """Refuse a choice that would delete nothing, or that the inbox would refuse."""
    if not preview.going:
        if preview.unarchivable:
            raise PlanRefused("none of this can be archived", remedy="Without archiving, it is deleted for good.")
        raise PlanRefused(f"nothing is left of plan {manifest.id}", remedy="Run `reclaimd scan` for a new one.")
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
