"""`reclaimd skill`: print the agent skill, or put it where the harnesses look."""

import shutil
from typing import Annotated

import typer

from reclaimd.cli.common import environment_of
from reclaimd.errors import ReclaimdError, UsageError
from reclaimd.reports.terminal import print_lines
from reclaimd.service import skill as agent_skill


def skill(
    ctx: typer.Context,
    install: Annotated[bool, typer.Option("--install", help="Put it where the installed harnesses look.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove what --install wrote.")] = False,
) -> None:
    """Print the skill that teaches a coding agent to use reclaimd.

    A skill that you wrote or edited is never overwritten or removed.

    Example: reclaimd skill --install
    """
    if install and remove:
        raise UsageError("choose only one of --install and --remove.", remedy="Nothing was changed.")
    if not (install or remove):
        print_lines(agent_skill.skill_text().splitlines())
        return
    env = environment_of(ctx)
    steps = agent_skill.install(env) if install else agent_skill.remove(env)
    print_lines(step.text for step in steps)
    if not all(step.ok for step in steps):
        raise ReclaimdError(
            f"the skill was not {'installed' if install else 'removed'} everywhere.",
            remedy="Move your own file away, or make the folder writable, and run this again in your own terminal.",
        )
    if install and not shutil.which("reclaimd", path=env.variables.get("PATH")):
        print_lines(["The skill runs `reclaimd`, which is not on your PATH. Add it there."])
    if install:
        print_lines(["Next: restart your agent, and ask it to free some disk space."])
