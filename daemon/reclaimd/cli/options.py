"""Options that several commands share. `reclaimd --help` imports this, so it imports next to nothing."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

if TYPE_CHECKING:
    from reclaimd.host.environment import Environment


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Invocation(NamedTuple):
    env: "Environment | None"
    config: str | None


Config = Annotated[str | None, typer.Option("--config", metavar="FILE", help="Read the settings from this file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
IncludeSkipped = Annotated[bool, typer.Option("--include-skipped", help="List every item that stays, and why.")]
