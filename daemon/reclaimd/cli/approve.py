import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from reclaimd.cli.common import (
    Config,
    Format,
    FormatOption,
    Harnesses,
    Kinds,
    Project,
    at_terminal,
    confirmed,
    open_context,
    selection_of,
)
from reclaimd.cli.completion import open_plans
from reclaimd.errors import PlanRefused

if TYPE_CHECKING:
    from reclaimd.plans.manifest import Manifest
    from reclaimd.plans.plan_file import Choice
    from reclaimd.state.context import Context

_STILL_USABLE = "The plan can still be used."


def approve(
    ctx: typer.Context,
    plan: Annotated[
        str | None,
        typer.Argument(metavar="[PLAN]", help="A plan's id. The default is the newest.", autocompletion=open_plans),
    ] = None,
    harness: Harnesses = None,
    kind: Kinds = None,
    project: Project = None,
    edit: Annotated[bool, typer.Option("--edit", help="Choose in $EDITOR instead of the picker.")] = False,
    archive: Annotated[
        bool, typer.Option("--archive", help="First pack what cannot be rebuilt, for `reclaimd restore`.")
    ] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not pick or ask. Without a terminal, PLAN is needed too.")
    ] = False,
    output: FormatOption = Format.TEXT,
    config: Config = None,
) -> None:
    """Pick from a plan, preview it, confirm, and have it applied.

    Example: reclaimd approve --harness codex --archive
    """
    from reclaimd.archives.archivable import going_items
    from reclaimd.cli.editor import open_in_editor
    from reclaimd.host.signals import stop_requests
    from reclaimd.plans.approval import edited, leave_out_kept, narrowed
    from reclaimd.plans.edits import agreed_choice, read_plan_files
    from reclaimd.plans.manifest import open_manifest, plan_id
    from reclaimd.plans.plan_file import check_choice, chosen_items, refuse_unseen
    from reclaimd.reclaim.waiting import submit_and_wait
    from reclaimd.reports.plan import edit_lines, left_out_lines, preview, question
    from reclaimd.reports.progress import progress
    from reclaimd.reports.receipt import receipt_lines
    from reclaimd.reports.terminal import print_json, print_lines
    from reclaimd.scan.caller import current_caller

    context = open_context(ctx, config)
    selection, caller = selection_of(context, harness, kind, project), current_caller(context.env)
    if not at_terminal() and not (plan and yes):
        raise PlanRefused("there is no terminal to ask in", remedy="Review it, then run `reclaimd approve PLAN --yes`.")
    with context.state.history() as history:
        manifest = open_manifest(history, plan_id(history, plan), context.env.now())
        if yes and plan is None:
            refuse_unseen(history, manifest.id)
    if edit:
        choice, files = edited(context, manifest, selection, partial(open_in_editor, variables=context.env.variables))
    else:
        files = read_plan_files(context, manifest)
        choice = narrowed(manifest, agreed_choice(manifest, files), selection)
    choice, left_out = leave_out_kept(context, manifest, replace(choice, archive=choice.archive or archive), caller)
    if choice.delete and not (yes or edit or manifest.strict):
        choice, needed = leave_out_kept(context, manifest, _picked(context, manifest, choice), caller)
        left_out += needed

    items = chosen_items(manifest, choice)
    lines = [*preview(context, manifest, items, archive=choice.archive), ""] if items else []
    lines += [*edit_lines(context, manifest, files), *left_out_lines(left_out)]
    print_lines(lines, sys.stderr if output is Format.JSON else sys.stdout)
    if not (going := going_items(manifest, choice)):
        if items:
            raise PlanRefused("none of this can be archived", remedy="Without archiving, it is deleted for good.")
        raise PlanRefused(f"nothing is left of plan {manifest.id}", remedy="Run `reclaimd scan` for a new one.")
    check_choice(manifest, replace(choice, approved=True))
    scope = replace(manifest, selection=selection) if selection.project else manifest
    if not yes and not confirmed(question(context, scope, going, archive=choice.archive)):
        raise PlanRefused("the answer was not `yes`", remedy=_STILL_USABLE)
    activity = "Checking again, archiving and deleting" if choice.archive else "Checking again and deleting"
    with stop_requests() as should_stop, progress(activity):
        receipt = submit_and_wait(context, manifest, choice, should_stop)
    if output is Format.JSON:
        print_json(receipt)
    else:
        print_lines(receipt_lines(context, receipt))
    raise typer.Exit(0 if receipt["result"] == "complete" else 1)


def _picked(context: "Context", manifest: "Manifest", choice: "Choice") -> "Choice":
    from reclaimd.cli.picker import pick
    from reclaimd.plans.plan_file import keeping_only
    from reclaimd.reports.batches import rows_of

    if not (lines := pick(rows_of(context, manifest, choice.delete))):
        raise PlanRefused("nothing was picked", remedy=_STILL_USABLE)
    return keeping_only(choice, lines)
