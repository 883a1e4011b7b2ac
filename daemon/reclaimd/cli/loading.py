"""Lists the commands, and imports a command's module only when it is the one that was typed."""

# ruff: noqa: PLC0415

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

# Each text is the first sentence of that command's help.
COMMANDS = {
    "scan": "Report what agents left on disk, and write a plan.",
    "list": "Find items by their words, their size or what was said in them.",
    "show": "Print every path of a plan, its receipt once applied, or one item in full.",
    "approve": "Pick from a plan, preview it, confirm, and have it applied.",
    "browse": "Look through everything on one screen: read, pin, and tick what to delete.",
    "keep": "Pin an item or a path, so that no plan deletes it.",
    "restore": "Put back what was archived, or list the archives.",
    "cleanup": "List old worktrees, Cargo targets or sessions, then delete them with --apply.",
    "subagents": "Delete OpenCode's subagent sessions that have been idle for 48 hours.",
    "skill": "Print the skill that teaches a coding agent to use reclaimd.",
    "status": "Say whether the service is well, and what to do if not.",
    "doctor": "Check that reclaimd works safely on this machine.",
    "history": "Show how the stores grew, what reclaimd freed, and what disappeared without it.",
    "digest": "Scan, and sum up the week as Markdown and as a web page.",
    "run": "Run the service in the foreground.",
    "install": "Start the service, now and at every login.",
    "uninstall": "Stop and remove the service.",
}


def _function_of(name: str) -> Callable[..., None]:
    function: Callable[..., None]
    match name:
        case "scan":
            from reclaimd.cli.scan import scan as function
        case "list":
            from reclaimd.cli.list import list_command as function
        case "show":
            from reclaimd.cli.show import show as function
        case "approve":
            from reclaimd.cli.approve import approve as function
        case "browse":
            from reclaimd.cli.browse import browse as function
        case "keep":
            from reclaimd.cli.keep import keep as function
        case "restore":
            from reclaimd.cli.restore import restore as function
        case "cleanup":
            from reclaimd.cli.cleanup import cleanup as function
        case "subagents":
            from reclaimd.cli.subagents import subagents as function
        case "skill":
            from reclaimd.cli.skill import skill as function
        case "status":
            from reclaimd.cli.status import status as function
        case "doctor":
            from reclaimd.cli.doctor import doctor as function
        case "history":
            from reclaimd.cli.history import history as function
        case "digest":
            from reclaimd.cli.digest import digest as function
        case "run":
            from reclaimd.cli.run import run as function
        case "install":
            from reclaimd.cli.install import install as function
        case "uninstall":
            from reclaimd.cli.uninstall import uninstall as function
    return function


def load_command(name: str) -> Any:
    """Import a command, and build its parser."""
    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(name)(_function_of(name))
    command = typer.main.get_command(alone)
    for position, option in enumerate(command.params):
        if "--format" in option.opts:
            command.params.insert(position + 1, _json_flag(option))
    return command


def _json_flag(format_option: Any) -> TyperOption:
    """Make `--json`, which stands for `--format json`."""

    def choose_json(ctx: Any, _flag: object, given: bool) -> None:
        if given:
            ctx.default_map = {format_option.name: ["json"] if format_option.multiple else "json"}

    return TyperOption(
        param_decls=["--json"],
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=choose_json,
        help="The same as --format json.",
    )


class LazyCommands(TyperGroup):
    """Has a stand-in for each command, which is enough for help, completion and suggestions."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _stand_in, rest = super().resolve_command(ctx, args)
        return name, load_command(name) if name else None, rest
