"""Tells which of a repository's commits are also in a remote."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from reclaimd.host.git import Config, Git, Repository, subsections
from reclaimd.host.gitfiles import object_stores, read_lines, repository_at
from reclaimd.model import is_within

_URL = re.compile(r"(?:[\w+]+://)?(?:[^@/]+@)?([^:/.][^:/]*)(?::\d+/|:/?|/)(.+?)(?:\.git)?/?")


def local_remotes(git: Git, repository: Repository, section: str = "remote") -> Iterator[tuple[str, str]]:
    """Yield the name and path of each remote on this machine."""
    config = git.config(repository)
    for name, url in _remote_urls(config, section):
        if path := _local_path(repository, _rewritten(config, url)):
            yield name, path


def plain_address(url: str) -> str | None:
    """Spell a server's address in one way, whether it is reached over SSH or HTTPS. Return None for a path."""
    return f"{match[1]}/{match[2]}".lower() if (match := _URL.fullmatch(url)) else None


def _remote_urls(config: Config, section: str) -> Iterator[tuple[str, str]]:
    for name, key, urls in subsections(config, section):
        if key in ("url", "pushurl"):
            yield from ((name, url) for url in urls)


def _rewritten(config: Config, url: str) -> str:
    """Apply the `insteadOf` setting with the longest matching prefix, as git does."""
    rewrites = [
        (prefix, base)
        for base, key, prefixes in subsections(config, "url")
        for prefix in prefixes
        if key == "insteadof" and url.startswith(prefix)
    ]
    prefix, base = max(rewrites, key=lambda rewrite: len(rewrite[0]), default=("", ""))
    return base + url.removeprefix(prefix)


def _local_path(repository: Repository, url: str) -> str | None:
    """Return the path that a remote's address stands for, or None if the address is a server's."""
    if url.startswith("file://"):
        url = unquote("/" + url.removeprefix("file://").partition("/")[2])
    elif re.match(r"[^/]+:", url):
        return None
    return os.path.join(repository.main_checkout, os.path.expanduser(url))


def _cloned_from(repository: Repository) -> str:
    """Return the address that a repository was cloned from. It is empty unless the reflog shows it."""
    first = next(iter(read_lines(f"{repository.common_dir}/logs/HEAD")), "")
    return first.partition("\tclone: from ")[2]


def _was_moved_since_setup(common_dir: str, ref: str) -> bool:
    """Say whether a fetch or push moved a ref after the repository's settings, and so its remotes, last changed."""
    entries, set_up = read_lines(log := f"{common_dir}/logs/{ref}"), os.stat(f"{common_dir}/config").st_mtime
    moved = re.search(r"> ([0-9]+) \S+\t(?:fetch|pull|update by push)", entries[-1]) if entries else None
    # An entry has only whole seconds, and `git gc` renews the file's time.
    return moved is not None and int(moved[1]) >= int(set_up) and os.stat(log).st_mtime >= set_up


def _was_moved_by_hand(common_dir: str, ref: str) -> bool:
    """Say whether a tracking branch was last moved without its server, as by `git update-ref` or from a bundle."""
    if not (entries := read_lines(f"{common_dir}/logs/{ref}")):
        return False
    words = entries[-1].partition("\t")[2].partition(": ")[0].split()
    if words[:1] in (["fetch"], ["pull"]):  # From anywhere but the remote, it must say where to put the branch.
        return any(":" in word for word in words) and ref.split("/")[2] not in words
    return words not in (["update", "by", "push"], ["clone"], ["remote"])


class _Ref(NamedTuple):
    tip: str
    kind: str
    name: str
    tagged_at: str  # Empty unless it is an annotated tag.

    def tracks(self, remotes: Iterable[str]) -> bool:
        return any(self.name.startswith(f"refs/remotes/{remote}/") for remote in remotes)


def _read_refs(git: Git, repository: Repository) -> list[_Ref]:
    fields = "%(objectname) %(objecttype) %(refname) %(taggerdate:unix)"
    listed = git.ask(repository, "for-each-ref", f"--format={fields}")
    return [_Ref(*line.split(" ")) for line in listed.split("\n")[:-1]]


class Commits:
    """Tells which of a repository's commits a remote also has.

    For a remote on a server, the tracking branches are trusted. A remote on this machine is read. If it keeps or
    borrows objects within `doomed`, the tree to be deleted, it may lose them too, and so does not count. Nor does
    one in a temporary directory, unless that tree lies in one too.
    """

    def __init__(self, git: Git, common_dir: str, doomed: str, tips_of: Callable[[Repository], list[str]]) -> None:
        self._git = git
        self._repository = Repository.bare(common_dir)
        self._refs = _read_refs(git, self._repository)
        self._list = cache(self._ask_for_list)  # A repository's worktrees all ask the same questions.
        self._config = git.config(self._repository)
        self._urls = list(_remote_urls(self._config, "remote"))
        local = list(local_remotes(git, self._repository))
        servers = {name for name, _url in self._urls} - {name for name, _path in local}
        tracking = [ref for ref in self._refs if ref.tracks(servers) and not ref.name.endswith("/HEAD")]
        copies = [repository_at(path) for _name, path in local]
        source = _cloned_from(self._repository)
        # git records only the address that it cloned from. Any other may have replaced one, by `git remote set-url`.
        repointed = servers - self._remotes_at(source)
        # A worktree's commits stay in its repository, so there only a change that the reflog shows is a doubt.
        if doomed == common_dir and not (source and repointed == servers):
            repointed = set()
        if path := repointed and source and _local_path(self._repository, source):
            with suppress(OSError):  # A source that cannot be seen does not count.
                copies.append(repository_at(path))
        self._doubted = self._not_shown_on_server(tracking, repointed)
        self._tips = [ref.tip for ref in tracking if ref.name not in self._doubted]
        self.local_copies: list[str] = []  # The directories of the remotes on this machine that count.
        self._on_shallow_remotes: set[str] = set()
        temporary = git.env.temp_dirs
        unsafe = [doomed] if any(is_within(doomed, each) for each in temporary) else [doomed, *temporary]
        for remote in filter(None, copies):
            stores = object_stores(remote.common_dir)
            if remote.common_dir == common_dir or any(is_within(store, each) for store in stores for each in unsafe):
                continue
            # A remote that fetched with `--depth` has its tips, but not all the commits before them.
            if set(read_lines(f"{remote.common_dir}/shallow")) - set(read_lines(f"{common_dir}/shallow")):
                self._on_shallow_remotes.update(git.ask(remote, "rev-list", "--all").split())
            else:
                self._tips += tips_of(remote)
                self.local_copies.append(remote.common_dir)

    def unpushed(self) -> list[str]:
        """List the commits of any ref, HEAD or reflog that no remote has, newest first."""
        return [each for each in self._list("--all", "--reflog", sign="^") if each not in self._on_shallow_remotes]

    def needs_fetch(self, commit: str) -> bool:
        """Say whether a fetch might show that a commit is pushed: a tracking branch that is not trusted has it."""
        question = ("for-each-ref", "--format=%(refname)", f"--contains={commit}", "refs/remotes")
        return bool(self._doubted and self._doubted & set(self._git.ask(self._repository, *question).split()))

    def pushed_trees(self) -> list[str]:
        return self._list("--format=%T", sign="")[1::2]

    def lone_refs(self) -> Iterator[str]:
        """Yield the refs to something other than a commit, such as an annotated tag, that may be on no remote."""
        fetched = {line.partition("\t")[0] for line in read_lines(f"{self._repository.common_dir}/FETCH_HEAD")}
        cloned_at = self.cloned_at()
        for ref in self._refs:
            if ref.kind != "commit" and not (
                self._was_cloned(ref, cloned_at) or ref.tip in fetched or ref.tip in self._tips
            ):
                yield ref.name

    def has_stash(self) -> bool:
        return any(ref.name == "refs/stash" for ref in self._refs)

    def resolve(self, head: str) -> str:
        """Return the commit that the content of a HEAD file stands for."""
        return next((ref.tip for ref in self._refs if head == f"ref: {ref.name}"), head)

    def holder_of(self, commit: str) -> str:
        refs = (ref.name for ref in self._refs if ref.tip == commit)
        return next(refs, "a detached HEAD or the reflog").removeprefix("refs/heads/")

    def _remotes_at(self, url: str) -> set[str]:
        return {name for name, each in self._urls if self._spellings(url) & self._spellings(each)}

    def _spellings(self, url: str) -> set[str]:
        """Spell an address as typed and as rewritten. git logs it without the user name that `insteadOf` may need."""
        return {plain_address(each) or each for each in (url, _rewritten(self._config, url))}

    def _not_shown_on_server(self, tracking: list[_Ref], repointed: set[str]) -> set[str]:
        """Name the branches that were moved by hand, or may date from before these remotes got their address."""
        directory, fetched = self._repository.common_dir, set()

        def is_doubtful(ref: _Ref) -> bool:
            is_old = ref.tracks(repointed) and not _was_moved_since_setup(directory, ref.name)
            return is_old or _was_moved_by_hand(directory, ref.name)

        doubtful = list(filter(is_doubtful, tracking))
        heads = ["FETCH_HEAD", *glob.glob("worktrees/*/FETCH_HEAD", root_dir=directory)] if doubtful else []
        for line in (line for name in heads for line in read_lines(f"{directory}/{name}")):
            url = line.rpartition(" of ")[2]
            if not _local_path(self._repository, url) and self._remotes_at(url):
                fetched.add(line.partition("\t")[0])
        return {ref.name for ref in doubtful if ref.tip not in fetched}

    def _was_cloned(self, ref: _Ref, cloned_at: float) -> bool:
        """Say whether a tag came with the clone: it is packed, and no younger than the clone."""
        packed = not os.path.lexists(f"{self._repository.common_dir}/{ref.name}")
        return ref.kind == "tag" and packed and int(ref.tagged_at or 0) <= cloned_at

    def cloned_at(self) -> float:
        """Estimate when it was cloned, from its oldest entry. git never rewrites some, such as `description`."""
        directory = self._repository.common_dir
        return min(os.lstat(f"{directory}/{name}").st_mtime for name in os.listdir(directory))

    def _ask_for_list(self, *arguments: str, sign: str) -> list[str]:
        lines = "".join(f"{sign}{tip}\n" for tip in self._tips)
        borrowing = [f"{each}/objects" for each in self.local_copies]
        return self._git.ask(
            self._repository, "rev-list", *arguments, "--stdin", lines=lines, borrowing=borrowing
        ).splitlines()
