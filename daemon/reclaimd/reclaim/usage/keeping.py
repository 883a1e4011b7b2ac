"""Keeps the token counts of transcripts that are about to be deleted, so that usage reports stay the same."""

import errno
import os
import shlex
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress

from reclaimd.errors import cause_of
from reclaimd.host.fingerprints import BLOCK_BYTES
from reclaimd.host.presence import is_absent
from reclaimd.host.walk import open_directory, open_parent
from reclaimd.model import Classification, Item, Target, Verdict, is_within
from reclaimd.reclaim.archiving.packing import discard_unfinished, make_directory
from reclaimd.reclaim.recheck import Recheck
from reclaimd.reclaim.results import Fate, Result
from reclaimd.reclaim.usage.stubs import PACKED_SUFFIX, write_stub
from reclaimd.scan.discovery import Roots
from reclaimd.shapes import Shape
from reclaimd.sources import source_named
from reclaimd.sources.kit.usage import Usage
from reclaimd.state.context import Context
from reclaimd.state.files import discard
from reclaimd.text import plain

_SUFFIXES = (".jsonl", f".jsonl{PACKED_SUFFIX}")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def keeping_usage(context: Context, result: Result, recheck: Recheck) -> Iterator[None]:
    """Write the stubs of an item whose transcripts the block may remove or compress.

    A stub that cannot be written keeps the item, unless room is lacking: deleting is the cure for that, so the result
    only says why. Writing takes time, so the result gets a new verdict. Afterwards a new stub is deleted if its
    transcript stayed.
    """
    usage = source_named(result.item.harness).conversations.usage
    if usage is None or not context.settings.keep.usage or not result.verdict.is_candidate:
        yield
        return
    directory = f"{_usage_directory(context)}/{result.item.harness}"
    stubs: dict[str, tuple[str, int | None]] = {}  # By transcript, each with the room that it took, if it existed.
    failures: dict[str, Exception] = {}  # By transcript or tree.
    for target in result.item.targets:
        if not any(is_within(target.path, f"{target.root}/{folder}") for folder in usage.folders):
            continue
        with _noting_failure(failures, target.path):
            for transcript in _transcripts(target, recheck.mounts):
                with _noting_failure(failures, transcript):
                    relative = transcript.removeprefix(f"{target.root}/")
                    _follow_move(directory, relative.removesuffix(PACKED_SUFFIX), usage)
                    stub = _stub_path(directory, relative)
                    stubs[transcript] = stub, None if is_absent(stub) else _allocated(stub)
                    write_stub(transcript, stub, usage, _usage_directory(context))
    if stubs:
        result.verdict = recheck.verdict(result.item)
    for error in failures.values():
        if result.verdict.is_candidate and isinstance(error, OSError) and error.errno not in _NO_ROOM:
            reason = f"its token counts cannot be saved in {directory} (keep.usage): {cause_of(error)}"
            result.verdict = Verdict(Classification.AMBIGUOUS, reason)
    try:
        yield
    finally:
        for transcript, (stub, earlier_bytes) in stubs.items():
            if earlier_bytes is None and os.path.lexists(transcript):
                with suppress(OSError):
                    discard(stub)
            result.usage_bytes += _allocated(stub) - (earlier_bytes or 0)
        result.usage_not_kept = next((cause_of(failures[path]) for path in failures if not os.path.lexists(path)), None)


def adopt_stubs(context: Context, results: Iterable[Result]) -> None:
    """After a crash, remove what was half written, and count the room that the stubs of removed files take."""
    discard_unfinished(_usage_directory(context), "*")
    for result in results:
        for target in result.item.targets:
            if result.fates.get(target.path) is Fate.REMOVED and target.path.endswith(_SUFFIXES):
                directory = f"{_usage_directory(context)}/{result.item.harness}"
                result.usage_bytes += _allocated(_stub_path(directory, os.path.relpath(target.path, target.root)))


def ccusage_lines(context: Context, roots: Roots, items: Iterable[Item]) -> Iterator[str]:
    """If any of these items compresses a transcript, say that ccusage will miss it, and give the line that does not."""
    for harness in sorted({item.harness for item in items if item.targets[-1].shape is Shape.UNCOMPRESSED}):
        source = source_named(harness)
        if source.conversations.usage is None:
            continue
        yield f"By default, ccusage does not count {source.label} sessions once they are compressed."
        if not context.settings.keep.usage:
            yield "With keep.usage off, ccusage counts one only after you unpack it: zstd -d --rm NAME.jsonl.zst"
            continue
        folders = source.conversations.usage.folders
        homes = [root.path for root in roots[harness] if any(os.path.isdir(f"{root.path}/{each}") for each in folders)]
        places = ",".join([*homes, f"{_usage_directory(context)}/{harness}"])
        yield "To include them, run:"
        yield f"  {source.conversations.root_variable}={plain(shlex.quote(places))} ccusage daily"


def _usage_directory(context: Context) -> str:
    return f"{context.data_directory}/usage"


def _stub_path(directory: str, relative: str) -> str:
    """Give a stub its transcript's relative path, so that ccusage reads it whenever it would have read that.

    So a compressed transcript has a compressed stub, unless it got a plain one before it was compressed.
    """
    stub = f"{directory}/{relative}"
    return unpacked if os.path.lexists(unpacked := stub.removesuffix(PACKED_SUFFIX)) else stub


def _follow_move(directory: str, relative: str, usage: Usage) -> None:
    """Move an earlier stub as its transcript was moved. With two, ccusage would count part of a fork twice."""
    other = usage.other_place(relative)
    for suffix in ("", PACKED_SUFFIX) if other else ():
        earlier, stub = f"{directory}/{other}{suffix}", f"{directory}/{relative}{suffix}"
        if os.path.lexists(earlier) and is_absent(stub):
            make_directory(os.path.dirname(stub))
            os.rename(earlier, stub)


def _transcripts(target: Target, mounts: Container[str]) -> Iterator[str]:
    """Yield the files of a target that may contain counts."""
    if target.shape is Shape.TREE:
        with open_parent(target.root, target.path, mounts) as (parent, name), open_directory(name, parent) as top:
            # By name alone, since an apply has looked at each file already and will again when it deletes them.
            found = [
                os.path.normpath(f"{target.path}/{directory}/{entry}")
                for directory, _folders, entries, fd in os.fwalk(dir_fd=top, onerror=_raise)
                for entry in entries
                if entry.endswith(_SUFFIXES) and stat.S_ISREG(os.lstat(entry, dir_fd=fd).st_mode)
            ]
        yield from found
    elif target.path.endswith(_SUFFIXES) and not os.path.islink(target.path):
        yield target.path


def _raise(error: OSError) -> None:
    raise error


@contextmanager
def _noting_failure(failures: dict[str, Exception], path: str) -> Iterator[None]:
    """Note why the block could not keep the counts at a path. One that is gone already had none to lose."""
    try:
        yield
    except (OSError, ValueError, RecursionError) as error:
        if not isinstance(error, FileNotFoundError) or os.path.lexists(path):
            failures[path] = error


def _allocated(path: str) -> int:
    try:
        return os.lstat(path).st_blocks * BLOCK_BYTES
    except OSError:
        return 0
