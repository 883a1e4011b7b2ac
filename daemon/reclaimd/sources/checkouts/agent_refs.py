"""Reports the snapshots that agents keep as refs in the user's own repository."""

from collections.abc import Iterator
from contextlib import suppress

from reclaimd.host.git import Git, Repository
from reclaimd.host.gitfiles import may_have_refs
from reclaimd.model import Advice
from reclaimd.sources.checkouts.places import AGENT_REFS, HARNESS
from reclaimd.sources.kit.advice import shell_command

_MEANINGS = {
    "refs/codex/": "Codex keeps snapshots under refs/codex/, from which it restores the worktrees that it removed.",
    "refs/cline/": "Cline keeps checkpoints of uncommitted work under refs/cline/, to undo a task's edits.",
}
_WARNING = (
    "Only they hold these bytes, so they may be the only copy of that work. To free the space, drop those that you do "
    "not need with `git update-ref -d REF`, then run `git gc --prune=now`. This lists them:"
)


def agent_refs_advice(common_dir: str, git: Git) -> Iterator[Advice]:
    """Yield, for each agent, the size of the objects that only its refs hold."""
    repository, top = Repository(common_dir, common_dir, common_dir), common_dir.removesuffix("/.git")
    for index, prefix in enumerate(AGENT_REFS):
        if not may_have_refs(common_dir, prefix):
            continue
        # Objects that two agents hold count for the first.
        others = [*(f"--exclude={each}*" for each in AGENT_REFS[index:]), "--all"]
        # A ref may name a tree, and only this option takes the branches' files off that.
        asked = ("rev-list", "--disk-usage", "--objects-edge-aggressive", f"--glob={prefix}*", "--not", *others)
        with suppress(OSError, ValueError):
            size = int(git.ask(repository, *asked).split()[-1])
            listing = shell_command("git", "-C", top, "for-each-ref", prefix)
            yield Advice(HARNESS, top, size, f"{_MEANINGS[prefix]} {_WARNING}", listing)
