"""Traces a session whose worktree is gone back to its repository, so that the repository's keep still covers it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property

from reclaimd.host.environment import may_visit
from reclaimd.host.git import Git, Repository, subsections
from reclaimd.host.gitfiles import (
    Form,
    ancestors,
    checkouts_around,
    enclosing_checkouts,
    may_exist,
    may_have_refs,
    readable_checkouts,
    registered_worktrees,
)
from reclaimd.host.mounts import read_mounts
from reclaimd.model import Item, is_within
from reclaimd.scan.known_projects import kept_projects
from reclaimd.scan.projects import gone_directories, locate_projects, named_projects
from reclaimd.sources.base import unreadable
from reclaimd.sources.kit.locations import folder_name
from reclaimd.state.context import Context
from reclaimd.state.worktrees import WORKTREES, remember_pairs, worktrees_file

# The folder in which an agent keeps its worktrees, such as `~/.cursor/worktrees`, and the next two names.
AGENTS_FOLDER = re.compile(r"(.*)/(?:[^/]*[.-])?(?:worktrees?|workspaces|workstreams)/([^/]+)(?:/([^/]+))?")
# Below these, a worktree's path does not name its repository.
_NAMELESS = re.compile(r"/(?:\.claude-squad/worktrees|amplihack-workstreams|opencode/worktree)/")
_MAIN_BRANCHES = ("HEAD", "main", "master", "develop", "trunk")
_SEARCH_DEPTH = 3


class GoneWorktrees:
    """What is remembered of worktrees, and what can be worked out for those that went before any scan saw them."""

    def __init__(self, context: Context, sessions: Sequence[Item], projects: Iterable[str]) -> None:
        self._env, self._git = context.env, Git(context.env)
        self.kept_folders = dict(_folders_in(kept := kept_projects(context), _SEARCH_DEPTH, self._env.home))
        folders = self.kept_folders.items()
        self._kept = [real for path, real in folders if path in kept or os.path.islink(path)]
        self.repositories = _repositories_of([*projects, *self._kept])
        directories = {each for item in sessions for each in item.directories} if self._kept else ()
        self._gone = gone_directories({*named_projects(sessions, self._env), *directories}, self._env)
        origins = {item.details.came_from or "" for item in sessions}.intersection(directories) - self._gone
        self._origins = locate_projects((each for each in origins if may_visit(each, self._env)), read_mounts()).real
        self._remembered: defaultdict[str, list[str]] = defaultdict(list)
        self._guess = cache(self._guess_by_path)
        self._is_in_checkout = cache(self._lies_in_checkout)
        self._with_branch = cache(self._kept_with_branch)
        # An editor or a build may leave a worktree's folder behind, without its `.git`.
        self._is_husk = cache(
            lambda project, had_git: (had_git or AGENTS_FOLDER.match(project)) and not self._is_in_checkout(project)
        )
        self._unread = None
        seen = {(item.real_project or item.project or "", item.main_project) for item in sessions if item.main_project}
        try:
            for worktree, main in sorted(remember_pairs(self._env, WORKTREES, [*seen, *self._registered()])):
                self._remembered[worktree].append(main)
        except (OSError, ValueError) as error:
            self._unread = unreadable(f"{worktrees_file(self._env)}, which says whose worktree it ran in", error)
        self._recalled = cache(self._recall)
        self._by_folder_name = {folder_name(worktree): mains for worktree, mains in self._remembered.items()}

    def traced(self, item: Item) -> Item:
        """Return the item with the repositories that it ran in, or may have run in, among the paths that pin it."""
        if item.project is None:  # As for a scratchpad whose session is gone. Its folder is named after the project.
            mains = self._by_folder_name.get(item.project_hint or "")
            return item._replace(pinned_as=(*item.pinned_as, *mains)) if mains else item
        project, remote = item.real_project or item.project, item.details.remote
        recalled = [each for each in self._recalled(project) if each != item.main_project]
        main = item.main_project or next(iter(recalled), None)
        is_lost = not main and (item.project in self._gone or self._is_husk(project, _had_git(item)))
        if not (main or is_lost or item.directories):
            return item
        # One path may have been a worktree of several repositories in turn.
        places = [
            *recalled,
            *(self._kept_by_remote.get(remote_key(remote), ()) if remote and (main or is_lost) else ()),
        ]
        places += (place for each in item.directories for place in self._trace_directory(each))
        if is_lost:
            guesses, is_unknown = self._guess_for(item, project)
            places += guesses
            vetoes = (*item.vetoes, self._unread) if self._unread and self._kept else item.vetoes
            details = item.details._replace(likely_project=self._likely_project(project))
            item = item._replace(repository_unknown=is_unknown, vetoes=vetoes, details=details)
        places += self._checkouts_behind([*filter(None, [main]), *places])
        return item._replace(main_project=main, pinned_as=(*item.pinned_as, *places))

    def _guess_for(self, item: Item, project: str) -> tuple[tuple[str, ...], bool]:
        """Return the repositories that a gone project may have been a worktree of, and whether it could be any's."""
        guesses, is_unknown = self._guess(project)
        if (branch := item.details.branch) and branch not in _MAIN_BRANCHES:
            guesses += self._with_branch(branch)
            # In an agent's folder, the path may name another repository. Anywhere else it tells nothing.
            may_be_any = not AGENTS_FOLDER.match(project) or _is_named_for_branch(project, branch)
            is_unknown |= may_be_any and not guesses and not self._is_in_checkout(project)
        if (origin := self._origins.get(item.details.came_from or "")) and self._is_in_checkout(origin):
            return (*guesses, origin), False
        return guesses, is_unknown and not item.details.remote

    def _likely_project(self, project: str) -> str | None:
        """Return the repository that a gone worktree lay in, or else the only one that its path is named after."""
        folder, guesses = AGENTS_FOLDER.match(project), self._guess(project)[0]
        around = (each for each in ancestors(folder[1]) if each != self._env.home) if folder else ()
        return next((each for each in around if each in self.repositories), guesses[0] if len(guesses) == 1 else None)

    def _trace_directory(self, directory: str) -> Sequence[str]:
        """Return the repositories of another directory that a session ran in, if that was a worktree."""
        return self._recalled(directory) or (self._guess(directory)[0] if directory in self._gone else ())

    def _checkouts_behind(self, places: Iterable[str]) -> list[str]:
        """Map places in a git directory to its checkout. A submodule's worktrees name only that directory."""
        apart = self._kept_apart.items()
        return [top + each[len(git_dir) :] for each in places for git_dir, top in apart if is_within(each, git_dir)]

    def _registered(self) -> Iterator[tuple[str, str]]:
        for main, common_dir in self.repositories.items():
            with suppress(OSError):
                yield from ((worktree, main) for worktree in registered_worktrees(common_dir))

    def _recall(self, project: str) -> list[str]:
        """Return the same place in each main checkout that had a worktree there."""
        tops = (top for top in ancestors(project) if top in self._remembered)
        return list(dict.fromkeys(main + project[len(top) :] for top in tops for main in self._remembered[top]))

    def _guess_by_path(self, project: str) -> tuple[tuple[str, ...], bool]:
        """Return the repositories that a path is named after, and whether it is a worktree's that names none."""
        folder = AGENTS_FOLDER.match(project)
        names = [name for name in folder.groups()[1:] if name] if folder else []
        guesses = [project.partition(".worktrees/")[0]] if re.search(r"[^/]\.worktrees/", project) else []
        outside = [each for each in ancestors(project) if not may_exist(each) or not self._is_in_checkout(each)]
        for main in (each for each in (*self.repositories, *self.kept_repositories) if not is_within(project, each)):
            own = (os.path.basename(each) for each in outside if not is_within(main, each))
            if any(_is_named_after(name, main) for name in (*names, *own)):
                guesses.append(main)
        if guesses or not folder:
            return tuple(dict.fromkeys(guesses)), False
        # A worktree inside a project needs no tracing, whether or not the project is still there.
        above = os.path.dirname(folder[1]) if os.path.basename(folder[1]).startswith(".") else folder[1]
        in_project = above != self._env.home and (not os.path.isdir(above) or self._is_in_checkout(above))
        # In an agent's own folder, one of two names is the repository's. In the user's, they may be `feature/login`.
        is_agents = re.search(r"/\.|/conductor/", project[: folder.start(2)].removeprefix(self._env.home))
        names_another = len(names) == 2 and is_agents
        return (), bool(_NAMELESS.search(project)) or not (in_project or names_another)

    def _lies_in_checkout(self, path: str) -> bool:
        """Say whether a path lies in a checkout. A home that is a repository of dotfiles does not count."""
        return any(top != self._env.home for top in enclosing_checkouts(path))

    @cached_property
    def kept_repositories(self) -> dict[str, str]:
        """Return the repositories that lie in a kept path or contain one, even if no session names them."""
        found = self.repositories | _repositories_of(self.kept_folders.values())
        return {
            main: common_dir
            for main, common_dir in found.items()
            if any(is_within(main, kept) or is_within(kept, main) for kept in self._kept)
        }

    @cached_property
    def _kept_apart(self) -> dict[str, str]:
        """Map the git directory of each kept checkout that has it elsewhere, as a submodule does, to the checkout."""
        checkouts = readable_checkouts(checkouts_around(self.kept_folders.values()))
        return {each.repository.common_dir: each.path for each in checkouts if each.form is Form.DETACHED}

    @cached_property
    def _kept_by_remote(self) -> dict[tuple[str, ...], list[str]]:
        found = defaultdict(list)
        for main, common_dir in self.kept_repositories.items():
            with suppress(OSError):
                remotes = subsections(self._git.config(Repository.bare(common_dir)), "remote")
                for url in (url for _name, key, urls in remotes if key == "url" for url in urls):
                    found[remote_key(url)].append(main)
        return found

    def _kept_with_branch(self, branch: str) -> tuple[str, ...]:
        """Return the kept repositories that have such a branch. A branch outlives its worktree."""
        repositories = self.kept_repositories.items()
        return tuple(main for main, common_dir in repositories if may_have_refs(common_dir, f"refs/heads/{branch}"))


def _had_git(item: Item) -> bool:
    """Say whether a session recorded that it ran in a checkout. Outside one, Claude Code records the branch HEAD."""
    return bool(item.details.remote) or item.details.branch not in (None, "HEAD")


def _folders_in(paths: Iterable[str], depth: int, home: str, above: str = "") -> Iterator[tuple[str, str]]:
    """Yield some paths and the folders below them, as far as the checkouts, each with where it leads."""
    for path, real in locate_projects(paths, read_mounts()).real.items():
        # A link upwards or to the home is only a shortcut. One that leads nowhere may lead to an unplugged project.
        if above and (is_within(above, real) or is_within(home, real) or os.path.isfile(real)):
            continue
        yield path, real
        with suppress(OSError):
            if depth and not os.path.lexists(f"{real}/.git"):
                with os.scandir(real) as entries:
                    names = [each.name for each in entries if not each.is_file(follow_symlinks=False)]
                yield from _folders_in([f"{path}/{name}" for name in names if name[0] != "."], depth - 1, home, real)


def _repositories_of(projects: Iterable[str]) -> dict[str, str]:
    """Map the main checkout of each project's repository to that repository's directory."""
    repositories = (each.repository for each in readable_checkouts(checkouts_around(projects)))
    return dict(sorted((each.main_checkout, each.common_dir) for each in repositories))


def _is_named_after(name: str, repository: str) -> bool:
    """Say whether a folder has a repository's name, alone or before a branch's, as in `app.fix` or `app-fix`."""
    return re.match(rf"{re.escape(os.path.basename(repository))}(?:$|[-._])", name, re.IGNORECASE) is not None


def _is_named_for_branch(project: str, branch: str) -> bool:
    """Say whether a folder of a path has a branch's name, as `git worktree add ../fix-login` gives it."""
    return not {branch.replace("/", "-"), branch.rpartition("/")[2]}.isdisjoint(project.split("/"))


def remote_key(address: str) -> tuple[str, ...]:
    """Return the owner and name at the end of a remote's address, which are the same over SSH and HTTPS."""
    return tuple(re.split("[/:]", address.lower().rstrip("/").removesuffix(".git"))[-2:])
