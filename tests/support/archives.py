"""Builds reclaimd's own archives, and goes through the commands that make and restore them."""

import io
import os
import tarfile
from pathlib import Path

import zstandard

from reclaimd.archives.format import Index
from reclaimd.host.reader import Reader
from reclaimd.kinds import Kind
from reclaimd.model import Root
from reclaimd.reclaim.archiving.packing import pack


def directory(world):
    return Path(world.variables.get("XDG_DATA_HOME", world.home / ".local/share"), "reclaimd/archives")


def archives(world):
    return sorted(directory(world).glob("*.tar.zst"))


def archive_all(world, *filters):
    """Scan, approve everything with archives, and return the receipt."""
    run = world.run("approve", world.scan(*filters).plan_id, "--archive", "--yes", "--format", "json")
    assert run.out, run.err
    return run.json


def contents(world):
    """A snapshot without what a restore does not bring back: file times, rows that only index, and scraps."""
    return {
        path: entry[:2] if isinstance(entry, tuple) else entry
        for path, entry in world.snapshot().items()
        if not path.endswith((".sqlite", ".db", ".vscdb", "-wal")) and "/.reclaimd-removing-" not in path
    }


def refused(world, *arguments):
    """Returns the message, having checked that nothing changed."""
    before = world.snapshot()
    run = world.run("restore", *arguments)
    assert (run.code, run.out) == (1, "")
    assert "Nothing was changed." in run.err
    assert world.snapshot() == before
    return run.err


def repack(archive, change):
    """`change` takes and returns a list of members, each with its content."""
    with zstandard.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        members = [(member, tar.extractfile(member).read() if member.isreg() else b"") for member in tar]
    with zstandard.open(archive, "wb") as stream, tarfile.open(fileobj=stream, mode="w|") as tar:
        for member, content in change(members):
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def write_archive(world, item, *, needs=(), plan="20200101-3f9a"):
    """Of a file that is then removed."""
    file = world.write(f"notes/{item}.txt")
    root = str(file.parent)
    index = Index(
        plan=plan,
        created=file.stat().st_mtime,
        item=item,
        harness="claude",
        kind=Kind.TRANSCRIPT,
        title="Fix the login redirect",
        session=None,
        project=None,
        owner=None,
        needs=needs,
        size_bytes=4096,
        roots=(Root("config", root),),
        paths=((root, str(file)),),
    )
    path = f"{directory(world)}/{plan}-{item}.tar.zst"
    pack(path, index, [Reader().file(root, str(file))], ())
    os.unlink(file)
    return Path(path)


def populate(world):
    """A store with every shape of item."""
    write_archive(world, "aa")
    world.write(f"{write_archive(world, 'bb', needs=('aa',))}.restored", "")
