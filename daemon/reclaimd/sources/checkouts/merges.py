"""Tells whether a worktree's unpushed commits were merged, also by a squash.

`git merge-tree` is not used. It runs the repository's merge drivers, and renews the times of the objects that it would
write, even when it is given another directory to write them in.
"""

from collections.abc import Iterable, Iterator

from reclaimd.host.git import Git, Repository

_BASES = ("refs/remotes/*/HEAD", "refs/remotes/*/main", "refs/remotes/*/master", "refs/heads/main", "refs/heads/master")
_MOST_PATHS = 200
_MOST_COMMITS = 200


def merged_into(git: Git, worktree: Repository, commits: Iterable[str]) -> str | None:
    """Name the main branch that has the work of the worktree's HEAD, provided that `commits` outlive the worktree."""
    # Asked inside the worktree, its own refs would count as holding them.
    main = Repository.bare(worktree.common_dir)
    if git.ask(main, "rev-list", "-n1", "--stdin", "--not", "--glob=refs/*", lines="".join(f"{c}\n" for c in commits)):
        return None
    head, branch = git.ask(worktree, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
    return next((name for tip, name in _bases(git, main, branch) if _has_work_of(git, main, tip, head)), None)


def _bases(git: Git, main: Repository, own_branch: str) -> Iterator[tuple[str, str]]:
    listed = git.ask(main, "for-each-ref", "--format=%(objectname) %(refname) %(refname:short)", *_BASES)
    refs = (line.split(" ") for line in listed.splitlines())
    yield from {tip: short for tip, name, short in refs if name != own_branch}.items()


def _has_work_of(git: Git, main: Repository, base: str, head: str) -> bool:
    fork = git.ask(main, "merge-base", base, head, statuses=(0, 1)).strip()
    if fork in ("", head):
        return bool(fork)

    def diff(*arguments: str, lines: str = "") -> str:
        return git.ask_of_index(main, "diff-tree", "-r", *arguments, lines=lines)

    def changed(old: str, new: str) -> set[str]:
        return set(diff("--name-only", "-z", old, new).split("\0")[:-1])

    def patch_ids(*arguments: str, lines: str = "") -> set[str]:
        patches = diff("-p", "-U0", "--full-index", *arguments, "--", *pathspecs, lines=lines)
        return {line.split()[0] for line in git.ask(main, "patch-id", "--stable", lines=patches).splitlines()}

    if not (work := changed(fork, head)):
        return False
    # Where the base has moved on in the same files, one of its commits must make the same change to them.
    pathspecs = [f":(literal){name}" for name in sorted(work & changed(head, base))]
    if not pathspecs or len(pathspecs) > _MOST_PATHS:
        return not pathspecs
    later = git.ask(main, "rev-list", "--reverse", f"{fork}..{base}", "--", *pathspecs).splitlines(keepends=True)
    return bool(later and patch_ids(fork, head) & patch_ids("--stdin", lines="".join(later[:_MOST_COMMITS])))
