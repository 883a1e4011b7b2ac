"""Options that several commands share. `reclaimd --help` imports this, so it imports next to nothing."""

from collections.abc import Sequence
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
    arguments: Sequence[str]
    config: str | None = None


Config = Annotated[str | None, typer.Option("--config", metavar="FILE", help="Read the settings from this file.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Brief = Annotated[bool, typer.Option("--brief", help="Print JSON of under 10 kB, for an agent or a script.")]
IncludeSkipped = Annotated[bool, typer.Option("--include-skipped", help="List every item that stays, and why.")]
