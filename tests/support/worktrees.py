"""Builds real git repositories, with clones and worktrees where agents put them."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from support.system import mode

IDENTITY = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def register(world, project):
    known = json.loads(world.variables.get("RECLAIMD_PROJECTS", "[]"))
    world.variables["RECLAIMD_PROJECTS"] = json.dumps([*known, str(project)])


def unreadable(_world, path):
    return mode(path, 0)


@contextmanager
def unmounted(world, path):
    """Makes `path` a link to a disk that is not there."""
    away = path.rename(world.base / "away")
    path.symlink_to(world.base / "disk" / path.name)
    try:
        yield
    finally:
        path.unlink()
        away.rename(path)


class Repos:
    """A pushed repository, `main`. Its clones believe that `origin` is on a server, which no test can reach."""

    def __init__(self, world, name="shop"):
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        self.world = world
        self.origin, self.main = world.base / f"servers/{name}.git", world.home / "src" / name
        self.root = self.main / "worktrees"
        self._variables = world.variables | IDENTITY | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file"}
        self.git(world.base, "init", "--bare", "--template=", "-b", "main", self.origin)
        self.git(world.base, "init", "--template=", "-b", "main", self.main)
        world.write(self.main / ".gitignore", "/worktrees/\n.env\ntarget/\nnode_modules/\nvendor/\n")
        world.write(self.main / "src/app.py", "print('shop')\n")
        self.commit(self.main, "README")
        self.git(self.main, "remote", "add", "origin", self.origin)
        self.git(self.main, "push", "-u", "origin", "main")

    def git(self, directory, *arguments, check=True):
        done = subprocess.run(
            ["git", *map(str, arguments)], cwd=directory, env=self._variables, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def commit(self, checkout, name="work.txt", content="work\n"):
        self.world.write(checkout / name, content)
        self.git(checkout, "add", "-A")
        self.git(checkout, "commit", "-m", name)
        return self.git(checkout, "rev-parse", "HEAD")

    def clone(self, place, *options, of=None):
        """A relative place is under the repository's worktree root. A clone `of` a path keeps that as its remote."""
        path = self.root / place
        self.git(self.world.base, "clone", "--template=", "--no-hardlinks", *options, of or self.origin, path)
        if of is None:
            self.git(path, "remote", "set-url", "origin", "git@server.invalid:shop.git")
        return path

    def worktree(self, place, *, of=None):
        path = self.root / place
        self.git(of or self.main, "worktree", "add", "--detach", path)
        return path

    def git_dir(self, checkout):
        return self.world.base / self.git(checkout, "rev-parse", "--absolute-git-dir")

    def orphan(self, place, prepare=lambda _path: None):
        path = self.worktree(place)
        prepare(path)
        shutil.rmtree(self.git_dir(path))
        return path


def cleanup(world, *arguments, between=lambda: None, code=0):
    """A dry run and then --apply. Returns both reports."""
    words = ("cleanup", *arguments, "--older-than", "7d", "--format", "json")
    dry_run = world.run(*words).json
    between()
    applied = world.run(*words, "--apply")
    assert applied.code == code, applied.out + applied.err
    return dry_run, applied.json


def populate(world):
    repos = Repos(world, "checkouts")
    repos.clone("feat/cloned")
    repos.orphan("orphaned")
    repos.worktree("registered")
    register(world, repos.main)
