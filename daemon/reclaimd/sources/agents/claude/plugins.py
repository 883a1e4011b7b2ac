"""The plugin claude-mem runs Claude Code sessions of its own, whose transcripts lie among the user's."""

from collections.abc import Sequence

from reclaimd.kinds import CONVERSATIONS
from reclaimd.model import Advice, Item, Note
from reclaimd.ordering import group_by
from reclaimd.sources.base import Review
from reclaimd.sources.kit.advice import shell_command
from reclaimd.text import count

_FOLDER_END = "-claude-mem-observer-sessions"


def with_plugin_transcripts(review: Review, items: Sequence[Item]) -> Review:
    """Say which conversations the plugin wrote, and give the command that selects them."""
    notes, advice = list(review.notes), list[Advice]()
    written = (item for item in items if f"{_FOLDER_END}/" in item.path and item.kind in CONVERSATIONS and item.project)
    for (harness, path), own in group_by(written, lambda item: (item.harness, item.project or "")).items():
        folder, size = own[0].path.partition(_FOLDER_END)[0] + _FOLDER_END, sum(item.size_bytes for item in own)
        command = shell_command("reclaimd", "scan", "--harness", harness, "--project", path)
        number = len({item.parent or item.session for item in own})
        text = f"The plugin claude-mem wrote {count(number, 'conversation')} in this store. Its memory lies elsewhere."
        notes.append(Note(harness, "plugin-transcripts", f"{text} To select them: `{command}`.", size))
        advice.append(Advice(harness, folder, size, f"{text} This selects them:", command))
    return review._replace(notes=notes, advice=lambda: [*review.advice(), *advice])
