"""Opens a file in the user's editor."""

import subprocess
from collections.abc import Mapping

from reclaimd.errors import PlanRefused

_STDERR = 2  # Where the editor draws, since stdout may be a pipe for the receipt.


def open_in_editor(path: str, variables: Mapping[str, str]) -> None:
    editor = variables.get("VISUAL") or variables.get("EDITOR") or "vi"
    # As git does: the variable is a shell command, such as `code --wait`, and the path is only ever an argument.
    command = ["/bin/sh", "-c", f'{editor} "$@"', "editor", path]
    if status := subprocess.run(command, env=variables, stdout=_STDERR, check=False).returncode:
        raise PlanRefused(
            f"the editor `{editor}` ended with status {status}", remedy="The plan can still be used. Check $EDITOR."
        )
