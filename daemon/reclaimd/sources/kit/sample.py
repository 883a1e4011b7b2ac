"""A made-up session, on which `reclaimd doctor` tries the real code."""

import json

HARNESS = "claude"
_SESSION = "0d0c7012-0000-4000-8000-000000000000"


def sample_session(home: str, project: str) -> dict[str, bytes]:
    """Return the content of its files, by path."""
    turn = {"type": "user", "message": {"role": "user", "content": "Hello"}, "cwd": project, "sessionId": _SESSION}
    folder = f"{home}/.claude/projects/sample/{_SESSION}"
    return {f"{folder}.jsonl": json.dumps(turn).encode() + b"\n", f"{folder}/tool-results/output.txt": b"Hello\n"}
