"""Options and steps that several commands share."""

import sys
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NamedTuple, TypeVar

import typer

from reclaimd.cli import completion
from reclaimd.errors import UsageError
from reclaimd.kinds import Kind

if TYPE_CHECKING:
    from reclaimd.host.environment import Environment
    from reclaimd.scan.selection import Selection
    from reclaimd.state.context import Context

T = TypeVar("T")


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Invocation(NamedTuple):
    env: "Environment | None"
    config: str | None


Config = Annotated[str | None, typer.Option("--config", metavar="FILE", help="Read the settings from this file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
IncludeSkipped = Annotated[bool, typer.Option("--include-skipped", help="List every item that stays, and why.")]
Harnesses = Annotated[
    list[str] | None,
    typer.Option(
        "--harness", metavar="NAME", help="Only this harness. Repeatable.", autocompletion=completion.harnesses
    ),
]
Kinds = Annotated[
    list[Kind] | None, typer.Option("--kind", metavar="KIND", help=f"Only this kind: {', '.join(Kind)}. Repeatable.")
]
Project = Annotated[str | None, typer.Option("--project", metavar="PATH", help="Only this project and those below it.")]


def open_context(ctx: typer.Context, config: str | None) -> "Context":
    from reclaimd.commands.context import load_context
    from reclaimd.host.environment import current_environment

    invocation: Invocation = ctx.obj
    return load_context(invocation.env or current_environment(), config or invocation.config)


def parsed(option: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise UsageError(f"{option}: {error}.", remedy="Nothing was changed.") from None


def selection_of(
    context: "Context", harnesses: Sequence[str] | None, kinds: Sequence[Kind] | None, project: str | None
) -> "Selection":
    from reclaimd.scan.selection import Selection
    from reclaimd.sources import NAMES

    for name in harnesses or ():
        if name not in NAMES:
            raise UsageError(f"--harness: {name!r} is unknown.", remedy=f"Choose from {', '.join(NAMES)}.")
    return Selection(
        harnesses=tuple(harnesses or ()),
        kinds=tuple(kinds or ()),
        project=None if project is None else context.env.resolve(project),
    )


def at_terminal() -> bool:
    """Whether someone can see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirmed(question: str) -> bool:
    print(f"\n{question}\nType yes to go ahead: ", end="", file=sys.stderr, flush=True)
    try:
        return sys.stdin.readline().strip() == "yes"
    except (KeyboardInterrupt, UnicodeDecodeError):
        print(file=sys.stderr)
        return False
